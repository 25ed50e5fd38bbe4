#include "doctor/traits.h"

#include <algorithm>
#include <utility>

#include "ops/ops.h"

namespace cliffless::doctor {
namespace {

constexpr std::pair<std::string_view, const char*> kBackends[] = {
    {"*nnpack*", "NNPACK"},
    {"mkldnn_* onednn::* mkldnn::*", "oneDNN"},
    {"*cudnn_*", "cuDNN"},
    {"miopen_*", "MIOpen"},
    {"_mps_* mps_*", "MPS"},
    {"_slow_conv* slow_conv*", "its unfold-and-multiply fallback (slow_conv)"},
};

}  // namespace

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

std::string_view optimizer_of(std::string_view scope) {
  constexpr std::string_view kPrefix = "Optimizer.step#";
  if (!scope.starts_with(kPrefix)) return {};
  scope.remove_prefix(kPrefix.size());
  return scope.substr(0, scope.find('.'));
}

std::string_view stem_of(std::string_view name) {
  if (!name.starts_with("aten::")) return name;
  name.remove_prefix(6);
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

Traits Traits::of(std::string_view name) {
  const std::string_view stem = stem_of(name);
  Traits t;
  t.communicates = matches(name, kCollectives);
  t.is_operator =
      t.communicates || (name.find("::") != name.npos && !matches(name, "*autograd::*"));
  if (!t.is_operator) return t;
  t.covered = name.starts_with("cliffless::");  // the nodes of a graph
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
  t.multiplies = matches(stem, "mm bmm addmm baddbmm");
  t.is_view =
      matches(stem,
              "*view* as_strided alias detach* empty* new_empty* expand* flatten lift_fresh "
              "narrow permute reshape* resize* resolve_* select slice split* chunk unbind *squeeze "
              "t transpose");
  const bool only_asks = matches(stem, "*_is_acceptable _use_*");  // whether a library could serve
  t.needs_device = !only_asks && matches(stem, "*cudnn_* miopen_* _mps_* mps_* *_mps");
  t.by_value = matches(
      stem, "grid_sampler* nonzero* *roi_* *nms *cholesky* *unique* mode searchsorted bucketize");
  for (const auto& [patterns, backend] : kBackends) {
    if (!only_asks && matches(stem, patterns)) t.backend = backend;
  }
  return t;
}

}  // namespace cliffless::doctor
