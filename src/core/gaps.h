#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace cliffless {

// Ranges of free addresses. Those that touch are joined.
class Gaps {
 public:
  struct Gap {
    char* address = nullptr;
    size_t bytes = 0;
  };

  size_t bytes() const { return bytes_; }

  // Returns the gap that the range has become part of.
  Gap add(Gap gap);
  // Removes any part of `whole`, which is one of the gaps.
  void cut(Gap whole, Gap part);
  // The smallest gap of at least that size. It has no address if there is none.
  Gap smallest(size_t at_least = 0) const;

 private:
  void insert(Gap gap);
  void erase(Gap gap);

  std::map<char*, size_t> by_address_;
  std::set<std::pair<size_t, char*>> by_size_;
  size_t bytes_ = 0;
};

}  // namespace cliffless
