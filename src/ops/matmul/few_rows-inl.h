// What the algorithms for a few rows against a large matrix share.
#include "simd/per_target.h"

#if defined(CLIFFLESS_OPS_MATMUL_FEW_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_MATMUL_FEW_ROWS_INL_H_
#undef CLIFFLESS_OPS_MATMUL_FEW_ROWS_INL_H_
#else
#define CLIFFLESS_OPS_MATMUL_FEW_ROWS_INL_H_
#endif

#include "ops/matmul/problem.h"
#include "simd/convert-inl.h"

CLIFFLESS_BEGIN_TARGET

// Writes some columns of one row of the output, given their sums.
template <class Stored, class T = ComputeType<Stored>>
void finish_row(const MatmulProblem& p, int64_t matrix, int64_t row, Range cols, const T* totals) {
  const auto start = [&](const View& view) {
    return view.as<Stored>() + matrix * view.stride[0] + row * view.stride[1] +
           cols.first * view.stride[2];
  };
  Stored* const output = start(p.output);
  const Stored* const addend = p.addend.present() ? start(p.addend) : nullptr;
  const auto alpha = static_cast<T>(p.alpha);
  const auto beta = static_cast<T>(p.beta);
  if (p.output.stride[2] == 1 && (addend == nullptr || p.addend.stride[2] == 1)) {
    return for_each_vector<T>(cols.count, [&](int64_t c, auto lanes) CLIFFLESS_BODY {
      Vec<T> value = hn::Mul(splat(alpha), load(totals + c));
      if (addend != nullptr) value = hn::MulAdd(splat(beta), load_as(lanes, addend + c), value);
      store_as(lanes, value, output + c);
    });
  }
  for (int64_t c = 0; c < cols.count; ++c) {
    const T added = addend != nullptr ? beta * widen(addend[c * p.addend.stride[2]]) : 0;
    output[c * p.output.stride[2]] = narrow<Stored>(alpha * totals[c] + added);
  }
}

CLIFFLESS_END_TARGET

#endif
