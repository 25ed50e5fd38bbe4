#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace cliffless {

// A set of free address ranges, called gaps. Adjacent ranges are merged into one gap.
class Gaps {
 public:
  struct Gap {
    char* address = nullptr;
    size_t bytes = 0;
  };

  size_t bytes() const { return bytes_; }

  // Adds a range, and returns the merged gap that now contains it.
  Gap add(Gap gap);
  // Removes `part` from the set. It must lie within `whole`, which must be one of the gaps.
  void cut(Gap whole, Gap part);
  // The smallest gap of at least that size. Its address is null if there is none.
  Gap smallest(size_t at_least = 0) const;

 private:
  void insert(Gap gap);
  void erase(Gap gap);

  std::map<char*, size_t> by_address_;
  std::set<std::pair<size_t, char*>> by_size_;
  size_t bytes_ = 0;
};

}  // namespace cliffless
