#include "support.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <numeric>
#include <thread>

#include "cliffless/threads.h"
#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"
#include "core/platform.h"
#include "gpu/opencl.h"
#include "gpu_support.h"

namespace cliffless::test {
namespace {

constexpr double kMarker = -31744;  // exact in every floating-point dtype

double gap_value(DType dtype) { return is_float(dtype) ? kNaN : 77; }

// An odd count, so that work rarely divides evenly.
class ThreeThreads final : public ThreadHost {
  int count() const override { return 3; }
  void run(int workers, void (*body)(void*, int), void* context) const override {
    std::vector<std::thread> threads;
    for (int i = 1; i < workers; ++i) threads.emplace_back(body, context, i);
    body(context, 0);
    for (std::thread& thread : threads) thread.join();
  }
};

uint64_t seed() {
  const std::string text = platform::environment("CLIFFLESS_TEST_SEED");
  return text.empty() ? 1 : std::stoull(text);
}

}  // namespace

void KernelTest::SetUp() {
  static const ThreeThreads threads;
  set_thread_host(&threads);
  use_simd_target(GetParam());
  ASSERT_EQ(machine().simd, GetParam());
  random_.seed(seed());
}

void KernelTest::TearDown() {
  release();
  set_thread_host(nullptr);
  if (times_run("opencl") > 0) expect_nvrtc_compiles_what_ran();
  if (HasFailure()) std::cerr << "CLIFFLESS_TEST_SEED=" << seed() << "\n";
}

bool KernelTest::uses_gpu() const { return gpu_interval() > 0 && GetParam() == simd_targets()[0]; }

// Shared memory and a discrete GPU's transfers take turns.
bool KernelTest::gpu_has_turn() {
  gpu::opencl::set_sharing(times_run("opencl") % 2 == 0);
  return offered_to_gpu_++ % gpu_interval() == 0;
}

void KernelTest::expect_gpu_runs(int64_t least) const {
  EXPECT_GE(times_run("opencl"), uses_gpu() ? ceil_div(least, gpu_interval()) : 0);
}

int64_t KernelTest::near_edge(int64_t most) {
  const int64_t size =
      coin() ? between(1, most) : one_of({2, 4, 8, 16}) * between(1, 4) + between(-1, 1);
  return std::min(size, most);
}

View KernelTest::blank(const Sizes& sizes, DType dtype, Layout layout) {
  View view{nullptr, dtype, static_cast<int>(sizes.size())};
  std::copy(sizes.begin(), sizes.end(), view.size.begin());
  std::vector<int> order(sizes.size());  // innermost first
  std::iota(order.rbegin(), order.rend(), 0);
  if (layout == Layout::kChannelsLast && view.rank > 2)
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  if (layout == Layout::kPermuted) std::shuffle(order.begin(), order.end(), random_);
  int64_t stride = layout == Layout::kSliced ? one_of({1, 1, 1, 2, 3}) : 1;
  int64_t span = 1;
  for (const int dim : order) {
    const bool expanded = layout == Layout::kExpanded && between(0, 2) == 0;
    view.stride[dim] = expanded              ? 0
                       : view.size[dim] == 1 ? one_of<int64_t>({stride, 0, 1, 977})
                                             : stride;
    span += (view.size[dim] - 1) * view.stride[dim];
    if (!expanded) stride *= view.size[dim] + (layout == Layout::kSliced ? between(0, 2) : 0);
  }

  const auto page = static_cast<int64_t>(platform::page_size());
  const int64_t bytes = span * size_of(dtype);
  const int64_t usable = round_up(bytes, page);
  const int64_t mapped = usable + 2 * page;
  auto* pages =
      static_cast<char*>(mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, usable, PROT_READ | PROT_WRITE);
  view.data = pages + page + (coin() ? 0 : usable - bytes);
  const View all = View::contiguous(view.data, dtype, {span});
  for (int64_t i = 0; i < span; ++i) write(all, i, gap_value(dtype));
  mark(view);
  storages_.push_back({{pages, [mapped](void* p) { munmap(p, mapped); }}, all, view});
  return view;
}

View KernelTest::random(const Sizes& sizes, DType dtype, Layout layout, double mean,
                        double deviation) {
  const View view = blank(sizes, dtype, layout);
  std::uniform_real_distribution<double> uniform(-std::sqrt(3.0), std::sqrt(3.0));
  for (int64_t i = 0; i < view.elements(); ++i)
    set_element(view, i, mean + deviation * uniform(random_));
  return view;
}

Allocate KernelTest::allocate_into(View& result) {
  return [this, &result](const View& layout) {
    result = layout;
    return result.data = blank({std::max<int64_t>(layout.elements(), 1)}, layout.dtype).data;
  };
}

View KernelTest::exact_copy(const View& view) {
  if (!view.present()) return {};
  const View copy = blank(sizes_of(view), DType::kFloat64);
  for (int64_t i = 0; i < view.elements(); ++i) write(copy, i, element(view, i));
  return copy;
}

void KernelTest::release() {
  for (const auto& [pages, all, view] : storages_) {
    if (all.elements() == view.elements()) continue;
    for (int64_t i = 0; i < view.elements(); ++i) set_element(view, i, gap_value(view.dtype));
    int64_t written = 0;
    for (int64_t i = 0; i < all.elements(); ++i) {
      const double value = read(all, i);
      written += std::isnan(value) || value == gap_value(all.dtype) ? 0 : 1;
    }
    EXPECT_EQ(written, 0) << "elements between those of a view were overwritten";
  }
  storages_.clear();
}

Sizes sizes_of(const View& view) { return {view.size.begin(), view.size.begin() + view.rank}; }

double element(const View& view, int64_t index) { return read(view, offset_of(view, index)); }

void set_element(const View& view, int64_t index, double value) {
  write(view, offset_of(view, index), value);
}

void mark(const View& view) {
  for (int64_t i = 0; i < view.elements(); ++i)
    set_element(view, i, is_float(view.dtype) ? kMarker : 99);
}

double tolerance(DType dtype) {
  constexpr double kTolerances[] = {2e-5, 1e-12, 1e-3, 8e-3};
  return is_float(dtype) ? kTolerances[static_cast<int>(dtype)] : 0;
}

testing::AssertionResult close(const View& actual, const View& expected, double allowed,
                               double least_rms) {
  if (!same_shape(actual, expected)) return testing::AssertionFailure() << "the shapes differ";
  if (!actual.present()) return testing::AssertionSuccess();
  std::vector<double> sizes;
  for (int64_t i = 0; i < expected.elements(); ++i) {
    const double size = std::abs(element(expected, i));
    if (std::isfinite(size) && size > 0) sizes.push_back(size);
  }
  std::ranges::sort(sizes);
  const double huge = 1000 * std::max(sizes.empty() ? 0 : sizes[sizes.size() / 2], 1.0);
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < actual.elements(); ++i) {
    const double a = element(actual, i);
    const double e = element(expected, i);
    if (std::isfinite(e) && std::abs(e) > huge) {
      if (!(std::abs(a - e) <= 4 * allowed * std::abs(e)))
        return testing::AssertionFailure() << "element " << i << " is " << a << ", expected " << e;
    } else if (std::isfinite(a) && std::isfinite(e)) {
      error += (a - e) * (a - e);
      norm += e * e;
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      return testing::AssertionFailure() << "element " << i << " is " << a << ", expected " << e;
    }
  }
  norm = std::max(norm, least_rms * least_rms * static_cast<double>(actual.elements()));
  if (std::sqrt(error) <= allowed * std::sqrt(norm)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative error is " << std::sqrt(error / norm);
}

}  // namespace cliffless::test
