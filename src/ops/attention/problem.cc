#include "ops/attention/problem.h"

#include "engines/move/stage.h"
#include "ops/checks.h"

namespace cliffless::attending {

Refusal invalid(const AttentionProblem& p) {
  if (p.query.rank != 4 || p.key.rank != 4 || !same_lines(p.key, p.value, 3) ||
      p.key.size[0] != p.query.size[0] || p.key.size[3] != p.width() ||
      !same_lines(p.query, p.output, 3) || p.output.size[3] != p.value_width())
    return "the shapes do not fit";
  if (const Refusal reason =
          check_operands({&p.query, &p.key, &p.value, &p.output, &p.output_gradient}))
    return reason;
  if (p.query.size[1] % p.key.size[1] != 0) return "the keys' heads do not divide the queries'";
  const auto [batch, heads, queries, width, unused, rest] = p.query.size;
  for (const View* view : {&p.mask, &p.kept}) {
    if (view->present() && !has_shape(*view, {batch, heads, queries, p.keys()}))
      return "a mask has the wrong shape";
  }
  const DType dtype = compute_dtype(p.query.dtype);
  if (p.mask.present() && p.mask.dtype != DType::kBool && p.mask.dtype != p.query.dtype &&
      p.mask.dtype != dtype)
    return "the mask has another dtype";
  if (!has_shape(p.logsumexp, {batch, heads, queries}) || p.logsumexp.dtype != dtype ||
      (p.output_gradient.present() && !same_shape(p.output_gradient, p.output)))
    return "a saved result or the gradient has the wrong shape";
  return std::isfinite(p.scale) ? nullptr : "the scale is not finite";
}

void describe(const AttentionProblem& p, Key& key) {
  key.word(" ", name_of(p.query.dtype))
      .shape(" q=", p.query, 0b101)
      .shape(" v=", p.value, 0b101)
      .word(" layout=", p.key.stride[3] != 1          ? "strided"
                        : p.key.stride[2] > p.width() ? "tokens"
                                                      : "contiguous")
      .flag(" causal", p.causal)
      .flag(" dropout", p.kept.present());
  if (p.mask.present())
    key.word(" mask=", p.mask.stride[2] == 0 || p.queries() == 1 ? "keys" : "pairs");
}

double scores_of(const AttentionProblem& p) {
  const double queries = real(p.queries()), keys = real(p.keys()), side = std::min(queries, keys);
  return real(p.query.size[0] * p.query.size[1]) *
         (p.causal ? side * (queries - (side - 1) / 2) : queries * keys);
}

void transfer(const View& to, const View& from) {
  View source = from;
  if (from.dtype == DType::kBool) source.dtype = DType::kUInt8;
  to.dtype == DType::kFloat64&& from.dtype != to.dtype ? convert(to, source, 1) : copy(to, source);
}

}  // namespace cliffless::attending
