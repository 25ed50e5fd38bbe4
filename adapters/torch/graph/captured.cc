#include "graph/captured.h"

#include <ATen/autocast_mode.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <c10/util/flat_hash_map.h>
#include <torch/csrc/autograd/forward_grad.h>

#include <bit>

#include "core/log.h"
#include "core/platform.h"
#include "graph/translate.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

constexpr size_t kMostPlans = 64;
// Of the constants that plans have computed. Packed weights are shared, and arenas last one run.
constexpr int64_t kMostPlanBytes = 256 << 20;
// Where shapes never come back, as with a cache that grows, tracing is wasted. After this many new
// ones in a row, inputs are traced only when they are met again.
constexpr int kMostMisses = 4;
// A plan is dropped after this many runs, if each was slower than the eager one.
constexpr int kTrialRuns = 8;
// A weight that changes this often, each time within as many runs, is from then on read in each.
constexpr int kQuickChanges = 3;

}  // namespace

struct Captured::EagerRun {
  Captured& function;
  std::shared_ptr<Entry> entry;
  Tracer tracer;
  double start = Selector::steady_seconds();

  EagerRun(Captured& its_function, std::shared_ptr<Entry> its_entry, at::TensorList inputs)
      : function(its_function), entry(std::move(its_entry)), tracer(inputs) {}
};

thread_local std::unique_ptr<Captured::EagerRun> Captured::eager_run_;

Captured::Captured(std::vector<bool> is_weight, size_t numbers)
    : is_weight_(std::move(is_weight)), numbers_(numbers), quick_changes_(is_weight_.size()) {}

// A Tensor is nothing but that pointer. Real ones would each take the GIL as they are dropped,
// which costs a small model with many weights a thirtieth of its time.
at::TensorList Captured::tensors_in(const int64_t* arguments) const {
  static_assert(sizeof(at::Tensor) == sizeof(int64_t));
  return {reinterpret_cast<const at::Tensor*>(arguments), is_weight_.size()};
}

// All that decides what an eager run would call, and which weights a plan holds. There is none
// where no graph may run.
std::optional<Captured::Signature> Captured::signature_of(const int64_t* arguments) const {
  const at::TensorList inputs = tensors_in(arguments);
  const std::span numbers(arguments + inputs.size(), numbers_);
  if (!serving() || at::autocast::is_autocast_enabled(at::kCPU) ||
      c10::impl::TorchDispatchModeTLS::stack_len() > 0 || Tracer::is_active() ||
      torch::autograd::ForwardADLevel::try_get_by_idx(0) != nullptr)
    return std::nullopt;
  const bool has_gradients = at::GradMode::is_enabled();
  // A forked child makes its own plans, since a thread that it lacks may hold the lock of an old
  // one.
  Signature signature{platform::forks(),
                      has_gradients,
                      c10::InferenceMode::is_enabled(),
                      translation_settings(),
                      static_cast<int64_t>(c10::get_default_dtype_as_scalartype()),
                      at::globalContext().userEnabledMkldnn(),
                      at::globalContext().userEnabledFlashSDP()};
  signature.reserve(12 * inputs.size() + numbers.size() + signature.size());
  signature.insert(signature.end(), numbers.begin(), numbers.end());
  ska::flat_hash_map<const c10::StorageImpl*, int64_t> firsts(2 * inputs.size());
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const at::Tensor& input = inputs[i];
    if (!is_plain(input)) return std::nullopt;
    signature.push_back(static_cast<int64_t>(input.scalar_type()) * 1024 + input.dim() * 2 +
                        (has_gradients && input.requires_grad() ? 1 : 0));
    signature.insert(signature.end(), input.sizes().begin(), input.sizes().end());
    signature.insert(signature.end(), input.strides().begin(), input.strides().end());
    if (is_number(input))
      signature.push_back(std::bit_cast<int64_t>(*input.const_data_ptr<double>()));
    if (is_weight_[i])
      signature.insert(signature.end(),
                       {reinterpret_cast<intptr_t>(storage_of(input)), input.storage_offset()});
    // Inputs that share memory are views of one buffer.
    const int64_t first = firsts.emplace(storage_of(input), i).first->second;
    if (first != i) {
      signature.insert(signature.end(),
                       {~first, input.storage_offset() * input.element_size() -
                                    inputs[first].storage_offset() * inputs[first].element_size()});
    }
  }
  return signature;
}

std::shared_ptr<Captured::Entry> Captured::find(const Signature& signature) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry->signature == signature; });
  if (found == entries_.end()) return nullptr;
  misses_ = 0;
  entries_.splice(entries_.begin(), entries_, found);
  return entries_.front();
}

// They are freed once the lock is: that may take the GIL, whose holder may be waiting for the lock.
void Captured::drop_entries(FunctionRef<bool(const Entry&)> is_dropped) {
  std::list<std::shared_ptr<Entry>> dropped;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (is_dropped(**entry)) dropped.splice(dropped.end(), entries_, entry);
  }
}

void Captured::add(std::shared_ptr<Entry> entry) {
  {
    const std::lock_guard lock(mutex_);
    entries_.push_front(std::move(entry));
  }
  size_t kept = 0;
  int64_t bytes = 0;
  drop_entries([&](const Entry& old) {
    return ++kept > kMostPlans || std::exchange(bytes, bytes + old.bytes) > kMostPlanBytes;
  });
}

void Captured::forget(intptr_t storage) {
  const auto is_gone = [&](const WeakStorage& weight) {
    return weight.expired() || reinterpret_cast<intptr_t>(weight._unsafe_get_target()) == storage;
  };
  drop_entries([&](const Entry& entry) { return std::ranges::any_of(entry.weights, is_gone); });
}

std::shared_ptr<const GraphPlan> Captured::current_plan(Entry& entry, at::TensorList inputs) {
  const std::lock_guard entry_lock(entry.mutex);
  const std::vector<int> changed = entry.plan ? entry.plan->changed_weights() : std::vector<int>();
  if (entry.plan && changed.empty()) return entry.plan;

  std::vector<bool> is_steady = is_weight_;
  {
    const std::lock_guard lock(mutex_);
    for (const int i : changed)
      quick_changes_[i] = entry.runs < kQuickChanges ? quick_changes_[i] + 1 : 1;
    for (size_t i = 0; i < is_steady.size(); ++i) {
      if (quick_changes_[i] >= kQuickChanges) is_steady[i] = false;
    }
  }
  // The old plan lives until the new one has taken over the forms of the weights that are the same.
  entry.plan = std::make_shared<const GraphPlan>(entry.trace, inputs, is_steady);
  entry.bytes = entry.plan->constant_bytes();
  entry.runs = entry.slow_runs = 0;
  if (verbose())
    note(
        std::string(changed.empty() ? "graph: planned " : "graph: a weight has changed; planned ") +
        entry.plan->program().summary());
  return entry.plan;
}

bool Captured::may_run_twice() {
  const std::lock_guard lock(mutex_);
  return !entries_.empty() && std::ranges::all_of(entries_, [](const auto& entry) {
    return !entry->is_traced || (entry->trace != nullptr && !entry->trace->graph.has_effects());
  });
}

Captured::Outputs Captured::run(const int64_t* arguments) {
  const at::TensorList inputs = tensors_in(arguments);
  const std::optional<Signature> signature = signature_of(arguments);
  const std::shared_ptr<Entry> entry = signature ? find(*signature) : nullptr;
  if (entry == nullptr || entry->trace == nullptr || entry->slow_runs >= kTrialRuns)
    return std::nullopt;
  const bool must_repeat = current_basis() == Selector::Basis::kRepeatable;
  // Its first call was eager, and could not be run again.
  if (must_repeat && entry->trace->graph.has_effects()) return std::nullopt;

  std::shared_ptr<const GraphPlan> plan;
  try {
    plan = current_plan(*entry, inputs);
  } catch (const std::exception& error) {
    entry->slow_runs = kTrialRuns;
    warn(std::string("a graph stays eager, since planning it failed: ") + error.what());
    return std::nullopt;
  }
  const double start = Selector::steady_seconds();
  std::vector<at::Tensor> outputs = plan->run(inputs);
  const bool is_slow = Selector::steady_seconds() - start > entry->eager_seconds;
  const bool is_judged =
      !must_repeat && !Selector::global().tuning() && layer_op().forced == kNoCandidate;
  if (entry->runs++ < kTrialRuns && is_judged && is_slow && ++entry->slow_runs == kTrialRuns) {
    const std::lock_guard lock(entry->mutex);
    entry->plan = nullptr;
    if (verbose()) note("graph: a plan is dropped, since it is slower than eager calls");
  }
  return outputs;
}

bool Captured::begin_trace(const int64_t* arguments) {
  const at::TensorList inputs = tensors_in(arguments);
  std::optional<Signature> signature = signature_of(arguments);
  const std::shared_ptr<Entry> known = signature ? find(*signature) : nullptr;
  if (!signature || (known && known->is_traced)) return false;
  forget();
  const auto entry = std::make_shared<Entry>();
  entry->signature = std::move(*signature);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_weight_[i]) entry->weights.push_back(inputs[i].storage().getWeakStorageImpl());
  }
  entry->is_traced =
      known || misses_ < kMostMisses || current_basis() == Selector::Basis::kRepeatable;
  if (misses_ < kMostMisses) ++misses_;
  if (entry->is_traced) {
    eager_run_ = std::make_unique<EagerRun>(*this, entry, inputs);
  } else {
    add(entry);
  }
  return entry->is_traced;
}

std::string Captured::end_trace(const Outputs& outputs) {
  const std::unique_ptr<EagerRun> run = std::move(eager_run_);
  if (run == nullptr || !outputs) return "";
  run->entry->eager_seconds = Selector::steady_seconds() - run->start;
  std::string failure;
  try {
    run->entry->trace = std::make_shared<const Trace>(run->tracer.finish(*outputs));
  } catch (const Untraceable& error) {
    failure = error.what();
  }
  run->function.add(run->entry);
  return failure;
}

}  // namespace cliffless::adapter
