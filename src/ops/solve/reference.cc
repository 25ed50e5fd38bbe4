#include <utility>

#include "ops/checks.h"
#include "ops/solve/problem.h"

namespace cliffless::solving {
namespace {

// Gaussian elimination with partial pivoting.
struct Elimination {
  using Row = std::array<double, SolveProblem::kLargest>;

  const int64_t n;
  std::array<Row, SolveProblem::kLargest> m{};
  std::array<int64_t, SolveProblem::kLargest> pivots{};
  double determinant = 1;

  Elimination(const SolveProblem& p, int64_t matrix, bool transposed) : n(p.order()) {
    for (int64_t i = 0; i < n * n; ++i) {
      const double value = read(p.matrices, offset_of(p.matrices, matrix * n * n + i));
      if (!std::isfinite(value)) throw_singular();
      (transposed ? m[i % n][i / n] : m[i / n][i % n]) = value;
    }
    for (int64_t k = 0; k < n; ++k) {
      pivots[k] = std::max_element(m.begin() + k, m.begin() + n,
                                   [&](const Row& a, const Row& b) {
                                     return std::fabs(a[k]) < std::fabs(b[k]);
                                   }) -
                  m.begin();
      std::swap(m[k], m[pivots[k]]);
      determinant *= pivots[k] == k ? m[k][k] : -m[k][k];
      if (m[k][k] == 0 && p.function != SolveProblem::kDeterminant) throw_singular();
      for (int64_t i = k + 1; i < n && m[k][k] != 0; ++i) {
        m[i][k] /= m[k][k];
        for (int64_t j = k + 1; j < n; ++j) m[i][j] -= m[i][k] * m[k][j];
      }
    }
  }

  Row solved(Row x) const {
    for (int64_t k = 0; k < n; ++k) std::swap(x[k], x[pivots[k]]);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < i; ++j) x[i] -= m[i][j] * x[j];
    }
    for (int64_t i = n - 1; i >= 0; --i) {
      for (int64_t j = i + 1; j < n; ++j) x[i] -= m[i][j] * x[j];
      x[i] /= m[i][i];
    }
    return x;
  }
};

}  // namespace

Terms exact(const SolveProblem& p, int /*output*/, int64_t place) {
  if (p.function == SolveProblem::kDeterminant)
    return Terms::of(Elimination(p, place, false).determinant);
  const int64_t n = p.order(), columns = p.columns(), matrix = place / (n * columns),
                column = place % columns;
  Elimination::Row side{};
  for (int64_t i = 0; i < n; ++i)
    side[i] = p.sides.present()
                  ? read(p.sides, offset_of(p.sides, (matrix * n + i) * columns + column))
              : i == column ? 1
                            : 0;
  return Terms::of(Elimination(p, matrix, false).solved(side)[place / columns % n]);
}

void reference(const SolveProblem& p) {
  for (int64_t i = 0; i < p.output.elements(); ++i)
    write(p.output, offset_of(p.output, i), exact(p, 0, i).sum);
  const int64_t n = p.order();
  for (int64_t matrix = 0; p.factors.present() && matrix < p.factors.elements() / (n * n);
       ++matrix) {
    const Elimination done(p, matrix, p.factors_transposed);
    for (int64_t i = 0; i < n * n; ++i)
      write(p.factors, offset_of(p.factors, matrix * n * n + i), done.m[i / n][i % n]);
    for (int64_t i = 0; i < n; ++i)
      write_integer(p.pivots, offset_of(p.pivots, matrix * n + i), done.pivots[i] + 1);
  }
}

}  // namespace cliffless::solving
