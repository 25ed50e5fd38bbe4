// torchvision's ops. It may be loaded after us and would then replace a CPU kernel of ours, so
// these hooks sit one dispatch key higher, at BackendSelect, which it leaves alone. They are boxed,
// since the C++ signatures differ between its releases.
#include <ATen/core/dispatch/Dispatcher.h>

#include "core/integer.h"
#include "device.h"
#include "ops/roi_align/problem.h"

namespace cliffless::adapter {
namespace {

// A call whose arguments are on top of the stack.
struct BoxedCall {
  const c10::OperatorHandle& handle;
  c10::DispatchKeySet keys;
  at::ArrayRef<c10::IValue> arguments;

  at::Tensor stock(Purpose /*purpose*/) const {
    torch::jit::Stack stack(arguments.begin(), arguments.end());
    handle.redispatchBoxed(keys, &stack);
    return std::move(stack.back()).toTensor();
  }
};

struct NmsHook : BoxedCall {
  static constexpr size_t kArguments = 3;
  static Op<NmsProblem>& op() { return nms_op(); }

  Refusal describe(NmsProblem& p) const {
    Borrower borrow;
    p.boxes = borrow(arguments[0].toTensor());
    p.scores = borrow(arguments[1].toTensor());
    p.iou_threshold = arguments[2].toDouble();
    return borrow.refusal();
  }

  // Every kept box meets every later one.
  StockWork stock_work(const NmsProblem& p) const {
    const double count = real(p.boxes.size[0]);
    return {.cycles = count * (180 + 2 * count), .start = 30e-6, .pieces = 1};
  }
};

// (input, boxes, scale, height, width, ratio, aligned). Backward, the output's gradient stands in
// for the input, and the input's four sizes follow the width.
template <bool kBackward>
struct RoiAlignHook : BoxedCall {
  static constexpr size_t kArguments = kBackward ? 11 : 7;
  static Op<RoiAlignProblem>& op() { return kBackward ? roi_align_backward_op() : roi_align_op(); }

  Refusal describe(RoiAlignProblem& p) const {
    const auto number = [&](size_t i) { return arguments[i].toInt(); };
    Borrower borrow;
    const View given = borrow(arguments[0].toTensor());
    p.boxes = borrow(arguments[1].toTensor());
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (given.dtype == DType::kBFloat16) return "torchvision has no bfloat16 kernel";
    p.spatial_scale = arguments[2].toDouble();
    p.sampling_ratio = number(kArguments - 2);
    p.aligned = arguments[kArguments - 1].toBool();
    if (kBackward && (given.size[2] != number(3) || given.size[3] != number(4)))
      return "the gradient does not have the bins' sizes";
    p.input =
        kBackward ? planned({number(5), number(6), number(7), number(8)}, given.dtype) : given;
    p.output = kBackward
                   ? given
                   : planned({p.boxes.size[0], given.size[1], number(3), number(4)}, given.dtype);
    if (const Refusal reason = op().invalid(p)) return reason;
    if (!OnDevice::has_values()) return nullptr;
    // Whichever kernel serves the call: stock would read or write outside the tensor.
    try {
      roi::check_boxes(p);
    } catch (const Error& error) {
      TORCH_CHECK_VALUE(false, error.what());
    }
    return nullptr;
  }

  at::Tensor allocate(RoiAlignProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(kBackward ? p.input : p.output);
  }

  at::Tensor lower(const RoiAlignProblem& p) const {
    return lowering::roi_align(p, arguments[0].toTensor(), arguments[1].toTensor(), kBackward);
  }

  // Scalar, on one thread. It locates a box's samples once, for about as much as four channels
  // cost. Where their number adapts, the estimate takes a box to span an eighth of each side.
  StockWork stock_work(const RoiAlignProblem& p) const {
    const auto samples = [&](int dim) {
      return p.sampling_ratio > 0
                 ? real(p.sampling_ratio)
                 : std::max(real(p.input.size[dim]) / 8 / real(p.output.size[dim]), 1.5);
    };
    const double bins = real(p.output.elements()) * (1 + 4 / real(p.input.size[1]));
    return {.cycles = bins * samples(2) * samples(3) * (kBackward ? 25 : 10),
            .bytes = kBackward ? bytes_of(p.input) : 0,
            .pieces = 1};
  }
};

template <class Hook>
void serve_boxed(const c10::OperatorHandle& handle, c10::DispatchKeySet keys,
                 torch::jit::Stack* stack) {
  keys = below_backend_select(keys);
  const c10::DispatchKey backend = keys.highestPriorityTypeId();
  if (!serving() || handle.schema().arguments().size() != Hook::kArguments ||
      !(backend == c10::DispatchKey::CPU || goes_to_device(keys))) {
    return handle.redispatchBoxed(keys, stack);
  }
  const Hook hook{{handle, keys, torch::jit::last(*stack, Hook::kArguments)}};
  at::Tensor result;
  if (backend == c10::DispatchKey::CPU) {
    result = serve(hook);
  } else {
    const auto stock = [&] { return hook.stock(Purpose::kResult); };
    const c10::Device device = hook.arguments[0].toTensor().device();
    result = serve(hook, DeviceKernel<at::Tensor>{handle, backend, device, stock});
  }
  torch::jit::drop(*stack, Hook::kArguments);
  stack->emplace_back(std::move(result));
}

const Hooks torchvision_hooks([](torch::Library& /*aten*/) {
  static auto* const library = new torch::Library(
      torch::Library::IMPL, "torchvision", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);
  using torch::CppFunction;
  library->impl("nms", CppFunction::makeFromBoxedFunction<&serve_boxed<NmsHook>>());
  library->impl("roi_align",
                CppFunction::makeFromBoxedFunction<&serve_boxed<RoiAlignHook<false>>>());
  library->impl("_roi_align_backward",
                CppFunction::makeFromBoxedFunction<&serve_boxed<RoiAlignHook<true>>>());
});

}  // namespace
}  // namespace cliffless::adapter
