// A small asynchronous device, "toy", for the tests. Its memory is the host's. A few ops
// go through a queue to a worker thread, and all others to PyTorch's CPU fallback.
//
// TOY_EVENTS gives it a timeline. TOY_VIEWS says what its batch norm does with a view: "misread"
// ignores the storage offset, and anything else makes a copy first. TOY_GATHERS gives it what a
// lowering needs. With TOY_INSTANT a launch is all that a kernel or a copy costs: nothing is
// computed. TOY_SLOW adds that many milliseconds to each kernel. With TOY_METAL, batch norm saves
// what it does on MPS: with TOY_SAVES_VARIANCE, in older releases. `nonzero` is row-major then.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/nonzero.h>
#include <ATen/ops/view_native.h>
#include <ATen/record_function.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kToy = c10::DeviceType::PrivateUse1;
constexpr auto kLaunchLatency = std::chrono::microseconds(100);

class Queue {
 public:
  Queue() {
    std::thread([this] { work(); }).detach();
  }

  // Returns the job's number.
  int64_t push(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    changed_.notify_all();
    return ++pushed_;
  }
  void wait(int64_t job) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_ >= job; });
  }
  void drain() { wait(pushed_); }
  bool is_done(int64_t job) const { return done_ >= job; }

 private:
  [[noreturn]] void work() {
    const at::DisableRecordFunctionGuard unseen;
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !jobs_.empty(); });
      const auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
      ++done_;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::atomic<int64_t> pushed_{0}, done_{0};
};

Queue& queue() {
  static auto* const instance = new Queue;
  return *instance;
}

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = std::malloc(bytes + 1);
    return {
        data, data, [](void* block) { queue().push([block] { std::free(block); }); }, {kToy, 0}};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} allocator;

struct Event {
  int64_t job = 0;
  Clock::time_point time;
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kToy; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  c10::Device getDevice() const override { return {kToy, 0}; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, getDevice());
  }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { queue().drain(); }

  void record(void** handle, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    TORCH_CHECK(!setting("TOY_EVENTS").empty(), "toy has no events");
    if (*handle == nullptr) *handle = new Event;
    auto* event = static_cast<Event*>(*handle);
    event->job = queue().push([event] { event->time = Clock::now(); });
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    queue().push([event] { delete static_cast<Event*>(event); });
  }
  bool queryEvent(void* event) const override {
    return queue().is_done(static_cast<Event*>(event)->job);
  }
  void synchronizeEvent(void* event) const override {
    queue().wait(static_cast<Event*>(event)->job);
  }
  double elapsedTime(void* a, void* b, c10::DeviceIndex /*index*/) const override {
    return std::chrono::duration<double, std::milli>(static_cast<Event*>(b)->time -
                                                     static_cast<Event*>(a)->time)
        .count();
  }
};
C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
};
const bool hooked = (at::RegisterPrivateUse1HooksInterface(new Hooks), true);

// The same memory as a CPU tensor. Freeing goes through the queue, so it outlasts earlier jobs.
at::Tensor on_host(const at::Tensor& t) {
  return t.is_cpu()
             ? t
             : at::from_blob(t.data_ptr(), t.sizes(), t.strides(), t.options().device(c10::kCPU));
}

at::Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, &allocator,
                                   c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                         std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> /*layout*/ = {},
                         std::optional<at::Device> /*device*/ = {},
                         std::optional<bool> /*pinned*/ = {}) {
  return at::detail::empty_strided_generic(size, stride, &allocator,
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           c10::dtype_or_default(dtype));
}

int64_t launches = 0;  // on the worker's thread

void launch(std::function<void()> kernel) {
  static const bool instant = !setting("TOY_INSTANT").empty();
  queue().push([kernel = std::move(kernel)] {
    std::this_thread::sleep_for(kLaunchLatency);
    const c10::InferenceMode may_write_any_tensor;
    if (!instant) kernel();
    ++launches;
  });
}

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  const at::DisableRecordFunctionGuard unseen;
  // Detached, so that the worker never holds the last reference to a Python object.
  launch(
      [source = on_host(from).detach(), target = on_host(to).detach()] { target.copy_(source); });
  if (from.is_cpu() || to.is_cpu()) queue().drain();
  return to;
}

at::Tensor copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  if (to.sizes() != from.sizes()) {
    const at::Tensor fitting = empty(from.sizes(), to.scalar_type(), {}, {}, {}, {});
    to.unsafeGetTensorImpl()->set_storage_keep_dtype(fitting.storage());
    to.unsafeGetTensorImpl()->set_sizes_contiguous(from.sizes());
  }
  return copy(from, to, false);
}

at::Scalar read_scalar(const at::Tensor& t) {
  const at::DisableRecordFunctionGuard unseen;
  launch([] {});
  queue().drain();
  return on_host(t).item();
}

at::Tensor nonzero(const at::Tensor& t) {
  const at::DisableRecordFunctionGuard unseen;
  queue().drain();  // for the count
  const at::Tensor found = at::nonzero(on_host(t));
  return (setting("TOY_METAL").empty() ? found : found.contiguous()).to(t.device());
}

// Shapes come from the meta kernel now, and values from the CPU kernel later.
void run_later(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const at::DisableRecordFunctionGuard unseen;
  // They are freed after the launch, and so after the kernel.
  const torch::jit::Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  torch::jit::Stack host = arguments, meta = arguments;
  for (size_t i = 0; i < host.size(); ++i) {
    if (!host[i].isTensor() || !host[i].toTensor().defined()) continue;
    const at::Tensor t = host[i].toTensor();
    if (t.is_cpu()) continue;  // a scalar
    meta[i] = at::empty_strided(t.sizes(), t.strides(), t.options().device(c10::kMeta));
    host[i] = on_host(t);
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &meta);
  std::vector<at::Tensor> targets;
  for (const c10::IValue& shape : meta) {
    const at::Tensor result =
        empty(shape.toTensor().sizes(), shape.toTensor().scalar_type(), {}, {}, {}, {});
    targets.push_back(on_host(result));
    stack->emplace_back(result);
  }
  launch([op, host, targets]() mutable {
    static const std::chrono::milliseconds delay(std::stoi("0" + setting("TOY_SLOW")));
    std::this_thread::sleep_for(delay);
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &host);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i].sizes() == host[i].toTensor().sizes()) targets[i].copy_(host[i].toTensor());
    }
  });
}

void batch_norm(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  c10::IValue& input = torch::jit::peek(*stack, 0, op.schema().arguments().size());
  if (const at::Tensor x = input.toTensor(); x.storage_offset() != 0 || !x.is_contiguous()) {
    input = setting("TOY_VIEWS") == "misread" ? x.as_strided(x.sizes(), x.strides(), 0)
                                              : x.clone(at::MemoryFormat::Contiguous);
  }
  const bool training = torch::jit::peek(*stack, 5, 8).toBool();
  const double eps = stack->back().toDouble();
  run_later(op, stack);
  if (setting("TOY_METAL").empty()) return;
  c10::IValue &mean = torch::jit::peek(*stack, 1, 3), &spread = stack->back();
  if (training && !setting("TOY_SAVES_VARIANCE").empty()) {
    spread = spread.toTensor().pow(-2).sub(eps);
  } else if (!training) {
    mean = spread = empty({0}, mean.toTensor().scalar_type(), {}, {}, {}, {});
  }
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::native::cpu_fallback(op, stack);
}

using torch::CppFunction;

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", &empty);
  m.impl("empty_strided", &empty_strided);
  m.impl("as_strided", &at::native::as_strided_tensorimpl);
  m.impl("view", &at::native::view);
  m.impl("_reshape_alias", &at::native::_reshape_alias);
  m.impl("_copy_from", &copy);
  m.impl("_copy_from_and_resize", &copy_and_resize);
  m.impl("_local_scalar_dense", &read_scalar);
  m.impl("nonzero", &nonzero);
  m.impl("native_batch_norm", CppFunction::makeFromBoxedFunction<&batch_norm>());
  for (const char* name :
       {"addmm", "mm", "relu", "mul.Tensor", "gt.Scalar", "sum", "sum.dim_IntList"}) {
    m.impl(name, CppFunction::makeFromBoxedFunction<&run_later>());
  }
  if (!(setting("TOY_CUDA") + setting("TOY_METAL")).empty())
    m.impl("grid_sampler_2d", CppFunction::makeFromBoxedFunction<&run_later>());
  if (setting("TOY_GATHERS").empty()) return;
  for (const char* name : {"index_select", "add.Tensor", "floor", "clamp"})
    m.impl(name, CppFunction::makeFromBoxedFunction<&run_later>());
}

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, m) {
  m.impl("roi_align", CppFunction::makeFromBoxedFunction<&run_later>());
}

// In torch 2.9 a private device lacks the autograd fallback that CUDA has.
TORCH_LIBRARY_IMPL(torchvision, AutogradPrivateUse1, m) {
  m.impl("nms", CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) {
  m.fallback(CppFunction::makeFromBoxedFunction<&fall_back>());
}

}  // namespace

// For the simulated drivers.
void toy_enqueue(std::function<void()> job) { queue().push(std::move(job)); }
void toy_drain() { queue().drain(); }
int64_t toy_launches() { return launches; }
