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

// A workspace that grows to the largest size asked of it, and loses its contents when it does.
class Scratch {
 public:
  void* reserve(int64_t bytes) {
    if (bytes > bytes_) {
      memory_ = {};
      bytes_ = 0;
      memory_ = Workspace<char>(bytes);
      bytes_ = bytes;
    }
    return memory_.data();
  }

 private:
  Workspace<char> memory_;
  int64_t bytes_ = 0;
};

}  // namespace cliffless
