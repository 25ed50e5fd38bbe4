// Shapes and values for the tests of ops that take any rank and any dtype.
#pragma once

#include <span>

#include "support.h"

namespace cliffless::test {

class ValuesTest : public KernelTest {
 protected:
  // From a few elements to several tiles.
  Sizes any_sizes() {
    Sizes sizes(between(1, 4));
    for (int64_t& size : sizes) size = between(1, 4);
    sizes[between(0, std::ssize(sizes) - 1)] = near_edge(40);
    sizes[between(0, std::ssize(sizes) - 1)] =
        coin() ? near_edge(70) : between(1, 2400 >> sizes.size());
    return sizes;
  }

  template <class Row>
  const Row* any_of(std::span<const Row> rows) {
    return &rows[between(0, std::ssize(rows) - 1)];
  }

  DType any_computable() { return static_cast<DType>(one_of({0, 0, 0, 1, 5, 8, 9})); }

  View values(const Sizes& sizes, DType dtype) {
    const View view = random(sizes, dtype, any_layout(), 0, one_of({1, 100}));
    for (int64_t k = 0; k < view.elements() && dtype == DType::kBool; ++k)
      set_element(view, k, coin() ? 1 : 0);
    for (int k = 0; k < 3 && is_float(dtype) && coin(); ++k)
      set_element(view, between(0, view.elements() - 1), one_of({kNaN, kInf, -kInf, 0.0, 3e9}));
    return view;
  }

  DType any_real() { return static_cast<DType>(one_of({0, 0, 0, 1, 2, 3, 5, 6, 7, 8, 9})); }
  int any_dim(const Sizes& sizes) { return static_cast<int>(between(0, std::ssize(sizes) - 1)); }
};

}  // namespace cliffless::test
