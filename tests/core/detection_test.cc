// Boxes and masks.
#include <cmath>

#include "cliffless/error.h"
#include "core/element.h"
#include "core/layout.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class DetectionTest : public KernelTest {
 protected:
  // The last four of `columns` are corners.
  View random_boxes(int64_t count, int64_t columns, DType dtype, double field, double side) {
    const View boxes = random({count, columns}, dtype, any_writable_layout(), 0.5, 0.4);
    for (int64_t box = 0; box < count; ++box) {
      for (int64_t at = (box + 1) * columns - 4; at < (box + 1) * columns - 2; ++at) {
        set_element(boxes, at, field * element(boxes, at));
        set_element(boxes, at + 2, element(boxes, at) + side * element(boxes, at + 2));
      }
    }
    return boxes;
  }

  // Dense in some stretches and sparse in others.
  View random_mask(const Sizes& sizes, DType dtype) {
    const View mask = random(sizes, dtype, any_layout(), 50, 20);
    for (int64_t i = 0, odds = 0; i < mask.elements(); ++i) {
      if (i % 5000 == 0) odds = one_of({0, 1, 40, 100000});
      if (between(0, odds) > 0) set_element(mask, i, -0.0);
    }
    return mask;
  }

  Sizes mask_sizes() {
    Sizes sizes(between(1, 4));
    for (int64_t& size : sizes) size = between(1, 5);
    sizes[between(0, std::ssize(sizes) - 1)] =
        coin() ? near_edge(70) : between(1, 40000 >> (2 * sizes.size()));
    return sizes;
  }

  DType any_real() { return static_cast<DType>(between(0, 9)); }

  template <class Problem>
  void check_list(const Op<Problem>& op, Problem p) {
    View expected, actual;
    p.allocate = allocate_into(expected);
    op.algorithms.back().run(p);
    p.allocate = allocate_into(actual);
    for (const auto& algorithm : accepting(op, p)) {
      algorithm.run(p);
      EXPECT_TRUE(close(actual, expected, 0)) << algorithm.name << " on " << op.key(p).text();
    }
    release();
  }
};
ON_EVERY_TARGET(DetectionTest);

TEST_P(DetectionTest, RoiAlignAndItsGradientMatchTheReference) {
  for (int i = 0; i < 150; ++i) {
    const DType dtype = any_float();
    const Sizes input{between(1, 3), one_of<int64_t>({1, 3, 8, 16, near_edge(40)}), near_edge(50),
                      near_edge(50)};
    const int64_t count = near_edge(12);
    RoiAlignProblem p{random(input, dtype, any_layout()),
                      random_boxes(count, 5, dtype, 100, one_of({5, 60}))};
    for (int64_t box = 0; box < count; ++box)
      set_element(p.boxes, 5 * box, static_cast<double>(between(0, input[0] - 1)));
    p.output = blank({count, input[1], between(1, 7), between(1, 7)}, dtype);
    // Coarse 16-bit corners would put samples exactly on the edges, where rounding decides.
    p.spatial_scale = 0.4987;
    p.sampling_ratio = between(0, 3);
    p.aligned = coin();
    check_against_reference(roi_align_op(), p, &RoiAlignProblem::output, 1);
    p.input = blank(input, dtype, any_writable_layout());
    p.output = random(sizes_of(p.output), dtype, any_layout());
    check_against_reference(roi_align_backward_op(), p, &RoiAlignProblem::input, 1);
    release();
  }
  EXPECT_EQ(times_run("channels"), 300);
  expect_gpu_runs(300);
}

TEST_P(DetectionTest, RoiAlignThrowsForABadBox) {
  for (const double corner : {kNaN, kInf, 0.0}) {
    const View boxes = random({1, 5}, DType::kFloat32, Layout::kContiguous, corner == 0 ? 1 : 0, 0);
    set_element(boxes, 4, corner);
    EXPECT_THROW(
        roi_align({random({1, 2, 4, 4}, boxes.dtype), boxes, blank({1, 2, 2, 2}, boxes.dtype)}),
        Error);
  }
}

TEST_P(DetectionTest, NmsKeepsTheReferencesBoxes) {
  for (int i = 0; i < 150; ++i) {
    const int64_t count = near_edge(1200);
    const DType dtype = any_dtype();
    NmsProblem p{random_boxes(count, 4, dtype, one_of({8, 200}), one_of({5, 60})),
                 random({count}, dtype, any_layout()),
                 one_of({0.0, 0.001, 0.25, 1 / 3.0, 0.5, 0.7})};
    for (int64_t k = 0; k < 4 * count && i % 2 == 0; ++k)
      set_element(p.boxes, k, std::round(element(p.boxes, k)));
    set_element(p.boxes, between(0, 4 * count - 1), one_of({kNaN, kInf, -kInf, 1e9, -1e9}));
    check_list(nms_op(), p);
  }
  EXPECT_EQ(times_run("cells"), 150);
  expect_gpu_runs(150);
}

TEST_P(DetectionTest, NonzeroMatchesTheReference) {
  for (int i = 0; i < 200; ++i) check_list(nonzero_op(), {random_mask(mask_sizes(), any_real())});
  // Rows longer than a chunk, and a result that is streamed.
  check_list(nonzero_op(), {random_mask({5, 9001}, DType::kBool)});
  check_list(nonzero_op(),
             {random({1, 3, 1, 7, 5, 5001}, DType::kBool, Layout::kContiguous, 1, 0)});
  EXPECT_EQ(times_run("bits"), 202);
  expect_gpu_runs(202);
}

TEST_P(DetectionTest, MaskedSelectMatchesTheReference) {
  for (int i = 0; i < 300; ++i) {
    const Sizes sizes = mask_sizes();
    const int64_t dim = coin() ? 0 : between(0, std::ssize(sizes) - 1);
    const int64_t end = coin() ? std::ssize(sizes) : between(dim + 1, std::ssize(sizes));
    const View input =
        random(sizes, any_real(), coin() ? Layout::kContiguous : any_layout(), 0, 50);
    check_list(masked_select_op(),
               {input, random_mask({sizes.begin() + dim, sizes.begin() + end}, DType::kBool),
                static_cast<int>(dim)});
  }
  EXPECT_GT(times_run("bits"), 250);
}

}  // namespace cliffless::test
