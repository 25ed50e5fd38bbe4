#include "graph/plan.h"

#include <ATen/Functions.h>
#include <ATen/record_function.h>
#include <c10/core/CPUAllocator.h>

#include "serve.h"

namespace cliffless::adapter {
namespace {

using graph::Buffer;
using graph::Node;
using graph::Ref;

at::ScalarType type_of(DType dtype) { return kScalarTypes[static_cast<int>(dtype)]; }

c10::Storage new_storage(int64_t bytes) {
  const Pool::Filling filling;
  return {c10::Storage::use_byte_size_t(), bytes, c10::GetCPUAllocator(), true};
}

at::Tensor tensor_on(c10::Storage storage, DType dtype, at::IntArrayRef size,
                     at::IntArrayRef stride, int64_t offset) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(type_of(dtype)));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(size, stride, offset);
  return tensor;
}

// It does not own its memory, so an op that asks to write to it leaves a weight's watch intact.
at::Tensor borrowed(void* data, DType dtype, at::IntArrayRef size, at::IntArrayRef stride) {
  const size_t bytes = at::detail::computeStorageNbytes(size, stride, size_of(dtype));
  return tensor_on({c10::Storage::use_byte_size_t(), bytes, c10::DataPtr(data, at::kCPU)}, dtype,
                   size, stride, 0);
}

at::Tensor borrowed(const View& view) {
  const auto rank = static_cast<size_t>(view.rank);
  return borrowed(view.data, view.dtype, {view.size.data(), rank}, {view.stride.data(), rank});
}

const char* event_name(const Node& node) {
  static constexpr std::array kKnown{"cliffless::mean", "cliffless::layer_norm",
                                     "cliffless::attention"};
  if (const auto* op = node.as<graph::HostOp>()) return kKnown.at(op->meaning.index() - 1);
  if (node.as<graph::Layer>() != nullptr) return "cliffless::layer";
  return node.as<graph::Chain>() != nullptr ? "cliffless::chain" : "cliffless::copy";
}

// The memory and the ATen calls of one run.
class Frame final : public graph::Host {
 public:
  Frame(const Trace& trace, const graph::Graph& graph, at::TensorList inputs,
        std::vector<c10::Storage> constants)
      : trace_(trace), graph_(graph), inputs_(inputs), storages_(std::move(constants)) {
    basis = current_basis();
    storages_.resize(graph.buffers.size());
    bases.resize(graph.buffers.size());
    for (size_t i = 0; i < bases.size(); ++i) {
      if (graph.buffers[i].home == Buffer::Home::kLiteral)
        storages_[i] = trace.literals[graph.buffers[i].source].storage();
      locate(static_cast<int>(i));
    }
  }

  std::vector<c10::Storage> take_storages() { return std::move(storages_); }

  // A tensor that may be kept, or written.
  at::Tensor owned(const Ref& ref) const {
    const Buffer& buffer = graph_.buffer_of(ref);
    if (buffer.home != Buffer::Home::kInput)
      return tensor_on(storages_[ref.buffer], ref.dtype, ref.size, ref.stride, ref.offset);
    const auto same = std::ranges::find(trace_.inputs, ref);
    if (same != trace_.inputs.end()) return inputs_[same - trace_.inputs.begin()];
    // A real view, so that writing to it moves the input's version.
    const at::Tensor& input = inputs_[buffer.source];
    const int64_t offset =
        input.storage_offset() * input.element_size() / size_of(ref.dtype) + ref.offset;
    return input.scalar_type() == type_of(ref.dtype)
               ? input.as_strided(ref.size, ref.stride, offset)
               : tensor_on(input.storage(), ref.dtype, ref.size, ref.stride, offset);
  }

 private:
  void locate(int buffer) {
    const Buffer& it = graph_.buffers[buffer];
    const void* data = nullptr;
    if (it.home == Buffer::Home::kInput) {
      const at::Tensor& input = inputs_[it.source];
      data = static_cast<const char*>(input.storage().data()) +
             input.storage_offset() * input.element_size();
    } else if (storages_[buffer]) {
      data = storages_[buffer].data();
    }
    bases[buffer] = static_cast<char*>(const_cast<void*>(data));
  }

  void allocate(int buffer) override {
    storages_[buffer] = new_storage(graph_.buffers[buffer].bytes);
    locate(buffer);
  }
  void release(int buffer) override { storages_[buffer] = {}; }

  at::Tensor argument(const Ref& ref) const {
    const Buffer& buffer = graph_.buffer_of(ref);
    const bool is_given = buffer.home == Buffer::Home::kInput;
    if (storages_[ref.buffer] || (is_given && (buffer.is_mutated || buffer.escapes)))
      return owned(ref);
    return borrowed(bases[ref.buffer] + ref.offset * size_of(ref.dtype), ref.dtype, ref.size,
                    ref.stride);
  }

  void call(const Node& node) override {
    const AtenCall& call = trace_.calls[node.as<graph::HostOp>()->id];
    std::vector<c10::IValue> stack = call.arguments;
    int copied = -1;
    for (size_t i = 0; i < call.places.size(); ++i) {
      const auto [number, item] = call.places[i];
      if (item >= 0 && std::exchange(copied, number) != number)
        stack[number] = stack[number].toList().copy();
      item >= 0 ? stack[number].toList().set(item, argument(node.inputs[i]))
                : void(stack[number] = argument(node.inputs[i]));
    }
    if (node.as<graph::HostOp>()->is_known()) {
      const Bypass bypass;
      call.op.callBoxed(stack);
      return void(borrowed(view_of(node.outputs[0])).copy_(stack[0].toTensor()));
    }
    if (call.in_inference_mode == c10::InferenceMode::is_enabled()) {
      call.op.callBoxed(stack);
    } else {
      const c10::InferenceMode mode(call.in_inference_mode);
      const at::NoGradGuard still_no_gradients;
      call.op.callBoxed(stack);
    }

    auto output = node.outputs.begin();
    const auto take = [&](const at::Tensor& result) {
      TORCH_CHECK(
          output != node.outputs.end() && (!output->present() || result.sizes() == output->size),
          "cliffless: ", call.op.schema().name(),
          " gave another shape than when its graph was made, for inputs of the same shapes");
      if (output->present()) adopt(result, *output);
      ++output;
    };
    for (const c10::IValue& value : stack) {
      value.isTensor() ? take(value.toTensor())
                       : void(std::ranges::for_each(value.toTensorVector(), take));
    }
    // Writing to lazily shared memory may have moved it.
    for (const Ref& ref : node.inputs) {
      const Buffer& buffer = graph_.buffer_of(ref);
      if (buffer.is_mutated && buffer.home == Buffer::Home::kInput) locate(ref.buffer);
    }
  }

  // With inputs in another layout, an op may choose another for its result, or return an input.
  void adopt(const at::Tensor& result, const Ref& ref) {
    bool fits = result.storage_offset() == ref.offset && result.storage().resizable() &&
                result.storage().use_count() == 1 && result.use_count() <= 2 &&
                static_cast<int64_t>(result.storage().nbytes()) >= graph_.buffer_of(ref).bytes;
    for (int dim = 0; dim < ref.rank(); ++dim)
      fits &= ref.size[dim] == 1 || result.stride(dim) == ref.stride[dim];
    if (fits) {
      storages_[ref.buffer] = result.storage();
      return locate(ref.buffer);
    }
    allocate(ref.buffer);
    at::Tensor target = owned(ref), source = result;
    for (int dim = 0; dim < ref.rank(); ++dim) {
      if (ref.stride[dim] == 0 && ref.size[dim] > 1)
        target = target.narrow(dim, 0, 1), source = source.narrow(dim, 0, 1);
    }
    target.copy_(source);
  }

  void convolve(const ConvProblem& p, bool is_linear) override {
    const Bypass bypass;
    const at::Tensor input = borrowed(p.input), weight = borrowed(p.weight);
    const auto pair = [](const auto& values) { return at::IntArrayRef(values.data(), 2); };
    const at::Tensor sums =
        is_linear ? at::linear(input.flatten(1), weight.flatten(1)).unsqueeze(2).unsqueeze(3)
                  : at::conv2d(input, weight, {}, pair(p.stride), pair(p.padding), pair(p.dilation),
                               p.groups);
    borrowed(p.output).copy_(sums);
  }

  void show(const Node& node, FunctionRef<void()> run) override {
    at::RecordFunction event(at::RecordScope::FUNCTION);
    if (event.isActive()) {
      std::vector<c10::IValue> arguments;
      for (const Ref& ref : node.inputs) {
        if (ref.present() && event.needsInputs()) arguments.emplace_back(borrowed(view_of(ref)));
      }
      event.before(event_name(node),
                   c10::ArrayRef<const c10::IValue>(arguments.data(), arguments.size()));
      if (event.needsOutputs())
        event.setOutputs(std::vector<c10::IValue>{borrowed(view_of(node.outputs[0]))});
    }
    run();
  }

  const Trace& trace_;
  const graph::Graph& graph_;
  const at::TensorList inputs_;
  std::vector<c10::Storage> storages_;  // of the buffers that are neither inputs nor in the arena
  const at::NoGradGuard no_gradients_;
};

}  // namespace

GraphPlan::GraphPlan(std::shared_ptr<const Trace> trace, at::TensorList inputs,
                     const std::vector<bool>& is_weight)
    : trace_(std::move(trace)),
      program_(watch_weights(inputs, is_weight), [&](const graph::Graph& graph, const Node& layer) {
        return forms_of(graph, layer, inputs);
      }) {
  Frame frame(*trace_, program_.graph(), inputs, {});
  program_.compute_constants(frame);
  constants_ = frame.take_storages();
}

graph::Graph GraphPlan::watch_weights(at::TensorList inputs, const std::vector<bool>& is_weight) {
  graph::Graph graph = trace_->graph;
  std::vector<bool> may_change(graph.buffers.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_weight[i]) may_change[trace_->inputs[i].buffer] = true;
  }
  watches_.resize(inputs.size());
  for (size_t i = 0; i < graph.buffers.size(); ++i) {
    Buffer& buffer = graph.buffers[i];
    if (buffer.home != Buffer::Home::kInput || buffer.is_mutated || may_change[i]) continue;
    watches_[buffer.source] = Watch::of(inputs[buffer.source]);
    buffer.is_constant = watches_[buffer.source] != nullptr;
  }
  return graph;
}

std::shared_ptr<Prepared> GraphPlan::forms_of(const graph::Graph& graph, const Node& layer,
                                              at::TensorList inputs) const {
  std::vector<int64_t> name{layer.as<graph::Layer>()->groups};
  const auto weights = std::span(layer.inputs).subspan(graph::Layer::kWeights);
  int64_t bytes = 0;
  // Winograd's form of 3x3 taps has four times their size.
  for (const Ref& weight : weights)
    bytes += weight.elements() * (weight.size[2] * weight.size[3] == 9 ? 16 : 4);
  for (const Ref& weight : weights) {
    const Buffer& buffer = graph.buffer_of(weight);
    if (buffer.home != Buffer::Home::kInput) return Prepared::if_there_is_room(bytes);
    const at::Tensor& input = inputs[buffer.source];
    name.insert(name.end(), {watches_[buffer.source]->number(),
                             input.storage_offset() * input.element_size(), weight.offset});
    name.insert(name.end(), weight.size.begin(), weight.size.end());
    name.insert(name.end(), weight.stride.begin(), weight.stride.end());
  }
  return prepared_for(name, bytes);
}

std::vector<int> GraphPlan::changed_weights() const {
  std::vector<int> changed;
  for (int i = 0; i < std::ssize(watches_); ++i) {
    if (watches_[i] != nullptr && !watches_[i]->is_intact()) changed.push_back(i);
  }
  return changed;
}

std::vector<at::Tensor> GraphPlan::run(at::TensorList inputs) const {
  Frame frame(*trace_, program_.graph(), inputs, constants_);
  const c10::Storage arena = new_storage(program_.memory().arena_bytes);
  program_.run(frame, static_cast<char*>(arena.mutable_data()));
  std::vector<at::Tensor> outputs;
  for (const Ref& ref : program_.graph().outputs) {
    const int same = trace_->returned_inputs[outputs.size()];
    const bool is_view = program_.graph().buffer_of(ref).home == Buffer::Home::kInput;
    outputs.push_back(same >= 0 ? inputs[same]
                      : is_view ? frame.owned(ref).detach()
                                : frame.owned(ref));
  }
  return outputs;
}

int64_t GraphPlan::constant_bytes() const {
  int64_t bytes = 0;
  for (const c10::Storage& storage : constants_)
    bytes += storage ? static_cast<int64_t>(storage.nbytes()) : 0;
  return bytes;
}

}  // namespace cliffless::adapter
