// What an op's GPU method sees of CUDA, Metal or OpenCL.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "gpu/arguments.h"

namespace cliffless::gpu {

// A .cl file, with the macros that it is compiled for. Each variant costs a compilation, so macros
// are for what unrolling needs, and the rest are arguments.
class Program {
 public:
  Program(const char* file, DType dtype,
          std::initializer_list<std::pair<const char*, int64_t>> macros = {});

  // "grid_sample DTYPE=0 AXES=2", which is also all that source_of() needs.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// The text to compile, with the prelude and the includes written out.
std::string source_of(const std::string& program_name);

struct Features {
  bool float64 = true;
};

// OpenCL serves CPU tensors. The others serve a device's, whose values the host cannot read, and
// whose stock kernels have some conventions of their own.
enum class Dialect : uint8_t { kOpenCl, kCuda, kMetal };

// The work of one call, which runs in order. Its members throw NotReady or Unavailable.
class Queue {
 public:
  // Memory for kernels to pass results through. It lasts as long as the queue.
  virtual View scratch(DType dtype, int64_t count) = 0;
  // Runs at least `threads` threads, in whole groups.
  virtual void launch(const Program& program, const char* kernel, int64_t threads,
                      std::initializer_list<Argument> arguments) = 0;
  // Waits for the first int32 of a scratch view.
  virtual int64_t read_count(const View& scratch) = 0;
  virtual Dialect dialect() const = 0;

 protected:
  ~Queue() = default;
};

// While one lives, its queue is where this thread's "cuda" or "metal" rows run.
class OnQueue {
 public:
  explicit OnQueue(Queue& queue);
  ~OnQueue();
  OnQueue(const OnQueue&) = delete;
  OnQueue& operator=(const OnQueue&) = delete;

  static Queue& current();

 private:
  Queue* outer_;
};

// How one op runs on a GPU. rows.h makes three rows of its table from it.
template <class Problem>
struct Method {
  struct Cost {
    double bytes;           // of all tensors
    double operations = 0;  // loads and multiply-adds, where those outweigh the bytes
  };
  Refusal (*refuse)(const Problem&, Features);
  Cost (*cost)(const Problem&);
  void (*run)(Queue&, const Problem&);
};

// The checks that every method starts with. The first view gives the dtype.
inline Refusal refuse_tensors(std::initializer_list<const View*> views, Features features) {
  if ((*views.begin())->dtype == DType::kFloat64 && !features.float64)
    return "the device has no float64";
  return refuse_large(views);
}

}  // namespace cliffless::gpu
