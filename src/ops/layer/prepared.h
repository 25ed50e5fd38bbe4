// What algorithms derive from weights that do not change: packed or transformed copies.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/function_ref.h"

namespace cliffless {

class Packed {
 public:
  Packed() = default;
  // Zeros, aligned to a cache line. Throws std::bad_alloc.
  explicit Packed(int64_t count);

  float* data() const { return data_.get(); }

 private:
  struct Free {
    void operator()(float* data) const;
  };
  std::unique_ptr<float, Free> data_;
};

// The forms of one layer's weights. Its owner vouches that they stay as they are. Threads share it.
class Prepared {
 public:
  // Without values, it says that the algorithm cannot use these weights.
  using Form = std::shared_ptr<const Packed>;

  // Null once forms of this size would bring all of them to over an eighth of the memory. A large
  // model then reads the rest of its weights where they lie.
  static std::shared_ptr<Prepared> if_there_is_room(int64_t bytes);
  ~Prepared();

  // `name` is a string literal. A form that others have long been used in place of is freed.
  Form get(const char* name, FunctionRef<Packed()> make);

 private:
  struct Entry {
    const char* name;
    Form form;
    int64_t last_use;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
  int64_t uses_ = 0;
  int64_t reserved_bytes_ = 0;
};

}  // namespace cliffless
