#include "graph/tracer.h"

#include <ATen/autocast_mode.h>

#include "doctor/arguments.h"
#include "graph/recognize.h"
#include "graph/translate.h"
#include "tensors.h"

namespace cliffless::adapter {
namespace {

using graph::Buffer;
using graph::Ref;

thread_local Tracer* current_tracer = nullptr;

std::optional<c10::OperatorHandle> operator_of(const at::RecordFunction& function) {
  const auto name = function.operator_name();
  return name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
}

bool is_aten(const c10::OperatorHandle& op) { return op.schema().name().starts_with("aten::"); }

// Batch norm and its kin update their running statistics, which their schemas do not say.
bool is_written(const c10::FunctionSchema& schema, size_t argument) {
  const c10::AliasInfo* alias = schema.arguments()[argument].alias_info();
  return (alias != nullptr && alias->isWrite()) ||
         (argument > 0 && std::ranges::any_of(schema.arguments(), [](const c10::Argument& a) {
            return a.name().starts_with("running_");
          }));
}

}  // namespace

bool is_plain(const at::Tensor& tensor) {
  return tensor.is_cpu() && is_ordinary(tensor) && !tensor.is_neg() && !is_named(tensor) &&
         dtype_of(tensor.scalar_type());
}

Tracer::Tracer(at::TensorList inputs)
    : inputs_(inputs),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(&enter, &leave)
                                               .needsInputs(true)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))),
      had_callbacks_(at::get_record_function_tls_().tls_record_function_enabled_),
      had_gradients_(at::GradMode::is_enabled()) {
  attempt([&] {
    for (const at::Tensor& input : inputs) {
      const Buffer buffer{.home = Buffer::Home::kInput,
                          .source = static_cast<int>(trace_.inputs.size())};
      trace_.inputs.push_back(
          knows(input) ? ref_of(input)
                       : add_buffer(input, buffer, input.storage_offset() * input.element_size()));
    }
  });
  at::enableRecordFunction(true);
  current_tracer = this;
}

Tracer::~Tracer() {
  current_tracer = nullptr;
  at::removeCallback(callback_);
  at::enableRecordFunction(had_callbacks_);
}

bool Tracer::is_active() { return current_tracer != nullptr; }

Trace Tracer::finish(at::TensorList outputs) {
  current_tracer = nullptr;
  if (!failure_.empty()) throw Untraceable(failure_);
  if (at::GradMode::is_enabled() != had_gradients_ || at::autocast::is_autocast_enabled(at::kCPU))
    throw Untraceable("it changes the gradient mode or autocast");
  for (const at::Tensor& output : outputs) {
    if (output.requires_grad()) throw Untraceable("it needs gradients");
    const auto* same = std::ranges::find_if(
        inputs_, [&](const at::Tensor& input) { return input.is_same(output); });
    trace_.returned_inputs.push_back(
        same != inputs_.end() ? static_cast<int>(same - inputs_.begin()) : -1);
    trace_.graph.outputs.push_back(ref_of(output));
    trace_.graph.buffer_of(trace_.graph.outputs.back()).escapes = true;
  }
  return std::move(trace_);
}

// Other threads inherit the callbacks while they work for this one, but not the tracer.
std::unique_ptr<at::ObserverContext> Tracer::enter(const at::RecordFunction& function) {
  if (Tracer* const self = current_tracer) {
    if (self->depth_++ == 0) {
      self->attempt([&] { self->begin_op(function); });
    } else if (const auto inner = operator_of(function)) {
      self->is_random_ |= inner->hasTag(at::Tag::nondeterministic_seeded);
    }
  }
  return nullptr;
}

void Tracer::leave(const at::RecordFunction& function, at::ObserverContext* /*context*/) {
  Tracer* const self = current_tracer;
  if (self == nullptr || self->depth_ == 0) return;
  if (self->depth_ == 1) {
    self->attempt([&] { self->end_op(function.outputs()); });
    self->arguments_.clear();
  }
  --self->depth_;
}

void Tracer::attempt(FunctionRef<void()> step) {
  try {
    if (failure_.empty()) step();
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
}

void Tracer::begin_op(const at::RecordFunction& function) {
  op_ = operator_of(function);
  if (!op_) throw Untraceable(std::string(function.name()) + " is no op");
  if (at::autocast::is_autocast_enabled(at::kCPU)) throw Untraceable("it runs under autocast");
  is_random_ = op_->hasTag(at::Tag::nondeterministic_seeded);
  arguments_.assign(function.inputs().begin(), function.inputs().end());
  refs_.assign(arguments_.size(), {});
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].isTensor() && !is_constant_argument(arguments_[i].toTensor()))
      refs_[i] = ref_of(arguments_[i].toTensor());
  }
}

void Tracer::end_op(const std::vector<c10::IValue>& values) {
  const c10::FunctionSchema& schema = op_->schema();
  std::vector<at::Tensor> results;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) {
      results.push_back(value.toTensor());
    } else if (value.isTensorList()) {
      std::ranges::copy(value.toTensorVector(), std::back_inserter(results));
    } else {
      return check_unrecorded_result();
    }
  }
  size_t aliases = 0;
  for (const at::Tensor& result : results) {
    if (!result.defined()) continue;
    if (!is_plain(result))
      throw Untraceable(schema.name() + " gives a tensor that is not a plain CPU one");
    if (result.requires_grad() && at::GradMode::is_enabled())
      throw Untraceable("it needs gradients");
    aliases += knows(result) ? 1 : 0;
  }

  if (schema.name() == "aten::lift_fresh") {
    // torch.tensor() has filled it behind the dispatcher's back.
    const Ref literal = add_literal(results[0].clone());
    arguments_ = {trace_.literals.back(), c10::IValue()};
    refs_ = {literal, {}};
    op_ = c10::Dispatcher::singleton().findSchemaOrThrow("aten::clone", "");
    known_.erase(storage_of(results[0]));
    return add_host_op(results);
  }
  if (op_->hasTag(at::Tag::inplace_view) || (aliases > 0 && !schema.is_mutable())) {
    if (aliases < results.size()) throw Untraceable(schema.name() + " gives both views and copies");
    return check_view();
  }
  if (!lower_op(results)) add_host_op(results);
}

// Python saw such a result, and may have acted on it.
void Tracer::check_unrecorded_result() const {
  const std::string& name = op_->schema().name();
  if (is_one_of(name, "result_type promote_types can_cast is_same_size")) return;
  // The value of such an input is part of what a plan is chosen by.
  if (name == "aten::item" && is_number(arguments_[0].toTensor()) &&
      std::ranges::count(trace_.inputs, refs_[0]) > 0 &&
      !trace_.graph.buffer_of(refs_[0]).is_mutated)
    return;
  throw Untraceable(name + " hands a tensor's value to Python");
}

// A view needs no node, as long as only shapes decide what it is.
void Tracer::check_view() const {
  const std::string& name = op_->schema().name();
  const bool is_given = !refs_.empty() && refs_[0].present() &&
                        trace_.graph.buffer_of(refs_[0]).home == Buffer::Home::kInput;
  const bool reads_values = std::ranges::count_if(refs_, &Ref::present) > 1 &&
                            !name.ends_with("_as") && name != "aten::to";
  const bool reshapes = op_->hasTag(at::Tag::inplace_view);
  if (!is_aten(*op_) || reads_values || (is_given && (reshapes || name == "aten::as_strided")) ||
      (reshapes && !is_one_of(name, "detach_ squeeze_ unsqueeze_ transpose_ t_")))
    throw Untraceable(name + " makes a view that a graph cannot follow");
}

bool Tracer::lower_op(const std::vector<at::Tensor>& results) {
  if (results.size() != 1 || !results[0].defined() || !is_aten(*op_)) return false;
  const at::Tensor& result = results[0];
  graph::Graph& graph = trace_.graph;
  // An op that overwrites all of an intermediate result is made to give a new one.
  const bool is_in_place = op_->schema().name().ends_with('_');
  if (is_in_place ? !refs_[0].present() || !graph.covers(refs_[0])
                  : op_->schema().is_mutable() || result.storage_offset() != 0 ||
                        result.nbytes() != result.storage().nbytes() ||
                        !result.is_non_overlapping_and_dense())
    return false;
  const Ref output = graph.add_buffer(result.sizes().vec(), result.strides().vec(),
                                      *dtype_of(result.scalar_type()));
  const auto ref = [&](const at::Tensor& tensor) { return ref_of(tensor); };
  if (!output.is_viewable() || !translate(graph, op_->schema(), arguments_, ref, output))
    return false;
  bind(result, output.buffer);
  return true;
}

void Tracer::add_host_op(const std::vector<at::Tensor>& results) {
  const c10::FunctionSchema& schema = op_->schema();
  AtenCall call{*op_, arguments_};
  graph::HostOp op{
      static_cast<int>(trace_.calls.size()), layouts_taken_by(*op_),
      !is_aten(*op_) || results.empty() || (is_random_ && may_draw(schema, arguments_))};
  graph::Node node;
  bool has_mask = false;
  const auto take = [&](const at::Tensor& tensor, int argument, int item) {
    if (is_constant_argument(tensor)) return false;
    const Ref ref = ref_of(tensor);
    if (item < 0 && ref != refs_[argument]) throw Untraceable(schema.name() + " resizes a tensor");
    Buffer& buffer = trace_.graph.buffer_of(ref);
    if (is_written(schema, argument)) op.has_effects = buffer.is_mutated = true;
    if (buffer.is_mutated && buffer.home == Buffer::Home::kLiteral)
      throw Untraceable(schema.name() + " changes a tensor that is no input");
    // An op of unknown make might keep it.
    buffer.escapes |= !is_aten(*op_);
    has_mask |= argument > 0 && (ref.dtype == DType::kBool || ref.dtype == DType::kUInt8);
    node.inputs.push_back(ref);
    call.places.push_back({argument, item});
    return true;
  };
  for (int i = 0; i < std::ssize(arguments_); ++i) {
    c10::IValue& argument = call.arguments[i];
    if (argument.isTensor() && take(argument.toTensor(), i, -1)) argument = c10::IValue();
    if (!argument.isList()) continue;
    const c10::List<c10::IValue> items = argument.toList().copy();
    for (int item = 0; item < std::ssize(items); ++item) {
      if (items.get(item).isTensor() && take(items.get(item).toTensor(), i, item))
        items.set(item, at::Tensor());
    }
    argument = items;
  }
  if (op_->hasTag(at::Tag::dynamic_output_shape) && (has_mask || schema.name() != "aten::index"))
    throw Untraceable(schema.name() + " gives a shape that depends on values");

  const size_t known_before = trace_.graph.buffers.size();
  for (const at::Tensor& result : results) {
    Ref& output = node.outputs.emplace_back();
    if (!result.defined()) continue;
    if (!knows(result)) {
      output = add_buffer(result,
                          {Buffer::Home::kResult, static_cast<int64_t>(result.storage().nbytes())});
    } else if (ref_of(result).buffer >= static_cast<int>(known_before)) {
      throw Untraceable(schema.name() + " gives results that share their memory");
    }
  }
  node.kind = op;
  recognize(trace_.graph, node, call);
  trace_.calls.push_back(std::move(call));
  trace_.graph.nodes.push_back(std::move(node));
}

void Tracer::bind(const at::Tensor& tensor, int buffer, int64_t start) {
  known_.insert_or_assign(storage_of(tensor),
                          Known{tensor.storage().getWeakStorageImpl(), buffer, start});
}

Ref Tracer::add_buffer(const at::Tensor& tensor, Buffer buffer, int64_t start) {
  bind(tensor, static_cast<int>(trace_.graph.buffers.size()), start);
  trace_.graph.buffers.push_back(buffer);
  return ref_of(tensor);
}

Ref Tracer::add_literal(const at::Tensor& tensor) {
  trace_.literals.push_back(tensor);
  const int number = static_cast<int>(trace_.literals.size()) - 1;
  return add_buffer(tensor,
                    {.home = Buffer::Home::kLiteral, .source = number, .is_constant = true});
}

Ref Tracer::ref_of(const at::Tensor& tensor) {
  if (!is_plain(tensor)) throw Untraceable("it has a tensor that is not a plain CPU one");
  const auto found = known_.find(storage_of(tensor));
  if (found == known_.end()) {
    // PyTorch makes a tensor of a Python number without the dispatcher.
    if (tensor.dim() > 0) throw Untraceable("it reads a tensor that is no input");
    return add_literal(tensor);
  }
  const int64_t bytes = tensor.storage_offset() * tensor.element_size() - found->second.start;
  if (bytes % tensor.element_size() != 0) throw Untraceable("it reads a tensor as another dtype");
  return {found->second.buffer, *dtype_of(tensor.scalar_type()), bytes / tensor.element_size(),
          tensor.sizes().vec(), tensor.strides().vec()};
}

}  // namespace cliffless::adapter
