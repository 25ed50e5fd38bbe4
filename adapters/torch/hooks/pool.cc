// Max, average and adaptive average pooling in two and three dimensions, and their gradients.
// PyTorch pools in one dimension through the ops for two.

#include "core/layout.h"
#include "ops/pool_window.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

// The arguments that all pooling ops have in some form.
struct PoolArguments {
  const at::Tensor& input;
  size_t axes;
  at::IntArrayRef size;  // of the window, or of an adaptive op's output
  at::IntArrayRef stride{}, padding{}, dilation{};
  bool ceil_mode = false;

  Fingerprint fingerprint() const {
    return Fingerprint(input, axes, size, stride, padding, dilation, ceil_mode);
  }

  // One volume without a batch dimension counts as a batch of one.
  View batched(const View& view) const {
    if (static_cast<size_t>(view.rank) != axes + 1) return view;
    return axes == 2 ? permuted(view, {-1, 0, 1, 2}) : permuted(view, {-1, 0, 1, 2, 3});
  }
  bool has_batch() const { return input.sizes().size() == axes + 2; }
  at::MemoryFormat format() const {
    return has_batch() ? input.suggest_memory_format() : at::MemoryFormat::Contiguous;
  }
  at::Tensor allocate(View& view) const {
    if (has_batch()) return adapter::allocate(view);
    View volume = axes == 2 ? permuted(view, {1, 2, 3}) : permuted(view, {1, 2, 3, 4});
    at::Tensor tensor = adapter::allocate(volume);
    view.data = volume.data;
    return tensor;
  }

  Refusal borrow_input(View& view) const {
    Borrower borrow;
    view = batched(borrow(input));
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (static_cast<size_t>(view.rank) != axes + 2)
      return "the input's dimensions are not the op's";
    return !has_batch() && axes == 3 && !input.is_contiguous()
               ? "a volume without a batch is not contiguous"
               : nullptr;
  }

  // Plans the output.
  template <class Problem>
  Refusal describe(Problem& p) const {
    if (const Refusal reason = borrow_input(p.input)) return reason;
    const auto expand = [&](at::IntArrayRef values, std::array<int64_t, 3>& to) {
      for (size_t i = 0; i < axes && !values.empty(); ++i)
        to[i] = values[std::min(i, values.size() - 1)];
      return values.size() == 1 || values.size() == axes;
    };
    PoolWindow& w = p.window;
    if (!expand(size, w.size) || !expand(stride.empty() ? size : stride, w.stride) ||
        !expand(padding, w.padding) || !expand(dilation, w.dilation)) {
      return "an argument has the wrong number of values";
    }
    std::array<int64_t, 3> sizes{};
    for (size_t i = 0; i < axes; ++i)
      sizes[i] = pooled_size(w, static_cast<int>(i), p.input.size[i + 2], ceil_mode);
    p.output = planned_like(p.input, {sizes.data(), axes}, format());
    return nullptr;
  }

  // Turns a described forward problem into the backward one.
  template <class Problem>
  Refusal reverse(Problem& p, const at::Tensor& gradient) const {
    Borrower borrow;
    const View given = batched(borrow(gradient));
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (gradient.dim() != input.dim() || !same_shape(given, p.output))
      return "the gradient does not have the output's shape";
    if (!has_batch() && axes == 3 && !gradient.is_contiguous())
      return "a volume without a batch is not contiguous";
    p.output = given;
    p.input = planned_like(p.input, input.sizes().slice(input.sizes().size() - axes), format());
    return nullptr;
  }

  // Stock has vector code only for channels-last tensors with enough channels.
  StockWork stock_work(const View& in, const View& out, double taps, double cycles_per_tap) const {
    const bool vectors = format() != at::MemoryFormat::Contiguous && in.size[1] >= 8;
    const double per_tap = vectors ? 0.4 : cycles_per_tap;
    return {real(out.elements()) * (1 + taps) * per_tap, bytes_of(in) + bytes_of(out), 1.3};
  }
};

double window_taps(const PoolWindow& w) {
  return real(w.size[0]) * real(w.size[1]) * real(w.size[2]);
}

struct MaxPoolHook {
  FunctionRef<Pair()> kernel;
  PoolArguments arguments;
  bool adaptive = false;

  static Op<MaxPoolProblem>& op() { return max_pool_op(); }
  Fingerprint fingerprint() const { return Fingerprint(arguments.fingerprint(), adaptive); }
  Pair stock(Purpose /*purpose*/) const { return kernel(); }

  Refusal describe(MaxPoolProblem& p) const {
    const Refusal reason = adaptive ? describe_adaptive(p) : arguments.describe(p);
    p.indices = p.output;
    p.indices.dtype = DType::kInt64;
    return reason;
  }

  // Small windows that divide the input evenly are plain ones.
  Refusal describe_adaptive(MaxPoolProblem& p) const {
    if (const Refusal reason = arguments.borrow_input(p.input)) return reason;
    if (arguments.size.size() != 2 || std::min(arguments.size[0], arguments.size[1]) < 1)
      return "the output's size is unusual";
    p.output = planned_like(p.input, arguments.size, arguments.format());
    for (int i = 0; i < 2; ++i) {
      p.window.size[i] = p.window.stride[i] = ceil_div(p.input.size[i + 2], arguments.size[i]);
      p.adaptive |= p.input.size[i + 2] % arguments.size[i] != 0 || p.window.size[i] > 4;
    }
    return nullptr;
  }

  Pair allocate(MaxPoolProblem& p, Purpose /*purpose*/) const {
    return {arguments.allocate(p.output), arguments.allocate(p.indices)};
  }

  StockWork stock_work(const MaxPoolProblem& p) const {
    return arguments.stock_work(p.input, p.indices, window_taps(p.window), 5);
  }
};

struct MaxPoolBackwardHook {
  FunctionRef<at::Tensor()> kernel;
  PoolArguments arguments;
  const at::Tensor& gradient;
  const at::Tensor& indices;

  static Op<MaxPoolProblem>& op() { return max_pool_backward_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(arguments.fingerprint(), gradient, indices);
  }
  at::Tensor stock(Purpose /*purpose*/) const { return kernel(); }

  Refusal describe(MaxPoolProblem& p) const {
    if (const Refusal reason = arguments.describe(p)) return reason;
    Borrower borrow;
    p.indices = arguments.batched(borrow(indices));
    if (indices.dim() != gradient.dim()) return "the indices do not have the output's shape";
    return borrow.refusal() != nullptr ? borrow.refusal() : arguments.reverse(p, gradient);
  }

  at::Tensor allocate(MaxPoolProblem& p, Purpose /*purpose*/) const {
    return arguments.allocate(p.input);
  }

  // Stock clears the whole gradient first.
  StockWork stock_work(const MaxPoolProblem& p) const {
    return {2 * real(p.output.elements()), 2 * bytes_of(p.input) + 3 * bytes_of(p.output)};
  }
};

template <bool kBackward>
struct AvgPoolHook {
  FunctionRef<at::Tensor()> kernel;
  PoolArguments arguments;
  const at::Tensor* gradient;
  bool adaptive;
  bool count_include_pad = true;
  std::optional<int64_t> divisor{};

  static Op<AvgPoolProblem>& op() { return kBackward ? avg_pool_backward_op() : avg_pool_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(arguments.fingerprint(), gradient, adaptive, count_include_pad, divisor);
  }
  at::Tensor stock(Purpose /*purpose*/) const { return kernel(); }

  Refusal describe(AvgPoolProblem& p) const {
    if (const Refusal reason = adaptive ? arguments.borrow_input(p.input) : arguments.describe(p))
      return reason;
    if (divisor == 0) return "the divisor is 0";
    if (arguments.axes == 3) {
      if (size_of(p.input.dtype) == 2 || arguments.format() != at::MemoryFormat::Contiguous)
        return "the volume is 16-bit or channels-last";
      for (int i = 0; i < 3; ++i) {
        if (p.input.size[i + 2] < p.window.size[i]) return "the volume is smaller than the window";
      }
    }
    if (adaptive) {
      if (arguments.size.size() != arguments.axes)
        return "an argument has the wrong number of values";
      p.output = planned_like(p.input, arguments.size, arguments.format());
    }
    p.adaptive = adaptive;
    p.count_include_pad = count_include_pad;
    p.divisor = divisor.value_or(0);
    return kBackward ? arguments.reverse(p, *gradient) : nullptr;
  }

  at::Tensor allocate(AvgPoolProblem& p, Purpose /*purpose*/) const {
    return arguments.allocate(kBackward ? p.input : p.output);
  }

  StockWork stock_work(const AvgPoolProblem& p) const {
    const double taps =
        adaptive ? real(p.input.elements()) / real(p.output.elements()) : window_taps(p.window);
    return arguments.stock_work(p.input, p.output, taps + 4, 2);
  }
};

// Each makes a hook of the arguments of one kind of op.
template <size_t kAxes>
struct Pools {
  using Tensor = const at::Tensor&;
  using Ints = const at::IntArrayRef&;
  static constexpr int64_t kUndilated = 1;

  static constexpr auto max = [](const auto& stock, Tensor input, const auto&... window) {
    return MaxPoolHook{stock, {input, kAxes, window...}};
  };
  static constexpr auto max_backward = [](const auto& stock, Tensor gradient, Tensor input,
                                          Ints size, Ints stride, Ints padding, Ints dilation,
                                          bool ceil, Tensor indices) {
    return MaxPoolBackwardHook{
        stock, {input, kAxes, size, stride, padding, dilation, ceil}, gradient, indices};
  };
  static constexpr auto average = [](const auto& stock, Tensor input, Ints size, Ints stride,
                                     Ints padding, bool ceil, auto... divisor) {
    return AvgPoolHook<false>{
        stock, {input, kAxes, size, stride, padding, kUndilated, ceil}, nullptr, false, divisor...};
  };
  static constexpr auto average_backward = [](const auto& stock, Tensor gradient, Tensor input,
                                              Ints size, Ints stride, Ints padding, bool ceil,
                                              auto... divisor) {
    return AvgPoolHook<true>{stock,
                             {input, kAxes, size, stride, padding, kUndilated, ceil},
                             &gradient,
                             false,
                             divisor...};
  };
  static constexpr auto adaptive = [](const auto& stock, Tensor input, Ints size) {
    return AvgPoolHook<false>{stock, {input, kAxes, size}, nullptr, true};
  };
  static constexpr auto adaptive_backward = [](const auto& stock, Tensor gradient, Tensor input) {
    const at::IntArrayRef sizes = gradient.sizes();
    return AvgPoolHook<true>{
        stock,
        {input, kAxes, sizes.slice(sizes.size() - std::min(sizes.size(), kAxes))},
        &gradient,
        true};
  };
};

#define CLIFFLESS_HOOK_POOL(make, name)        \
  hook_cpu(aten, #name, &at::cpu::name, make); \
  hook_cpu(aten, #name "_backward", &at::cpu::name##_backward, make##_backward)

const Hooks pool_hooks([](torch::Library& aten) {
  CLIFFLESS_HOOK_POOL(Pools<2>::max, max_pool2d_with_indices);
  CLIFFLESS_HOOK_POOL(Pools<3>::max, max_pool3d_with_indices);
  hook_cpu(aten, "adaptive_max_pool2d", &at::cpu::adaptive_max_pool2d,
           [](const auto& stock, const at::Tensor& input, const at::IntArrayRef& size) {
             return MaxPoolHook{stock, {input, 2, size}, true};
           });
  CLIFFLESS_HOOK_POOL(Pools<2>::average, avg_pool2d);
  CLIFFLESS_HOOK_POOL(Pools<3>::average, avg_pool3d);
  CLIFFLESS_HOOK_POOL(Pools<2>::adaptive, _adaptive_avg_pool2d);
  CLIFFLESS_HOOK_POOL(Pools<3>::adaptive, _adaptive_avg_pool3d);
});

}  // namespace
}  // namespace cliffless::adapter
