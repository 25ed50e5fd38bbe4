#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace cliffless {

struct FreeWorkspace {
  std::shared_ptr<std::atomic<bool>> live;  // of a block in a thread's own memory
  void operator()(void* block) const;
};
using WorkspaceBlock = std::unique_ptr<void, FreeWorkspace>;

// Aligned to a cache line. It comes from the thread's own 2 MiB while that has room, and else from
// the pool. Any thread may free it. Throws std::bad_alloc.
WorkspaceBlock allocate_workspace(size_t bytes);

// Uninitialised scratch memory that lasts for one call.
template <class T>
class Workspace {
 public:
  Workspace() = default;
  explicit Workspace(int64_t count)
      : data_(count > 0 ? allocate_workspace(count * sizeof(T)) : nullptr) {}

  T* data() const { return static_cast<T*>(data_.get()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  WorkspaceBlock data_;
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
