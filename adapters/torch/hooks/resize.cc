// The `upsample_*` ops behind `interpolate`, and their gradients.
#include <ATen/ops/upsample_bilinear2d_meta_dispatch.h>

#include <cmath>

#include "device.h"
#include "ops/resample/problem.h"

namespace cliffless::adapter {
namespace {

// The arguments that follow the sizes: `align_corners` unless the mode is a nearest one, then
// scales.
struct ResizeOptions {
  ResizeMode mode;
  bool antialias;
  bool align_corners = false;
  std::array<double, 3> factors{};
  size_t axes = 0;

  void take(bool corners) { align_corners = corners; }
  void take(std::optional<double> factor) { factors[axes++] = factor > 0 ? factor.value_or(0) : 0; }
};

// Stock has a second way to compute the nearest input, which it takes for some sizes and layouts.
bool nearest_is_certain(const ResizeProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2], outputs = p.output.size[axis + 2];
  const bool exact = p.mode == ResizeMode::kNearestExact;
  const auto agrees = [&]<class P>(P step) {
    if (step == 1 || step == P{0.5} || (!exact && sizeof(P) == 4 && outputs != 2 * inputs))
      return true;
    for (int64_t i = 0; i < outputs; ++i) {
      const auto index = static_cast<P>(i);
      const double position =
          exact ? std::max(std::fma(step, index + P{0.5}, P{-0.5}), P{0}) + 0.5 : step * index;
      const auto input =
          static_cast<int64_t>(std::min<double>(static_cast<float>(position), real(inputs - 1)));
      if (input != resampling::nearest_input(p, axis, i)) return false;
    }
    return true;
  };
  return p.input.dtype == DType::kFloat64 ? agrees(resampling::step_along<double>(p, axis))
                                          : agrees(resampling::step_along<float>(p, axis));
}

template <bool kBackward>
struct ResizeHook {
  FunctionRef<at::Tensor()> kernel;
  const at::Tensor& given;  // the input, or the output's gradient
  at::IntArrayRef output_size;
  at::IntArrayRef input_size;  // backward: all of them
  ResizeOptions options;

  static Op<ResizeProblem>& op() { return kBackward ? resize_backward_op() : resize_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(given, output_size, input_size, options.mode, options.antialias,
                       options.align_corners, options.factors);
  }

  at::Tensor stock(Purpose /*purpose*/) const { return kernel(); }

  at::MemoryFormat result_format() const {
    const bool nearest = options.mode <= ResizeMode::kNearestExact;
    if (kBackward && (options.mode == ResizeMode::kCubic || (nearest && options.axes == 3)))
      return at::MemoryFormat::Contiguous;
    const at::MemoryFormat suggested = given.suggest_memory_format();
    // Newer releases also see channels-last in a decoded uint8 image that was given a batch.
    const bool doubtful = !kBackward && !nearest && options.axes == 2 &&
                          given.scalar_type() == at::kByte && given.stride(1) == 1;
    if (!doubtful || !given.is_cpu() || suggested != at::MemoryFormat::Contiguous) return suggested;
    return at::meta::upsample_bilinear2d(given, output_size, false).suggest_memory_format();
  }

  Refusal describe(ResizeProblem& p) const {
    Borrower borrow;
    const View view = borrow(given);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    const size_t axes = options.axes;
    if (output_size.size() != axes || given.sizes().size() != axes + 2 ||
        (kBackward && (input_size.size() != axes + 2 || given.sizes().slice(2) != output_size))) {
      return "the sizes are not the op's";
    }
    if (options.antialias && size_of(view.dtype) == 2) return "stock has no 16-bit antialiasing";
    const at::MemoryFormat format = result_format();
    p = {kBackward ? planned(input_size, view.dtype, format) : view,
         kBackward ? view : planned_like(view, output_size, format),
         options.mode,
         options.align_corners,
         options.antialias,
         options.factors};
    if (kBackward || p.mode > ResizeMode::kNearestExact) return nullptr;
    if (const Refusal reason = op().invalid(p)) return reason;
    for (int axis = 0; axis < static_cast<int>(axes); ++axis) {
      if (!nearest_is_certain(p, axis)) return "stock's kernels differ on which input is nearest";
    }
    return nullptr;
  }

  at::Tensor allocate(ResizeProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(kBackward ? p.input : p.output);
  }

  at::Tensor lower(const ResizeProblem& p) const { return lowering::resize(p, given, kBackward); }

  // Stock has vector code for channels-last floats with few taps, and for uint8; the rest is
  // scalar.
  StockWork stock_work(const ResizeProblem& p) const {
    double taps = 1;
    for (int axis = 0; axis < p.input.rank - 2; ++axis)
      taps *= std::max(resampling::taps_along(p, axis), 1.0);
    const bool across_channels = p.input.stride[1] == 1 && p.input.size[1] > 3 && !p.antialias &&
                                 p.mode != ResizeMode::kCubic;
    const bool bytes = p.input.dtype == DType::kUInt8 && taps > 1;
    // Shrinking skips inputs.
    const double read =
        kBackward ? bytes_of(p.input) : std::min(bytes_of(p.input), taps * bytes_of(p.output));
    if (!kBackward && (p.antialias || bytes))
      taps = std::sqrt(taps) * (1 + real(p.input.size[2]) / real(p.output.size[2]));
    const double cycles = real(p.output.elements()) * (1 + taps) *
                          (across_channels ? (taps > 1 ? 0.2 : 0.05)
                           : kBackward     ? 2
                           : bytes         ? 0.6
                                           : 1);
    return {.cycles = cycles,
            .bytes = read + bytes_of(p.output),
            .start = across_channels ? 2e-6 : 6e-6};
  }
};

template <ResizeMode kMode, bool kAntialias>
struct Resizing {
  template <class... Options>
  static auto hook(FunctionRef<at::Tensor()> stock, const at::Tensor& given, at::IntArrayRef size,
                   Options... rest) {
    constexpr bool kBackward = (std::is_same_v<Options, at::IntArrayRef> || ...);
    ResizeHook<kBackward> result{stock, given, size, {}, {kMode, kAntialias}};
    const auto take = [&]<class Option>(Option option) {
      if constexpr (std::is_same_v<Option, at::IntArrayRef>) {
        result.input_size = option;
      } else {
        result.options.take(option);
      }
    };
    (take(rest), ...);
    return result;
  }

  template <class... Arguments>
  static at::Tensor call(const DeviceKernel<at::Tensor>& stock, const Arguments&... arguments) {
    return serve(hook(stock.run, arguments...), stock);
  }
};

template <ResizeMode kMode, bool kAntialias>
constexpr auto kMakeResizeHook = [](const auto& stock, const auto&... arguments) {
  return Resizing<kMode, kAntialias>::hook(stock, arguments...);
};

#define CLIFFLESS_HOOK_RESIZE(name, mode, antialias)                                   \
  hook_cpu(aten, #name, &at::cpu::name, kMakeResizeHook<ResizeMode::mode, antialias>); \
  hook_cpu(aten, #name "_backward", &at::cpu::name##_backward,                         \
           kMakeResizeHook<ResizeMode::mode, antialias>)

template <class Forward, class Backward, ResizeMode kMode, bool kAntialias>
void hook_device_resize() {
  hook_devices<Forward, Resizing<kMode, kAntialias>>();
  hook_devices<Backward, Resizing<kMode, kAntialias>>();
}

const Hooks resize_hooks([](torch::Library& aten) {
  CLIFFLESS_HOOK_RESIZE(upsample_nearest1d, kNearest, false);
  CLIFFLESS_HOOK_RESIZE(upsample_nearest2d, kNearest, false);
  CLIFFLESS_HOOK_RESIZE(upsample_nearest3d, kNearest, false);
  CLIFFLESS_HOOK_RESIZE(_upsample_nearest_exact1d, kNearestExact, false);
  CLIFFLESS_HOOK_RESIZE(_upsample_nearest_exact2d, kNearestExact, false);
  CLIFFLESS_HOOK_RESIZE(_upsample_nearest_exact3d, kNearestExact, false);
  CLIFFLESS_HOOK_RESIZE(upsample_linear1d, kLinear, false);
  CLIFFLESS_HOOK_RESIZE(upsample_bilinear2d, kLinear, false);
  CLIFFLESS_HOOK_RESIZE(upsample_trilinear3d, kLinear, false);
  CLIFFLESS_HOOK_RESIZE(upsample_bicubic2d, kCubic, false);
  CLIFFLESS_HOOK_RESIZE(_upsample_bilinear2d_aa, kLinear, true);
  CLIFFLESS_HOOK_RESIZE(_upsample_bicubic2d_aa, kCubic, true);
  namespace ops = at::_ops;
  hook_devices<ops::upsample_bilinear2d, Resizing<ResizeMode::kLinear, false>>();
  hook_device_resize<ops::upsample_bicubic2d, ops::upsample_bicubic2d_backward, ResizeMode::kCubic,
                     false>();
  hook_device_resize<ops::_upsample_bicubic2d_aa, ops::_upsample_bicubic2d_aa_backward,
                     ResizeMode::kCubic, true>();
  hook_device_resize<ops::_upsample_bilinear2d_aa, ops::_upsample_bilinear2d_aa_backward,
                     ResizeMode::kLinear, true>();
});

}  // namespace
}  // namespace cliffless::adapter
