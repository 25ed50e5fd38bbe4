#include <algorithm>

#include "core/element.h"
#include "core/layout.h"
#include "ops/conv/problem.h"
#include "ops/layer/problem.h"

namespace cliffless::layers {

Terms exact(const LayerProblem& p, int /*output*/, int64_t place) {
  const int64_t plane = plane_of(p.output), channels = p.output.size[1];
  const int64_t image = place / plane / channels, channel = place / plane % channels;
  size_t part = 0;
  int64_t own = channel;
  for (; own >= p.weights[part].size[0]; ++part) own -= p.weights[part].size[0];
  Terms terms = convolution::exact(convolution_of(p, part), 0,
                                   (image * p.weights[part].size[0] + own) * plane + place % plane);

  const Epilogue e = p.epilogue.at(image * plane + place % plane, channel);
  if (e.scale.data != nullptr) terms = terms * *e.scale.data;
  if (e.shift.data != nullptr) terms += *e.shift.data;
  if (e.residual.data != nullptr) terms += *e.residual.data;
  terms.sum = std::min<double>(std::max<double>(terms.sum, e.low), e.high);
  // The functions have references of their own.
  for (const auto& [kernel, parameters] : e.functions) {
    auto value = static_cast<float>(terms.sum);
    kernel(&value, {&value}, parameters, 1);
    terms.sum = value;
  }
  if (e.addend.data != nullptr) terms += *e.addend.data;
  return terms;
}

void reference(const LayerProblem& p) {
  for (int64_t place = 0; place < p.output.elements(); ++place)
    write(p.output, offset_of(p.output, place), exact(p, 0, place).sum);
}

}  // namespace cliffless::layers
