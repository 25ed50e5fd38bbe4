#include "select/compare.h"

#include <cmath>

#include "core/element.h"
#include "core/layout.h"

namespace cliffless {
namespace {

constexpr int64_t kSamples = 1024;

}  // namespace

double agreement_tolerance(DType dtype) {
  if (!is_float(dtype)) return 0;
  return dtype == DType::kFloat64 ? 1e-9 : dtype == DType::kFloat32 ? 1e-3 : 3e-2;
}

bool same_form(const View& a, const View& b) {
  if (!same_shape(a, b) || a.dtype != b.dtype) return false;
  for (int dim = 0; dim < a.rank && a.elements() > 0; ++dim) {
    if (a.size[dim] > 1 && a.stride[dim] != b.stride[dim]) return false;
  }
  return true;
}

double relative_difference(const View& a, const View& b, int64_t samples) {
  if (!same_form(a, b)) return INFINITY;
  const int64_t count = a.present() ? a.elements() : 0;
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < std::min(count, samples); ++i) {
    // Steps of the golden ratio never fall in with a row length.
    const double position = std::fmod(static_cast<double>(i) * 0.6180339887498949, 1.0);
    const int64_t index =
        count <= samples ? i : static_cast<int64_t>(position * static_cast<double>(count));
    const int64_t offset = offset_of(a, index);
    const double x = read(a, offset);
    const double y = read(b, offset);
    if (!std::isfinite(x) || !std::isfinite(y)) continue;
    error += (x - y) * (x - y);
    norm += x * x;
  }
  return error == 0 ? 0 : std::sqrt(error) / std::sqrt(norm);
}

bool results_agree(const View& a, const View& b) {
  return relative_difference(a, b, kSamples) <= agreement_tolerance(a.dtype);
}

}  // namespace cliffless
