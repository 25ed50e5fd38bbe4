// The path of a call whose tensors are not on the CPU. Its hook is the CPU's. CUDA and MPS tensors
// go on to gpu/gpu_call.h, and others need one more member:
//
//   Result lower(const Problem&) const;
//
// These calls are caught at BackendSelect, one dispatch key above the back ends. Those may then
// register their kernels before or after us, and none of their kernels is overwritten.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "gpu/gpu_call.h"
#include "lowering/lowering.h"

namespace cliffless::adapter {

inline c10::DispatchKeySet below_backend_select(c10::DispatchKeySet keys) {
  return keys &
         c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
}

// Whether the next kernel is that of a real device's plain tensors.
inline bool goes_to_device(c10::DispatchKeySet keys) {
  const c10::DispatchKey next = keys.highestPriorityTypeId();
  return next != c10::DispatchKey::CPU && next != c10::DispatchKey::Meta &&
         c10::toFunctionalityKey(next) == c10::DispatchKey::Dense;
}

// Keys hold pointers to their words.
inline const char* name_of(c10::DeviceType type) {
  constexpr int kTypes = c10::COMPILE_TIME_MAX_DEVICE_TYPES;
  static auto* const names = new std::array<std::string, kTypes>;
  static std::array<std::once_flag, kTypes> known;
  const auto index = static_cast<size_t>(type);
  std::call_once(known[index], [&] { (*names)[index] = c10::DeviceTypeName(type, true); });
  return (*names)[index].c_str();
}

template <class Result>
struct DeviceKernel {
  const c10::OperatorHandle& handle;
  c10::DispatchKey backend;
  c10::Device device;
  FunctionRef<Result()> run;

  bool stays_on_device() const {
    if (lowering::has_kernel(handle.operator_name(), backend)) return true;
    // affine_grid is a composition, whose views the lazy device cannot take.
    return handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd) &&
           backend != c10::DispatchKey::Lazy;
  }
};

template <class Hook, class Problem, class Result>
class LoweredCall final : public Call {
 public:
  LoweredCall(const Hook& hook, const Op<Problem>& op, const DeviceKernel<Result>& stock)
      : hook_(hook), op_(op), stock_(stock) {}

  // There is no bypass here: a fallback to the CPU may as well use our kernel.
  Result serve() {
    if (const Refusal reason = describe_call(hook_, op_, problem_, stock_.device)) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      key.word(" device=", name_of(stock_.device.type()));
      // Only the estimate decides, since the host's clock does not see a device's work.
      Selector::global().serve(op_, key, *this, Selector::Basis::kEstimate);
    }
    return std::move(result_);
  }

 private:
  Refusal refusal(int candidate) override {
    if (candidate == kStock) return nullptr;
    if (op_.algorithm(candidate).runs_on != RunsOn::kOtherDevices) return kWrongDevice.data();
    if constexpr (requires { lowering::refuse(problem_); }) {
      if (const Refusal reason = lowering::refuse(problem_)) return reason;
    }
    return lowering::refuse_backend(stock_.backend);
  }
  double estimate(int candidate) override {
    return (candidate == kStock) == keeps_stock_ ? 1e-3 : kNever;
  }
  void run(int candidate) override {
    if (candidate == kStock) {
      result_ = stock_.run();
      return;
    }
    // The op's arguments have been cast already, and its parts must not be cast again.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    result_ = hook_.lower(problem_);
  }
  bool is_queued() override { return true; }
  void rehearse(int /*candidate*/) override { throw Unavailable("a lowering has no trials"); }
  Comparison compare(int /*server*/) override { throw Unavailable("a lowering has no trials"); }

  const Hook& hook_;
  const Op<Problem>& op_;
  const DeviceKernel<Result>& stock_;
  const bool keeps_stock_ = stock_.stays_on_device();
  Problem problem_;
  Result result_;
};

template <class Hook, class Result>
Result serve(const Hook& hook, const DeviceKernel<Result>& stock) {
  const auto& op = hook.op();
  const int forced = op.forced;
  const int row = gpu_row(op, stock.device);
  bool is_lowered = forced > kStock && op.algorithm(forced).runs_on == RunsOn::kOtherDevices;
  // A contest needs a kernel of stock's, and MPS lacks some.
  if constexpr (requires { &Hook::lower; })
    is_lowered |=
        row != kNoCandidate && row == op.metal && forced != row && !stock.stays_on_device();
  if (row != kNoCandidate && !is_lowered) return GpuCall(hook, op, stock.device, stock.run).serve();
  if constexpr (requires { &Hook::lower; }) return LoweredCall(hook, op, stock).serve();
  return stock.run();
}

namespace plain {

template <class T>
bool is_known(const T& /*argument*/) {
  return true;
}
inline bool is_known(const at::Tensor& t) {
  return !t.defined() || !t.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}
inline bool is_known(c10::SymIntArrayRef sizes) {
  return c10::asIntArrayRefSlowOpt(sizes).has_value();
}
inline bool is_known(const c10::SymInt& number) { return !number.is_heap_allocated(); }

template <class T>
const T& value_of(const T& argument) {
  return argument;
}
inline at::IntArrayRef value_of(c10::SymIntArrayRef sizes) {
  return c10::asIntArrayRefUnchecked(sizes);
}
inline int64_t value_of(const c10::SymInt& number) { return number.as_int_unchecked(); }

}  // namespace plain

// The BackendSelect kernel of an op of `at::_ops`. Entry::call(kernel, arguments...) serves it.
template <class AtenOp, class Entry, class = typename AtenOp::schema>
struct DeviceHook;

template <class AtenOp, class Entry, class Result, class... Rest>
struct DeviceHook<AtenOp, Entry, Result(const at::Tensor&, Rest...)> {
  static Result call(c10::DispatchKeySet keys, const at::Tensor& first, Rest... rest) {
    keys = below_backend_select(keys);
    const auto stock = [&] { return AtenOp::redispatch(keys, first, rest...); };
    if (!goes_to_device(keys) || !serving() || first.is_cpu() || !plain::is_known(first) ||
        !(plain::is_known(rest) && ...)) {
      return stock();
    }
    static const c10::OperatorHandle handle =
        c10::Dispatcher::singleton().findSchemaOrThrow(AtenOp::name, AtenOp::overload_name);
    const DeviceKernel<Result> kernel{handle, keys.highestPriorityTypeId(), first.device(), stock};
    return Entry::call(kernel, first, plain::value_of(rest)...);
  }
};

inline torch::Library& aten_above_backends() {
  static auto* const library = new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);
  return *library;
}

template <class Hook>
struct SameArguments {
  template <class Result, class... Arguments>
  static Result call(const DeviceKernel<Result>& stock, const Arguments&... arguments) {
    return serve(Hook{arguments...}, stock);
  }
};

template <class AtenOp, class Entry>
void hook_devices() {
  aten_above_backends().impl(AtenOp::name, TORCH_FN((DeviceHook<AtenOp, Entry>::call)));
}

// On the CPU and on other devices, for a hook whose members are the op's arguments.
template <class AtenOp, class Hook>
void hook_everywhere(torch::Library& aten) {
  hook_cpu<AtenOp, Hook>(aten);
  hook_devices<AtenOp, SameArguments<Hook>>();
}

}  // namespace cliffless::adapter
