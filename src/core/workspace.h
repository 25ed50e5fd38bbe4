#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace cliffless {

// Aligned to a cache line. Large blocks come from the pool. Throws std::bad_alloc.
void* allocate_workspace(size_t bytes);
void free_workspace(void* block);

// Uninitialised scratch memory that lasts for one call.
template <class T>
class Workspace {
 public:
  Workspace() = default;
  explicit Workspace(int64_t count)
      : data_(count > 0 ? static_cast<T*>(allocate_workspace(count * sizeof(T))) : nullptr) {}

  T* data() const { return data_.get(); }
  T& operator[](int64_t index) const { return data_.get()[index]; }

 private:
  struct Free {
    void operator()(T* block) const { free_workspace(block); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace cliffless
