#include "doctor/traits.h"

#include <algorithm>
#include <utility>

#include "ops/ops.h"

namespace cliffless::doctor {
namespace {

// `patterns` are separated by spaces. Each may start or end with a *.
bool matches(std::string_view stem, std::string_view patterns) {
  while (!patterns.empty()) {
    std::string_view word = patterns.substr(0, patterns.find(' '));
    patterns.remove_prefix(std::min(word.size() + 1, patterns.size()));
    const bool head = word.starts_with('*'), tail = word.ends_with('*');
    word = word.substr(head ? 1 : 0, word.size() - (head ? 1 : 0) - (tail ? 1 : 0));
    if (head && tail ? stem.find(word) != stem.npos
        : head       ? stem.ends_with(word)
        : tail       ? stem.starts_with(word)
                     : stem == word)
      return true;
  }
  return false;
}

constexpr std::pair<std::string_view, const char*> kBackends[] = {
    {"*nnpack*", "NNPACK"},
    {"mkldnn_* onednn::* mkldnn::*", "oneDNN"},
    {"*cudnn_*", "cuDNN"},
    {"miopen_*", "MIOpen"},
    {"_mps_* mps_*", "MPS"},
    {"_slow_conv* slow_conv*", "its unfold-and-multiply fallback (slow_conv)"},
};

}  // namespace

std::string_view stem_of(std::string_view name) {
  if (!name.starts_with("aten::")) return name;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

Traits Traits::of(std::string_view name) {
  const std::string_view stem = stem_of(name);
  Traits t;
  t.is_operator = name.find("::") != name.npos && !matches(name, "*autograd::*");
  if (!t.is_operator) return t;
  for (const OpInfo* op : all_ops()) {
    (op->coverage.is_cheap ? t.cheap_covered : t.covered) |= matches(stem, op->coverage.serves);
    t.lowered |= matches(stem, op->coverage.lowers);
  }
  t.syncs = matches(stem,
                    "_local_scalar_dense item is_nonzero equal nonzero masked_select *unique* "
                    "bincount torchvision::nms");
  t.asks_copy = matches(stem,
                        "to _to_copy _to_cpu copy contiguous clone type_as *_copy cat stack "
                        "repeat* tile *pad* pin_memory _pin_memory");
  t.lays_out = matches(stem, "contiguous clone");
  t.is_copy = stem == "copy";
  t.falls_back = stem == "_to_cpu";
  t.heavy = stem.find("::") != stem.npos ||
            matches(stem,
                    "rand* *normal* uniform bernoulli *dropout* multinomial poisson exponential "
                    "cauchy geometric *sort* topk kthvalue "
                    "*median* *quantile mode *unique* isin bucketize hist* *linalg_* *fft* *stft "
                    "*lstm* *gru* *rnn* *attention* _transformer* "
                    "einsum tensordot *linear* *dist* special_* *gamma* erfinv ctc_loss* _ctc* "
                    "cholesky* inverse pinverse svd qr lu* det logdet slogdet "
                    "matrix_* *solve* cov corrcoef *mm addmv mv *conv* *pool* *sparse* to_dense "
                    "embedding_bag _embedding_bag* _foreach* _fused* kron");
  t.by_value = matches(stem, "grid_sampler* nonzero* *roi_* *nms");
  for (const auto& [patterns, backend] : kBackends) {
    if (matches(stem, patterns)) t.backend = backend;
  }
  return t;
}

}  // namespace cliffless::doctor
