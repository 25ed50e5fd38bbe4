// Lets a kernel be written once for both kinds of lanes. A Line is one line if lanes run along it,
// and a vector of lines if they run across. Either way its statistics are vectors.
#include "simd/per_target.h"

#if defined(CLIFFLESS_ENGINES_LINES_LINE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_LINES_LINE_INL_H_
#undef CLIFFLESS_ENGINES_LINES_LINE_INL_H_
#else
#define CLIFFLESS_ENGINES_LINES_LINE_INL_H_
#endif

#include <cmath>

#include "engines/lines/lines.h"

CLIFFLESS_BEGIN_TARGET

template <class T, lines::Lanes kLanesRun>
class Line {
 public:
  static constexpr bool kAlong = kLanesRun == lines::Lanes::kAlong;
  // How many of a block's lines it stands for.
  static constexpr int kWidth = kAlong ? 1 : kLanes<T>;

  // One vector of each operand.
  template <class Part>
  struct Place {
    const Line& line;
    int64_t position;
    Part part;

    HWY_INLINE Vec<T> operator[](int operand) const {
      return part.load(line.at(operand, position));
    }
    HWY_INLINE void set(int operand, Vec<T> value) const {
      part.store(value, line.at(operand, position));
    }
    // For a pass that has time to spare: the next blocks mostly follow in memory.
    HWY_INLINE void fetch_ahead(int operand) const {
      if constexpr (kAlong) hwy::Prefetch(line.at(operand, position) + 1536);
    }
    // From an array that has one value for each position of any line.
    HWY_INLINE Vec<T> shared(const T* values) const {
      return kAlong ? part.load(values + position) : splat(values[position]);
    }
    // To an array that has kWidth sums for each position.
    HWY_INLINE void add_to(T* sums, Vec<T> value) const {
      T* const own = sums + position * kWidth;
      part.store(part.load(own) + line.of_real_lines(value), own);
    }
  };

  HWY_INLINE Line(const lines::Block& block, int64_t first)
      : length_(block.piece.count), pitch_(block.pitch[0]), lines_(block.lines - first) {
    CLIFFLESS_UNROLL
    for (int i = 0; i < lines::kMostOperands; ++i) {
      starts_[i] = block.data[i] == nullptr ? nullptr
                   : kAlong                 ? block.row<T>(i, first)
                                            : block.row<T>(i, 0) + first;
    }
  }

  // An operand that has one value for each line.
  HWY_INLINE Vec<T> value(int operand) const {
    return kAlong ? splat(*starts_[operand]) : load(starts_[operand]);
  }
  HWY_INLINE void set_value(int operand, Vec<T> value) const {
    if constexpr (kAlong) {
      *starts_[operand] = hn::GetLane(value);
    } else {
      store(value, starts_[operand]);
    }
  }

  template <class Body>
  HWY_INLINE void each(const Body& body) const {
    int64_t i = 0;
    for (; i + kStep <= length_; i += kStep) body(Place<Whole<T>>{*this, i, {}});
    if constexpr (kAlong) {
      if (i < length_) body(Place<Partial<T>>{*this, i, Partial<T>(length_ - i)});
    }
  }

  template <class Term>
  HWY_INLINE Vec<T> sum(const Term& term) const {
    const Vec<T> total =
        fold(zeros<T>(), term, [](Vec<T> a, Vec<T> b) CLIFFLESS_BODY { return a + b; });
    return kAlong ? hn::SumOfLanes(Tag<T>(), total) : total;
  }

  // A NaN may be passed over.
  template <class Term>
  HWY_INLINE Vec<T> largest(const Term& term) const {
    const Vec<T> peak = fold(splat<T>(-INFINITY), term,
                             [](Vec<T> a, Vec<T> b) CLIFFLESS_BODY { return hn::Max(a, b); });
    return kAlong ? hn::MaxOfLanes(Tag<T>(), peak) : peak;
  }

 private:
  static constexpr int kStep = kAlong ? kLanes<T> : 1;

  HWY_INLINE T* at(int operand, int64_t position) const {
    return starts_[operand] + (kAlong ? position : position * pitch_);
  }

  HWY_INLINE Vec<T> of_real_lines(Vec<T> value) const {
    return kAlong ? value
                  : hn::IfThenElseZero(hn::FirstN(Tag<T>(), HWY_MIN(lines_, kWidth)), value);
  }

  // Runs of 256 terms are merged apart, which bounds the rounding errors of long lines.
  template <class Term, class Merge>
  HWY_INLINE Vec<T> fold(Vec<T> neutral, const Term& term, const Merge& merge) const {
    Vec<T> total = neutral;
    int64_t i = 0;
    while (i + 2 * kStep <= length_) {
      Vec<T> even = neutral, odd = neutral;
      for (const int64_t end = HWY_MIN(length_, i + 256 * kStep); i + 2 * kStep <= end;
           i += 2 * kStep) {
        even = merge(even, term(Place<Whole<T>>{*this, i, {}}));
        odd = merge(odd, term(Place<Whole<T>>{*this, i + kStep, {}}));
      }
      total = merge(total, merge(even, odd));
    }
    for (; i < length_; i += kStep) {
      if constexpr (kAlong) {
        const Partial<T> part(length_ - i);
        total = merge(total, hn::IfThenElse(hn::FirstN(Tag<T>(), part.count()),
                                            term(Place<Partial<T>>{*this, i, part}), neutral));
      } else {
        total = merge(total, term(Place<Whole<T>>{*this, i, {}}));
      }
    }
    return total;
  }

  T* starts_[lines::kMostOperands];
  int64_t length_, pitch_, lines_;
};

CLIFFLESS_END_TARGET

#endif
