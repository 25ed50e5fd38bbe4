#include "doctor/work.h"

#include <cmath>
#include <cstdlib>

#include "core/integer.h"

namespace cliffless::doctor {
namespace {

// A site's arguments, for formulas. What is missing has one element.
class Operands {
 public:
  explicit Operands(const Site& site) : site_(site) {}

  double out() const { return site_.output_elements; }
  double elements(size_t i) const { return at(i).elements(); }
  // A negative `dim` counts from the end.
  double size(size_t i, int dim) const {
    const auto& sizes = at(i).sizes;
    const int64_t place = dim < 0 ? std::ssize(sizes) + dim : dim;
    return place >= 0 && place < std::ssize(sizes) ? std::max(real(sizes[place]), 1.0) : 1;
  }
  double longest(size_t i) const {
    return at(i).sizes.empty() ? 1 : real(std::ranges::max(at(i).sizes));
  }
  bool is_true(size_t i) const { return at(i).literal == "true"; }
  // Of the numbers in a list such as "[3,3]".
  double product(size_t i) const {
    double all = 1;
    for (const char* next = at(i).literal.c_str(); *next == '[' || *next == ',';) {
      char* end = nullptr;
      all *= std::max(std::strtod(next + 1, &end), 1.0);
      next = end;
    }
    return all;
  }
  double all_bytes_but(size_t i) const {
    return site_.bytes() - site_.output_bytes - real(at(i).bytes);
  }

 private:
  const Argument& at(size_t i) const {
    static const Argument missing;
    return i < site_.arguments.size() ? site_.arguments[i] : missing;
  }
  const Site& site_;
};

double levels(double count) { return std::log2(std::max(count, 2.0)); }

Work convolution(const Operands& a, bool transposed) {
  return {2 * a.elements(1) / a.size(1, 0) * (transposed ? a.elements(0) : a.out())};
}

// LAPACK's factorisations reach about a quarter of the peak, and take a step for each element.
template <int kCubes>
Work factorisation(const Operands& a) {
  const double order = std::min(a.size(0, -1), a.size(0, -2));
  return {4.0 * kCubes * order * (a.elements(0) + a.elements(1)), kCubes * a.elements(0)};
}

template <int kSteps>
Work each(const Operands& a) {
  return {0, kSteps * std::max(a.out(), a.elements(0))};
}

// The first row that matches counts.
constexpr std::pair<std::string_view, Work (*)(const Operands&)> kFormulas[] = {
    {"mm bmm matmul linear mkldnn_linear _int_mm _scaled_mm _weight_*_mm*",
     [](const Operands& a) { return Work{2 * a.out() * a.size(0, -1)}; }},
    {"addmm baddbmm _addmm_activation",
     [](const Operands& a) { return Work{2 * a.out() * a.size(1, -1)}; }},
    {"addbmm", [](const Operands& a) { return Work{2 * a.elements(1) * a.size(2, -1)}; }},
    {"convolution_backward",
     [](const Operands& a) {
       return Work{4 * a.elements(2) / a.size(2, 0) * a.elements(a.is_true(7) ? 1 : 0)};
     }},
    {"conv_transpose*", [](const Operands& a) { return convolution(a, true); }},
    {"conv* *convolution", [](const Operands& a) { return convolution(a, a.is_true(6)); }},
    {"*attention*backward",
     [](const Operands& a) {
       return Work{10 * a.elements(1) * a.size(2, -2),
                   a.elements(1) / a.size(1, -1) * a.size(2, -2)};
     }},
    {"*attention*",
     [](const Operands& a) {
       return Work{4 * a.elements(0) * a.size(1, -2),
                   a.elements(0) / a.size(0, -1) * a.size(1, -2) / 2};
     }},
    // Each step of each sequence meets all weights.
    {"*lstm* *gru* *rnn*",
     [](const Operands& a) {
       return Work{a.elements(0) / a.size(0, -1) * a.all_bytes_but(0), 4 * a.out()};
     }},
    {"*dist*",
     [](const Operands& a) {
       return Work{0, a.out() * a.size(0, -1) / 4};
     }},
    {"*sort *quantile mode *unique* isin",
     [](const Operands& a) {
       return Work{0, (a.elements(0) + a.elements(1)) * levels(a.longest(0))};
     }},
    {"searchsorted",
     [](const Operands& a) {
       return Work{0, a.out() * levels(a.size(0, -1))};
     }},
    {"bucketize",
     [](const Operands& a) {
       return Work{0, a.out() * levels(a.elements(1))};
     }},
    {"topk kthvalue *median hist* bincount", &each<2>},
    {"rand rand_like randint* uniform random bernoulli *dropout*", &each<2>},
    {"randn* randperm *normal* exponential cauchy geometric", &each<4>},
    {"multinomial poisson binomial *gamma* *dirichlet*", &each<16>},
    {"special_* erfinv i0 *ctc_loss*", &each<2>},
    {"*fft* *stft",
     [](const Operands& a) {
       return Work{20 * std::max(a.out(), a.elements(0)) * levels(a.longest(0)), a.out()};
     }},
    {"*eigh *eigvalsh *lstsq", &factorisation<10>},
    {"*eig *eigvals *svd* *pinv* *matrix_rank *cond", &factorisation<30>},
    {"*qr geqrf *householder* orgqr ormqr", &factorisation<4>},
    {"*cholesky* linalg_inv* inverse *solve* *det lu* linalg_lu* *ldl*", &factorisation<2>},
    {"max_pool* avg_pool*",
     [](const Operands& a) {
       return Work{0, a.out() * a.product(1) / 8};
     }},
    {"*embedding_bag*",
     [](const Operands& a) {
       return Work{0, a.elements(1) * a.size(0, -1) / 4};
     }},
};

}  // namespace

std::optional<Work> work_of(const Site& site) {
  const std::string_view stem = stem_of(site.op);
  const bool is_sparse = std::ranges::any_of(
      site.arguments, [](const Argument& a) { return a.dtype.ends_with("(not strided)"); });
  if (!site.op.starts_with("aten::") || site.arguments.empty() || is_sparse ||
      matches(stem, "*sparse*"))
    return std::nullopt;
  Work work;
  const auto* const row =
      std::ranges::find_if(kFormulas, [&](const auto& it) { return matches(stem, it.first); });
  if (row != std::end(kFormulas)) work = row->second(Operands(site));
  work.flops = std::max(work.flops, site.inner_flops);
  return work;
}

double floor_seconds(const Site& site, const Limits& limits) {
  const std::optional<Work> work = work_of(site);
  if (limits.cpus == 0 || !work) return 0;
  const double cores = std::clamp(site.threads, 1, limits.cpus);
  const double peak = cores * limits.core_flops / (site.arguments[0].dtype == "float64" ? 2 : 1);
  // Steps are counted for one core, since many cannot be shared out.
  return std::max({work->flops / peak, work->steps * 1e-9, site.bytes() / limits.bandwidth});
}

}  // namespace cliffless::doctor
