#include <cmath>
#include <utility>

#include "core/element.h"
#include "core/exact.h"
#include "core/layout.h"
#include "ops/random/problem.h"

namespace cliffless::drawing {
namespace {

class PlainDraw {
 public:
  PlainDraw(const RandomProblem& problem, RandomState& state) : p_(problem), state_(state) {}

  void element(int64_t i) {
    using enum RandomProblem::Function;
    if (p_.function == kInteger) {
      write_exact(p_.output, i, static_cast<int64_t>(bits() % p_.range + p_.lowest));
    } else if (p_.function == kUniform) {
      const double from = rounded(p_.first), to = rounded(p_.second);
      write(p_.output, i, to);
      const double end = read(p_.output, i);
      write(p_.output, i, std::fma(unit(), rounded(to - from), from));
      if (read(p_.output, i) == end) write(p_.output, i, from);
    } else if (p_.function == kExponential) {
      write(p_.output, i, -1 / p_.first * std::log1p(-unit()));
    } else if (p_.function == kBernoulli) {
      const double chance =
          p_.chances.present() ? read(p_.chances, offset_of(p_.chances, i)) : p_.first;
      if (!(chance >= 0 && chance <= 1)) throw_bad_chance();
      write(p_.output, i, unit() < chance ? 1 : 0);
    } else if (const std::optional<double> spare = std::exchange(state_.spare, std::nullopt)) {
      write_normal(i, *spare);
    } else {
      const double angle = unit();
      const auto [cosine, sine] = normal_pair(angle, unit());
      write_normal(i, cosine);
      state_.spare = sine;
    }
  }

  void block(int64_t first) {
    double units[kBlock];
    for (double& each : units) each = unit();
    for (int i = 0; i < kBlock / 2; ++i) {
      const auto [cosine, sine] = normal_pair(units[i + kBlock / 2], units[i]);
      write_normal(first + i, cosine);
      write_normal(first + i + kBlock / 2, sine);
    }
  }

 private:
  uint64_t bits() {
    const uint64_t first = state_.twister.next();
    return p_.words() == 1 ? first : first << 32 | state_.twister.next();
  }
  double unit() {
    const int digits = p_.words() == 1 ? 24 : 53;
    return std::ldexp(static_cast<double>(bits() % (uint64_t{1} << digits)), -digits);
  }
  double rounded(double value) const { return p_.words() == 1 ? static_cast<float>(value) : value; }
  void write_normal(int64_t i, double standard) const {
    write(p_.output, i, std::fma(standard, p_.second, p_.first));
  }

  const RandomProblem& p_;
  RandomState& state_;
};

}  // namespace

void reference(const RandomProblem& p) {
  p.source->advance([&](RandomState& state) {
    PlainDraw draw(p, state);
    const int64_t count = p.output.elements();
    if (!p.has_blocks()) {
      for (int64_t i = 0; i < count; ++i) draw.element(i);
      return;
    }
    for (int64_t i = 0; i + kBlock <= count; i += kBlock) draw.block(i);
    if (count % kBlock == 0) return;
    for (int64_t i = words_before_last_block(p); i > 0; --i) state.twister.next();
    draw.block(count - kBlock);
  });
}

}  // namespace cliffless::drawing
