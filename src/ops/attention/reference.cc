#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/attention/problem.h"

namespace cliffless::attending {
namespace {

// One query of one head.
struct PlainQuery {
  const AttentionProblem& p;
  int64_t batch, head, query;

  // `row` counts through the first three dimensions of the queries.
  static PlainQuery at(const AttentionProblem& p, int64_t row) {
    return {p, row / p.queries() / p.query.size[1], row / p.queries() % p.query.size[1],
            row % p.queries()};
  }

  double own(const View& view, int64_t i) const {
    return read(rows_of(view, batch, head, {query, 1}), i * view.stride[3]);
  }
  double of_key(const View& view, int64_t key, int64_t i) const {
    return read(rows_of(view, batch, head / p.group(), {key, 1}), i * view.stride[3]);
  }
  double dot(const View& mine, const View& theirs, int64_t key) const {
    double sum = 0;
    for (int64_t i = 0; i < mine.size[3]; ++i) sum += own(mine, i) * of_key(theirs, key, i);
    return sum;
  }

  double score(int64_t key) const {
    if (p.causal && key > query) return -kNever;
    const double product = p.scale * dot(p.query, p.key, key);
    if (!p.mask.present()) return product;
    return product + (p.mask.dtype != DType::kBool ? own(p.mask, key)
                      : own(p.mask, key) != 0      ? 0
                                                   : -kNever);
  }
  double dropout(int64_t key) const {
    return !p.kept.present() ? 1 : own(p.kept, key) != 0 ? p.kept_scale : 0;
  }

  // The weights after dropout, and then the logsumexp.
  std::vector<double> weights() const {
    std::vector<double> all(p.keys() + 1);
    double peak = -kNever, sum = 0;
    for (int64_t key = 0; key < p.keys(); ++key) peak = std::max(peak, all[key] = score(key));
    if (peak == -kNever) peak = 0;
    for (int64_t key = 0; key < p.keys(); ++key) sum += all[key] = std::exp(all[key] - peak);
    if (sum == 0) sum = 1;
    for (int64_t key = 0; key < p.keys(); ++key) all[key] *= dropout(key) / sum;
    all.back() = peak + std::log(sum);
    return all;
  }
  Terms output(const std::vector<double>& weights, int64_t i) const {
    Terms terms;
    for (int64_t key = 0; key < p.keys(); ++key) terms += weights[key] * of_key(p.value, key, i);
    return terms;
  }

  double saved_weight(int64_t key) const { return std::exp(score(key) - own(p.logsumexp, 0)); }
  double score_gradient(int64_t key) const {
    double mean = 0;
    for (int64_t i = 0; i < p.value_width(); ++i)
      mean += own(p.output_gradient, i) * own(p.output, i);
    return p.scale * saved_weight(key) *
           (dropout(key) * dot(p.output_gradient, p.value, key) - mean);
  }
};

}  // namespace

Terms exact(const AttentionProblem& p, int output, int64_t place) {
  const PlainQuery query = PlainQuery::at(p, output == 0 ? place / p.value_width() : place);
  const std::vector<double> weights = query.weights();
  return output == 0 ? query.output(weights, place % p.value_width()) : Terms::of(weights.back());
}

void reference(const AttentionProblem& p) {
  for (int64_t row = 0; row < p.logsumexp.elements(); ++row) {
    const PlainQuery query = PlainQuery::at(p, row);
    const std::vector<double> weights = query.weights();
    write(p.logsumexp, offset_of(p.logsumexp, row), weights.back());
    for (int64_t i = 0; i < p.value_width(); ++i)
      write(p.output, offset_of(p.output, row * p.value_width() + i), query.output(weights, i).sum);
  }
}

Terms exact_backward(const AttentionProblem& p, int output, int64_t place) {
  const int64_t width = output == 2 ? p.value_width() : p.width(), row = place / width,
                i = place % width;
  Terms terms;
  if (output == 0) {
    const PlainQuery query = PlainQuery::at(p, row);
    for (int64_t key = 0; key < p.keys(); ++key)
      terms += query.score_gradient(key) * query.of_key(p.key, key, i);
    return terms;
  }
  const int64_t key = row % p.keys(), count = p.group() * p.queries();
  for (int64_t j = 0; j < count; ++j) {
    const PlainQuery query = PlainQuery::at(p, row / p.keys() * count + j);
    terms += output == 1
                 ? query.score_gradient(key) * query.own(p.query, i)
                 : query.saved_weight(key) * query.dropout(key) * query.own(p.output_gradient, i);
  }
  return terms;
}

void reference_backward(const AttentionProblem& p) {
  int output = 0;
  for (const View* view : {&p.query_gradient, &p.key_gradient, &p.value_gradient}) {
    for (int64_t i = 0; i < view->elements(); ++i)
      write(*view, offset_of(*view, i), exact_backward(p, output, i).sum);
    ++output;
  }
}

}  // namespace cliffless::attending
