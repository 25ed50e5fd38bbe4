#include "engines/move/copy.h"

#include <cmath>
#include <cstring>

#include "core/element.h"
#include "core/layout.h"
#include "support.h"

namespace cliffless::test {

using CopyTest = KernelTest;
ON_EVERY_TARGET(CopyTest);

TEST_P(CopyTest, MovesEveryElementBetweenAnyLayouts) {
  for (int i = 0; i < 1500; ++i) {
    Sizes sizes(between(1, 4));
    for (int64_t& size : sizes) size = between(1, 4);
    for (int k = 0; k < 2; ++k)
      sizes[between(0, static_cast<int64_t>(sizes.size()) - 1)] = near_edge(k == 0 ? 40 : 150);
    const auto stored = static_cast<DType>(one_of({0, 0, 1, 2, 3, 5, 5, 7, 9}));
    const bool converts = is_float(stored) || stored == DType::kUInt8;
    const DType computed = converts && coin() ? compute_dtype(stored) : stored;
    const View from = random(sizes, stored, any_layout(), 0, 70);
    const View middle = blank(sizes, computed, any_writable_layout());
    const View back = blank(sizes, stored, any_writable_layout());
    copy(middle, from, coin() ? Stores::kStreaming : Stores::kCached);
    finish_streaming();
    parallel_copy(back, middle);
    ASSERT_TRUE(close(middle, from, 0)) << i;
    ASSERT_TRUE(close(back, from, 0)) << i;
    const int64_t first = between(0, from.elements() - 1);
    const View flat =
        blank({between(1, std::min<int64_t>(from.elements() - first, 500))}, computed);
    copy_flat(flat.data, computed, from, {first, flat.size[0]});
    for (int64_t k = 0; k < flat.size[0]; ++k)
      ASSERT_EQ(element(flat, k), element(from, first + k)) << i;
    release();
  }
}

TEST_P(CopyTest, ConvertsEverySixteenBitValueAndRoundsToEven) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const View halves = blank({1 << 16}, dtype);
    for (int bits = 0; bits < 1 << 16; ++bits) halves.as<uint16_t>()[bits] = bits;
    const View floats = blank({1 << 16}, DType::kFloat32);
    copy(floats, halves);
    EXPECT_TRUE(close(floats, halves, 0));
    EXPECT_EQ(element(floats, dtype == DType::kFloat16 ? 0x3C00 : 0x3F80), 1);

    // Halfway between each finite positive value and the next.
    const int finite = dtype == DType::kFloat16 ? 0x7BFF : 0x7F7F;
    for (int bits = 0; bits < finite; ++bits) {
      write(floats, bits, (read(halves, bits) + read(halves, bits + 1)) / 2);
    }
    write(floats, finite, 3.4e38);
    copy(halves, floats);
    for (int bits = 0; bits < finite; ++bits) {
      ASSERT_EQ(halves.as<uint16_t>()[bits], bits + bits % 2);
      ASSERT_EQ(float_to_half(floats.as<float>()[bits], dtype), bits + bits % 2);
    }
    EXPECT_EQ(read(halves, finite), INFINITY);
  }
}

TEST(Layout, IsClassified) {
  const View x = View::contiguous(nullptr, DType::kFloat32, {4, 3, 5, 6});
  View expanded = x;
  expanded.stride[0] = 0;
  EXPECT_STREQ(layout_class(x), "contiguous");
  EXPECT_STREQ(layout_class(permuted(x, {0, 3, 1, 2})), "channels_last");
  EXPECT_STREQ(layout_class(x.sliced(3, 0, 4)), "sliced");
  EXPECT_STREQ(layout_class(permuted(x, {0, 1, 3, 2})), "strided");
  EXPECT_STREQ(layout_class(expanded), "expanded");
}

TEST(Layout, MergesWhatAllViewsAllow) {
  const View x = View::contiguous(nullptr, DType::kFloat32, {4, 1, 5, 6});
  const View turned = permuted(x, {3, 1, 0, 2});
  EXPECT_EQ(LoopNest<1>({&turned}).depth, 1);
  const View cropped = View::contiguous(nullptr, DType::kFloat32, {4, 1, 5, 9}).sliced(3, 0, 6);
  const LoopNest<2> nest({&x, &cropped});
  EXPECT_EQ(nest.depth, 2);
  EXPECT_EQ(nest.loops[1].size, 20);
  EXPECT_EQ(nest.offsets(1, 7), (std::array<int64_t, 2>{42, 63}));
}

TEST_P(CopyTest, TransposesSmallMapsToAndFromPaddedOnes) {
  for (int i = 0; i < 100; ++i) {
    const Sizes sizes{between(1, 2), between(15, 40), between(2, 15), between(2, 15)};
    const DType dtype = any_float();
    const View planar = random(sizes, dtype);
    const View padded =
        blank({sizes[0], sizes[1], sizes[2], sizes[3] + 2}, dtype, Layout::kChannelsLast)
            .sliced(3, 1, sizes[3]);
    const View back = blank(sizes, dtype);
    copy(padded, planar);
    copy(back, padded);
    EXPECT_TRUE(close(padded, planar, 0));
    EXPECT_TRUE(close(back, planar, 0));
    release();
  }
}

}  // namespace cliffless::test
