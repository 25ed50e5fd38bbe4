#include "graph/translate.h"

#include <ATen/ScalarOps.h>
#include <ATen/WrapDimUtils.h>

#include "ops/ops.h"
#include "precision.h"

namespace cliffless::adapter {
namespace {

using graph::Layer;
using graph::Ref;
using graph::Sizes;

bool makes_layers(bool convolution) {
  const OpInfo& eager = convolution ? static_cast<OpInfo&>(conv_op()) : matmul_op();
  return !layer_op().excluded && !eager.excluded && eager.forced == kNoCandidate &&
         !lowers_precision(convolution);
}

bool makes_chains() { return !elementwise_op().excluded && !activation_op().excluded; }
bool makes_copies() { return !copy_op().excluded && !cat_op().excluded; }

// With dimensions of size 1 inserted at `at`, up to four in all.
Ref as_images(Ref ref, int at) {
  const size_t missing = 4 - ref.rank();
  ref.size.insert(ref.size.begin() + at, missing, 1);
  ref.stride.insert(ref.stride.begin() + at, missing, 1);
  return ref;
}

// One call. Each of the methods returns whether it has added the nodes.
class Translation {
 public:
  Translation(graph::Graph& graph, const std::vector<c10::IValue>& arguments,
              FunctionRef<Ref(const at::Tensor&)> ref_of, const Ref& output)
      : graph_(graph), arguments_(arguments), ref_of_(ref_of), output_(output) {}

  bool run(const std::string& name) {
    if (is_one_of(name, "contiguous clone reshape flatten to")) return copy();
    if (is_one_of(name, "cat concat concatenate")) return concatenate();
    if (output_.dtype != DType::kFloat32 ||
        !std::ranges::all_of(arguments_, &is_float_or_no_tensor))
      return false;
    if (is_one_of(name, "conv1d conv2d")) return convolution();
    if (name == "aten::linear") return linear(tensor(0), tensor(1), tensor(2));
    if (name == "aten::addmm")
      return number(3) == 1 && number(4) == 1 &&
             linear(tensor(1), transposed(tensor(2)), tensor(0));
    if (is_one_of(name, "mm matmul"))
      return linear(tensor(0), transposed(tensor(1)), {}, /*if_given=*/true);
    return makes_chains() && (name == "aten::batch_norm" ? batch_norm() : elementwise(name));
  }

 private:
  static bool is_float_or_no_tensor(const c10::IValue& value) {
    if (!value.isTensor()) return true;
    const at::Tensor& t = value.toTensor();
    return is_constant_argument(t) ||
           (t.scalar_type() == at::kFloat && t.numel() > 0 && t.dim() <= kMaxRank);
  }

  // Absent for None, and for a number.
  Ref tensor(size_t i) const {
    const bool is_there =
        arguments_[i].isTensor() && !is_constant_argument(arguments_[i].toTensor());
    return is_there ? ref_of_(arguments_[i].toTensor()) : Ref();
  }
  // NaN for a tensor.
  double number(size_t i, double if_none = NAN) const {
    if (i >= arguments_.size() || arguments_[i].isNone()) return if_none;
    if (arguments_[i].isScalar()) return arguments_[i].toScalar().toDouble();
    return arguments_[i].isTensor() && !tensor(i).present()
               ? arguments_[i].toTensor().item<double>()
               : NAN;
  }
  static Ref transposed(Ref ref) {
    std::ranges::reverse(ref.size);
    std::ranges::reverse(ref.stride);
    return ref;
  }

  bool add(graph::Node node) {
    graph_.nodes.push_back(std::move(node));
    return true;
  }
  Ref computed(const char* function, const std::vector<Ref>& operands,
               const map::Parameters& parameters = {}) {
    Ref result = graph_.add_buffer(
        operands[0].size, graph::strides_in_order_of(operands[0].size, operands[0].stride));
    add(graph::apply(function, operands, result, parameters));
    return result;
  }
  bool finish(std::string_view function, const std::vector<Ref>& operands,
              const map::Parameters& parameters = {}) {
    if (std::ranges::any_of(parameters, [](double value) { return std::isnan(value); }) ||
        !std::ranges::all_of(operands, &Ref::present))
      return false;
    return add(graph::apply(function, operands, output_, parameters));
  }

  bool copy() {
    const Ref source = tensor(0);
    if (!makes_copies() || !source.present() || !source.is_viewable() ||
        source.dtype != output_.dtype)
      return false;
    Ref target = output_;
    if (source.size != target.size)
      target = {target.buffer, target.dtype, 0, source.size,
                graph::contiguous_strides(source.size)};
    return add({graph::Copy(), {source}, {target}});
  }

  bool concatenate() {
    if (!makes_copies() || !arguments_[1].isInt()) return false;
    const auto dim = static_cast<int>(at::maybe_wrap_dim(arguments_[1].toInt(), output_.rank()));
    graph::Node node{graph::Concat{dim}, {}, {output_}};
    for (const at::Tensor& part : arguments_[0].toTensorVector()) {
      if (part.numel() == 0) continue;
      node.inputs.push_back(ref_of_(part));
      if (node.inputs.back().dtype != output_.dtype) return false;
    }
    return add(std::move(node));
  }

  bool convolution() {
    const Ref input = tensor(0), weight = tensor(1);
    // Padding may be a word, and the batch may be left out.
    if (!makes_layers(true) || !arguments_[4].isIntList() || input.rank() != weight.rank())
      return false;
    const auto pair = [&](size_t i, int64_t unused) {
      const std::vector<int64_t> values = arguments_[i].toIntVector();
      return std::array{input.rank() == 4 ? values.front() : unused, values.back()};
    };
    return add({Layer{pair(3, 1), pair(4, 0), pair(5, 1), arguments_[6].toInt()},
                {as_images(input, 2), {}, tensor(2), {}, {}, as_images(weight, 2)},
                {as_images(output_, 2)}});
  }

  // With `if_given`, only where the weight is one of the graph's inputs.
  bool linear(Ref input, const Ref& weight, const Ref& bias, bool if_given = false) {
    if (!makes_layers(false) || weight.rank() != 2 || input.rank() < 1 ||
        !output_.is_contiguous() || (bias.present() && bias.size != Sizes{weight.size[0]}) ||
        (if_given && graph_.buffer_of(weight).home != graph::Buffer::Home::kInput))
      return false;
    const int64_t depth = weight.size[1], rows = input.elements() / depth;
    const auto matrix = [&](const Ref& ref, int64_t cols) {
      return Ref{ref.buffer, ref.dtype, ref.offset, {rows, cols, 1, 1}, {cols, 1, 1, 1}};
    };
    if (!input.is_contiguous()) {
      // elide_copies() removes this wherever the rows turn out to be evenly spaced.
      const Ref dense = graph_.add_buffer(input.size);
      add({graph::Copy(), {std::exchange(input, dense)}, {dense}});
    }
    return add({Layer(),
                {matrix(input, depth), {}, bias, {}, {}, as_images(weight, 2)},
                {matrix(output_, weight.size[0])}});
  }

  bool batch_norm() {
    const Ref input = tensor(0), weight = tensor(1), bias = tensor(2), mean = tensor(3);
    if (arguments_[5].toBool() || !mean.present() || batch_norm_op().excluded) return false;
    Ref scale = computed("rsqrt", {computed("plus", {tensor(4)}, {number(7)})});
    if (weight.present()) scale = computed("mul", {scale, weight});
    const Ref moved = computed("mul", {mean, scale});
    const Ref shift =
        bias.present() ? computed("add", {bias, moved}, {-1}) : computed("times", {moved}, {-1});
    const auto by_channel = [&](Ref vector) {
      vector.size.resize(input.rank() - 1, 1);
      vector.stride.resize(input.rank() - 1, 0);
      return vector;
    };
    const Ref scaled = graph_.add_buffer(output_.size, output_.stride);
    add(graph::apply("mul", {input, by_channel(scale)}, scaled));
    return finish("add", {scaled, by_channel(shift)}, {1});
  }

  bool elementwise(const std::string& op) {
    const std::string_view name = std::string_view(op).substr(6);
    const Ref x = arguments_.empty() ? Ref() : tensor(0);
    if (is_one_of(
            op,
            "sigmoid silu tanh mish hardswish hardsigmoid sqrt rsqrt exp log erf sin cos square"))
      return finish(name, {x});
    if (name == "relu") return finish("clamp", {x}, {0, HUGE_VAL});
    if (name == "relu6") return finish("clamp", {x}, {0, 6});
    if (is_one_of(op, "hardtanh clamp clip"))
      return finish("clamp", {x}, {number(1, -HUGE_VAL), number(2, HUGE_VAL)});
    if (name == "gelu")
      return finish(arguments_[1].toStringRef() == "tanh" ? "gelu_tanh" : "gelu", {x});
    if (is_one_of(op, "leaky_relu elu"))
      return finish(name, {x}, {number(1), number(2, 0), number(3, 0)});
    if (name == "neg") return finish("times", {x}, {-1});
    if (name == "pow" && x.present() && number(1) == 2) return finish("square", {x});
    if (name == "pow" && x.present() && number(1) == 3)
      return finish("mul", {computed("square", {x}), x});
    if (name == "div" && arguments_.size() == 2) return finish("div", {x, operand(1)});
    if (name == "mul")
      return tensor(1).present() ? finish("mul", {x, tensor(1)})
                                 : finish("times", {x}, {number(1)});
    if (name != "add" && name != "sub") return false;
    const double alpha = name == "add" ? number(2) : -number(2);
    if (tensor(1).present()) return finish("add", {x, tensor(1)}, {alpha});
    return std::abs(alpha) == 1 && finish("plus", {x}, {alpha * number(1)});
  }

  // A number becomes a tensor.
  Ref operand(size_t i) const {
    if (tensor(i).present()) return tensor(i);
    return ref_of_(at::detail::scalar_tensor_static(number(i), at::kFloat, at::kCPU));
  }

  graph::Graph& graph_;
  const std::vector<c10::IValue>& arguments_;
  const FunctionRef<Ref(const at::Tensor&)> ref_of_;
  const Ref& output_;
};

}  // namespace

bool is_one_of(std::string_view op, std::string_view names) {
  return op.starts_with("aten::") &&
         (' ' + std::string(names) + ' ').find(' ' + std::string(op.substr(6)) + ' ') !=
             std::string::npos;
}

bool translate(graph::Graph& graph, const c10::FunctionSchema& schema,
               const std::vector<c10::IValue>& arguments,
               FunctionRef<Ref(const at::Tensor&)> ref_of, const Ref& output) {
  std::string name = schema.name();
  if (name.ends_with('_')) name.pop_back();
  return Translation(graph, arguments, ref_of, output).run(name);
}

int64_t translation_settings() {
  int64_t bits = 0;
  for (const bool on : {makes_layers(true), makes_layers(false), makes_chains(), makes_copies(),
                        batch_norm_op().excluded.load()})
    bits = 2 * bits + (on ? 1 : 0);
  return bits;
}

graph::HostOp::Takes layouts_taken_by(const c10::OperatorHandle& op) {
  using Takes = graph::HostOp::Takes;
  const std::string& name = op.schema().name();
  if (is_one_of(name, "scaled_dot_product_attention matmul bmm")) return Takes::kRows;
  const bool takes_images =
      op.hasTag(at::Tag::pointwise) ||
      is_one_of(
          name,
          "max_pool2d avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d upsample_nearest2d "
          "_upsample_nearest_exact2d upsample_bilinear2d upsample_bicubic2d group_norm pad prelu "
          "conv2d conv_transpose2d pixel_shuffle pixel_unshuffle channel_shuffle mean");
  return takes_images ? Takes::kImages : Takes::kNoOthers;
}

bool may_draw(const c10::FunctionSchema& schema, const std::vector<c10::IValue>& arguments) {
  const auto at = schema.argumentIndexWithName("dropout_p");
  return !at || !arguments[*at].isDouble() || arguments[*at].toDouble() != 0;
}

}  // namespace cliffless::adapter
