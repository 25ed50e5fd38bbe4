#include "ops/mask/bits.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using masking::MaskBits;

// `significant` leaves out the sign of a float, since -0 is zero. Returns the count of set bits.
template <class Word>
int64_t pack(const Word* from, int64_t words, Word significant, uint64_t* to) {
  int64_t count = 0;
  for (int64_t w = 0; w < words; ++w, from += 64) {
    uint64_t zero_bits = 0;
    CLIFFLESS_UNROLL
    for (int i = 0; i < 64; i += kLanes<Word>) {
      uint64_t bits = 0;
      hn::StoreMaskBits(Tag<Word>(), hn::And(load(from + i), splat(significant)) == zeros<Word>(),
                        reinterpret_cast<uint8_t*>(&bits));
      zero_bits |= bits << i;
    }
    to[w] = ~zero_bits;
    count += std::popcount(~zero_bits);
  }
  return count;
}

// In registers, since compressing straight to memory is very slow on Zen 4.
template <class Word>
HWY_INLINE Vec<Word> keep(Vec<Word> values, uint64_t bits) {
  return hn::CompressBits(values, reinterpret_cast<const uint8_t*>(&bits));
}

// Highway 1.0 emulates that with a table which it builds anew for every vector. So it is asked once
// for each mask how the 32-bit parts move.
template <class Word>
class Compressor {
 public:
  Compressor() {
    for (uint64_t bits = 0; bits < std::size(orders_); ++bits) {
      const auto parts = hn::BitCast(Tag<Word>(), hn::Iota(Tag<int32_t>(), 0));
      store(hn::BitCast(Tag<int32_t>(), keep<Word>(parts, bits)), orders_[bits]);
    }
  }

  HWY_INLINE Vec<Word> operator()(Vec<Word> values, uint64_t bits) const {
    if constexpr (!kRemembers) return keep<Word>(values, bits);
    const auto order = hn::SetTableIndices(Tag<int32_t>(), orders_[bits]);
    return hn::BitCast(Tag<Word>(),
                       hn::TableLookupLanes(hn::BitCast(Tag<int32_t>(), values), order));
  }

 private:
  static constexpr bool kRemembers = !CLIFFLESS_NEW_HIGHWAY && kLanes<Word> < 16;
  int32_t orders_[kRemembers ? 1 << kLanes<Word> : 1][kLanes<int32_t>];
};

// values(i) is the vector that starts at element i of the chunk.
template <class Word, class Values>
HWY_INLINE void compress(const uint64_t* words, const Values& values, Word* to) {
  static const Compressor<Word> compressed;
  for (int w = 0; w < MaskBits::kWords; ++w) {
    const uint64_t word = words[w];
    if (word == 0) continue;
    CLIFFLESS_UNROLL
    for (int i = 0; i < 64; i += kLanes<Word>) {
      const uint64_t bits = word >> i & ((uint64_t{1} << kLanes<Word>)-1);
      store(compressed(values(64 * w + i), bits), to);
      to += std::popcount(bits);
    }
  }
}

template <class Word>
void compress_words(const uint64_t* words, const void* from, void* to) {
  compress(
      words, [&](int i) CLIFFLESS_BODY { return load(static_cast<const Word*>(from) + i); },
      static_cast<Word*>(to));
}

}  // namespace

int64_t pack_bits(const void* from, DType dtype, int64_t words, uint64_t* to) {
  int64_t count = 0;
  with_word(dtype, [&]<class Word>(Word) HWY_ATTR {
    const auto all = static_cast<Word>(-1);
    count = pack(static_cast<const Word*>(from), words,
                 static_cast<Word>(is_float(dtype) ? all >> 1 : all), to);
  });
  return count;
}

void list_bits(const uint64_t* words, int64_t count, int32_t* to) {
  if (count > MaskBits::kChunk / 16) {
    const Vec<int32_t> lanes = hn::Iota(Tag<int32_t>(), 0);
    return compress(
        words, [&](int i) CLIFFLESS_BODY { return lanes + splat(i); }, to);
  }
  // Few bits a word: writing two entries whether or not they exist saves most wrong guesses.
  for (int w = 0; w < MaskBits::kWords; ++w) {
    uint64_t word = words[w];
    int32_t* at = to;
    to += std::popcount(word);
    do {
      CLIFFLESS_UNROLL
      for (int i = 0; i < 2; ++i, word &= word - 1) *at++ = 64 * w + std::countr_zero(word);
    } while (word != 0);
  }
}

void compress_values(const uint64_t* words, const void* from, int64_t size, void* to) {
  size == 4 ? compress_words<uint32_t>(words, from, to) : compress_words<uint64_t>(words, from, to);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::masking {

MaskBits::MaskBits(const View& view)
    : chunks_(ceil_div(view.elements(), kChunk)), words_(chunks_ * kWords), starts_(chunks_ + 1) {
  const Split elements{view.elements(), kChunk};
  const Split groups{chunks_, 16};
  const bool in_place = is_contiguous(view);
  const int64_t size = size_of(view.dtype);
  std::fill_n(&words_[(chunks_ - 1) * kWords], kWords, 0);
  parallel_each(groups.pieces(), workers_for(seconds(view)), [&](int64_t group) {
    alignas(64) char stage[kChunk * sizeof(int64_t)];
    for (int64_t chunk = groups[group].first; chunk < groups[group].end(); ++chunk) {
      const Range range = elements[chunk];
      const void* from = stage;
      if (!in_place) {
        copy_flat(stage, view.dtype, view, range);
      } else if (range.count % 64 != 0) {
        std::memcpy(stage, view.shifted(range.first).data, range.count * size);
      } else {
        from = view.as<char>() + range.first * size;
      }
      if (range.count % 64 != 0)
        std::memset(stage + range.count * size, 0, (64 - range.count % 64) * size);
      starts_[chunk + 1] = CLIFFLESS_DISPATCH(pack_bits, from, view.dtype,
                                              ceil_div(range.count, 64), &words_[chunk * kWords]);
    }
  });
  starts_[0] = 0;
  std::partial_sum(starts_.data(), starts_.data() + chunks_ + 1, starts_.data());
}

double MaskBits::seconds(const View& view) {
  return memory_seconds(bytes_of(view)) +
         (is_contiguous(view) ? 0 : copy_seconds(contiguous_like(view, nullptr, view.dtype), view));
}

void MaskBits::list(int64_t chunk, int32_t* positions) const {
  CLIFFLESS_DISPATCH(list_bits, &words_[chunk * kWords], ranks(chunk).count, positions);
}

void MaskBits::compress(int64_t chunk, const void* values, int64_t size, void* to) const {
  CLIFFLESS_DISPATCH(compress_values, &words_[chunk * kWords], values, size, to);
}

}  // namespace cliffless::masking
#endif
