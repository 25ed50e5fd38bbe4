// The ops that fill a tensor with random numbers. rand, randn, randint, dropout and multinomial
// are written in these.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ExpandUtils.h>

#include <cstring>
#include <numeric>
#include <unordered_map>

#include "core/element.h"
#include "core/layout.h"
#include "ops/random/problem.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

using OptionalGenerator = std::optional<at::Generator>;

class TorchSource final : public RandomSource {
 public:
  explicit TorchSource(at::Generator generator) : generator(std::move(generator)) {}

  void advance(FunctionRef<void(RandomState&)> draw) override {
    auto& impl = *generator.get<at::CPUGeneratorImpl>();
    const std::lock_guard lock(impl.mutex_);
    at::mt19937 engine = impl.engine();
    at::mt19937_data_pod data = engine.data();
    // It twists when `left_` reaches 0. After seeding, `next_` does not yet agree with that.
    RandomState state{{.used = Twister::kWords + 1 - data.left_}, impl.next_double_normal_sample()};
    std::ranges::copy(data.state_, state.twister.words.begin());
    draw(state);
    std::copy_n(state.twister.words.begin(), Twister::kWords, data.state_.begin());
    data.next_ = state.twister.used;
    data.left_ = Twister::kWords + 1 - state.twister.used;
    engine.set_data(data);
    impl.set_engine(engine);
    impl.set_next_double_normal_sample(state.spare);
  }

  at::Generator copy() {
    const std::lock_guard lock(generator.mutex());
    return generator.clone();
  }

  at::Generator generator;
};

// Stock's kernel, for a distribution's parameters, an output and its chances.
using StockDraw =
    FunctionRef<void(const RandomProblem&, at::Tensor&, const at::Tensor&, const at::Generator&)>;

// Stock draws in the order of the output's memory.
void borrow_in_order(RandomProblem& p, Borrower& borrow, const at::Tensor& output,
                     const at::Tensor& chances) {
  p.output = borrow.writable(output);
  p.chances = borrow(chances);
  if (p.chances.present() && !broadcast_to(p.chances, p.output)) p.output = {};
  std::array<int, kMaxRank> order{};
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + p.output.rank,
                   [&](int a, int b) { return p.output.stride[a] > p.output.stride[b]; });
  for (View* view : {&p.output, &p.chances}) {
    const View given = *view;
    for (int dim = 0; dim < given.rank; ++dim)
      view->size[dim] = given.size[order[dim]], view->stride[dim] = given.stride[order[dim]];
  }
}

bool draws_as_stock(RandomProblem p, StockDraw stock) {
  constexpr int64_t kRows = 5, kColumns = 251;  // over two twists, and no whole number of blocks
  p.first = 0.3, p.second = 1.7;                // with these, each step rounds
  const bool contiguous = p.function != RandomProblem::kNormal || p.has_blocks();
  const auto blank = [&](DType dtype) {
    View view{
        nullptr, dtype, 2, {kRows, kColumns}, {contiguous ? kColumns : 1, contiguous ? 1 : kRows}};
    return allocate(view);
  };
  at::Tensor ours = blank(p.output.dtype), theirs = blank(p.output.dtype), chances;
  if (p.chances.present()) at::cpu::fill_(chances = blank(p.chances.dtype), 0.5);
  TorchSource source(at::detail::createCPUGenerator());
  const at::Generator other = source.copy();
  Borrower borrow;
  borrow_in_order(p, borrow, ours, chances);
  p.source = &source;
  drawing::stream().run(p);
  stock(p, theirs, chances, other);
  return std::memcmp(ours.const_data_ptr(), theirs.const_data_ptr(), ours.nbytes()) == 0 &&
         source.generator.get<at::CPUGeneratorImpl>()->random64() ==
             other.get<at::CPUGeneratorImpl>()->random64();
}

// Releases and builds of PyTorch differ in how they draw. Each kind of call is tried once on a
// generator of its own, and is served only if all bits agree.
bool is_proven(const RandomProblem& p, StockDraw stock) {
  const uint64_t kind =
      Fingerprint(p.function, p.normals, p.output.dtype, p.chances.present(), p.chances.dtype,
                  p.words(), reinterpret_cast<intptr_t>(machine().simd))
          .value();
  thread_local std::unordered_map<uint64_t, bool> known;
  const auto found = known.find(kind);
  return found != known.end() ? found->second
                              : known.emplace(kind, draws_as_stock(p, stock)).first->second;
}

struct RandomHook {
  const RandomProblem& distribution;
  at::Tensor& output;
  const at::Tensor& chances;
  StockDraw kernel;
  TorchSource& source;
  // Trials draw from copies of the generator as the first of them found it.
  mutable at::Generator start{};
  mutable std::optional<TorchSource> rehearsed{};

  static Op<RandomProblem>& op() { return random_op(); }

  at::Generator trial_generator() const {
    if (!start.defined()) start = source.copy();
    return start.clone();
  }
  at::Tensor trial_output() const {
    return at::detail::empty_strided_cpu(output.sizes(), output.strides(), output.scalar_type());
  }

  at::Tensor stock(Purpose purpose) const {
    at::Tensor to = purpose == Purpose::kResult ? output : trial_output();
    kernel(distribution, to, chances,
           purpose == Purpose::kResult ? source.generator : trial_generator());
    return to;
  }

  Refusal describe(RandomProblem& p) const {
    p = distribution;
    Borrower borrow;
    borrow_in_order(p, borrow, output, chances);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (p.chances.present() && output.is_alias_of(chances))
      return "the output shares the chances' memory";
    if (!output.is_contiguous()) p.normals = RandomProblem::kPairs;
    if (const Refusal reason = drawing::invalid(p)) return reason;
    if (p.has_blocks() && p.words() == 1) {
      // Fewer bits would hide the difference between the two.
      const RandomProblem floats{.function = p.function,
                                 .normals = RandomProblem::kPolynomialBlocks};
      p.normals = is_proven(floats, kernel) ? floats.normals : RandomProblem::kLibraryBlocks;
    }
    return is_proven(p, kernel) ? nullptr : "this PyTorch draws these numbers in another way";
  }

  at::Tensor allocate(RandomProblem& p, Purpose purpose) const {
    at::Tensor to = purpose == Purpose::kResult ? output : trial_output();
    p.output.data = to.mutable_data_ptr();
    p.source = purpose == Purpose::kResult ? &source : &rehearsed.emplace(trial_generator());
    return to;
  }

  StockWork stock_work(const RandomProblem& p) const {
    const bool has_maths = p.function == RandomProblem::kExponential ||
                           (p.function == RandomProblem::kNormal && p.words() == 2);
    return {.cycles = real(p.output.elements()) * (8 * p.words() + (has_maths ? 40 : 0)),
            .pieces = 1};
  }
};

at::Tensor& serve_random(const RandomProblem& distribution, at::Tensor& output,
                         const at::Tensor& chances, const OptionalGenerator& given,
                         StockDraw stock) {
  const at::Generator generator =
      given && given->defined() ? *given : at::detail::getDefaultCPUGenerator();
  const c10::GeneratorImpl& impl = *generator.unsafeGetGeneratorImpl();
  if (is_worth_serving(output) && typeid(impl) == typeid(at::CPUGeneratorImpl)) {
    TorchSource source(generator);
    serve(RandomHook{distribution, output, chances, stock, source});
  } else {
    stock(distribution, output, chances, generator);
  }
  return output;
}

// Stock checks the bounds, and moves those that the dtype does not hold exactly.
at::Tensor& random_between(at::Tensor& output, int64_t from, std::optional<int64_t> to,
                           OptionalGenerator generator) {
  static constexpr int64_t kHighest[kDTypes] = {1 << 24,   int64_t{1} << 53, 1 << 11,  1 << 8,
                                                1,         UINT8_MAX,        INT8_MAX, INT16_MAX,
                                                INT32_MAX, INT64_MAX};
  const auto stock = [&](const RandomProblem& /*p*/, at::Tensor& into,
                         const at::Tensor& /*chances*/, const OptionalGenerator& source) {
    at::cpu::random_(into, from, to, source);
  };
  const std::optional<DType> dtype = dtype_of(output.scalar_type());
  const int64_t highest = dtype ? kHighest[static_cast<int>(*dtype)] : 0;
  const int64_t lowest = dtype == DType::kBool || dtype == DType::kUInt8 ? 0 : -highest;
  if (!to || from >= *to || from < lowest || *to - 1 > highest)
    return at::cpu::random_(output, from, to, std::move(generator));
  return serve_random({.function = RandomProblem::kInteger,
                       .lowest = from,
                       .range = static_cast<uint64_t>(*to) - from},
                      output, {}, generator, stock);
}

const Hooks random_hooks([](torch::Library& aten) {
  using at::Tensor;
  using enum RandomProblem::Function;
  const auto hook = [&]<class... Numbers>(const char* name, RandomProblem::Function function,
                                          auto* stock, Numbers...) {
    aten.impl(name,
              [=](Tensor& output, Numbers... numbers, OptionalGenerator generator) -> Tensor& {
                return serve_random({function, numbers...}, output, {}, generator,
                                    [&](const RandomProblem& p, Tensor& into,
                                        const Tensor& /*chances*/, const at::Generator& source) {
                                      if constexpr (sizeof...(Numbers) == 2) {
                                        stock(into, p.first, p.second, source);
                                      } else {
                                        stock(into, p.first, source);
                                      }
                                    });
              });
  };
  hook("uniform_", kUniform, &at::cpu::uniform_, 0.0, 0.0);
  hook("normal_", kNormal, &at::cpu::normal_, 0.0, 0.0);
  hook("exponential_", kExponential, &at::cpu::exponential_, 0.0);
  hook("bernoulli_.float", kBernoulli,
       static_cast<Tensor& (*)(Tensor&, double, OptionalGenerator)>(&at::cpu::bernoulli_), 0.0);
  aten.impl(
      "bernoulli_.Tensor",
      // NOLINTNEXTLINE(performance-unnecessary-value-param): the dispatcher checks the signature
      [](Tensor& output, const Tensor& chances, OptionalGenerator generator) -> Tensor& {
        return serve_random(
            {kBernoulli}, output, chances, generator,
            [](const RandomProblem& /*p*/, Tensor& into, const Tensor& each,
               const at::Generator& source) { at::cpu::bernoulli_(into, each, source); });
      });
  aten.impl("random_.from", TORCH_FN(random_between));
  aten.impl("random_.to", [](Tensor& output, int64_t to, OptionalGenerator generator) -> Tensor& {
    return random_between(output, 0, to, std::move(generator));
  });
});

}  // namespace
}  // namespace cliffless::adapter
