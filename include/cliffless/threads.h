// Kernels start no threads. They borrow those of the program they run in.
#pragma once

namespace cliffless {

class ThreadHost {
 public:
  virtual ~ThreadHost() = default;

  // How many threads the calling thread may use now.
  virtual int count() const = 0;

  // Calls body(context, i) for each i in [0, workers), at once where it can, and waits for all.
  // `body` does not throw.
  virtual void run(int workers, void (*body)(void* context, int worker), void* context) const = 0;
};

// `host` must outlive every later call. With nullptr, the default, kernels use the calling thread.
void set_thread_host(const ThreadHost* host);

}  // namespace cliffless
