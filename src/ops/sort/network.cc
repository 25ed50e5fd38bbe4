// Sorts 16 short lines at a time, one in each lane. Whatever the dtype, a lane holds 32 bits: a
// shortened key above an index. The few lines in which that makes different keys equal are then
// put right one by one.
#include "engines/order/network.h"

#include "core/element.h"
#include "engines/order/keys.h"
#include "ops/sort/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using lines::kPack;

HWY_NOINLINE void exchange_all(uint32_t* words, std::span<const order::Exchange> network) {
  for (const auto [low, high] : network) {
    CLIFFLESS_UNROLL
    for (int lane = 0; lane < kPack; lane += kLanes<uint32_t>) {
      uint32_t *const first = words + low * kPack + lane, *const second =
                                                              words + high * kPack + lane;
      const Vec<uint32_t> a = load(first), b = load(second);
      store(hn::Min(a, b), first);
      store(hn::Max(a, b), second);
    }
  }
}

// One thread's work on packs of lines.
template <class T>
class PackSorter {
 public:
  PackSorter(const SortProblem& problem, std::span<const order::Exchange> network)
      : p_(problem),
        network_(network),
        length_(p_.length()),
        bits_(order::index_bits(length_)),
        mask_((1U << bits_) - 1),
        keys_(length_ * kPack),
        words_(length_ * kPack),
        line_(length_) {}

  void sort(const lines::Block& block, int64_t first_line) {
    const T* const input = block.row<T>(0, 0) + first_line;
    const int64_t pitch = block.pitch[0];
    const order::Spread spread = make_keys(input, pitch);
    const order::Shortening shortening(spread, 32 - std::max(bits_, 1));
    make_words(static_cast<Key>(spread.least), shortening.shift);
    exchange_all(words_.data(), network_);

    const int64_t lanes = std::min(kPack, block.lines - first_line);
    if (!shortening.is_exact) settle(lanes);
    if (p_.function == SortProblem::kMedian && std::is_floating_point_v<T> && spread.most == kNan)
      take_nans(lanes);
    for (int64_t i = 0; i < p_.ranks().count; ++i) {
      const uint32_t* const words = &words_[(p_.first_rank + i) * kPack];
      T* HWY_RESTRICT const values = block.row<T>(1, i) + first_line;
      int32_t* HWY_RESTRICT const indices = block.row<int32_t>(2, i) + first_line;
      const uint32_t mask = mask_;
      CLIFFLESS_SIMD_LOOP
      for (int lane = 0; lane < kPack; ++lane)
        indices[lane] = static_cast<int32_t>(words[lane] & mask);
      CLIFFLESS_UNROLL
      for (int lane = 0; lane < kPack; ++lane) values[lane] = input[indices[lane] * pitch + lane];
    }
  }

 private:
  using Key = order::KeyOf<T>;
  static constexpr auto kNan = std::bit_cast<Key>(std::numeric_limits<T>::quiet_NaN());

  HWY_INLINE Vec<Key> key_of(Vec<T> x) const {
    const Vec<Key> bits = hn::BitCast(Tag<Key>(), x);
    if constexpr (std::is_integral_v<T>) {
      return bits;
    } else {
      const Vec<Key> sign = hn::BroadcastSignBit(bits);
      return hn::IfThenElse(hn::RebindMask(Tag<Key>(), hn::IsNaN(x)), splat(kNan),
                            hn::Xor(hn::BitCast(Tag<Key>(), hn::Abs(x)), sign) - sign);
    }
  }

  order::Spread make_keys(const T* input, int64_t pitch) {
    const Vec<Key> flip = splat<Key>(p_.descending ? -1 : 0);
    Vec<Key> least = hn::Xor(key_of(splat(*input)), flip), most = least, varying = zeros<Key>();
    const Vec<Key> first = least;
    for (Key *keys = keys_.data(), *const end = keys + length_ * kPack; keys < end;
         keys += kPack, input += pitch) {
      CLIFFLESS_UNROLL
      for (int lane = 0; lane < kPack; lane += kLanes<T>) {
        const Vec<Key> key = hn::Xor(key_of(load(input + lane)), flip);
        least = hn::Min(least, key), most = hn::Max(most, key);
        varying = hn::Or(varying, hn::Xor(key, first));
        store(key, keys + lane);
      }
    }
    Key lanes[kLanes<Key>], bits = 0;
    store(varying, lanes);
    for (const Key lane : lanes) bits |= lane;
    return {hn::GetLane(hn::MinOfLanes(Tag<Key>(), least)),
            hn::GetLane(hn::MaxOfLanes(Tag<Key>(), most)), static_cast<uint64_t>(bits)};
  }

  void make_words(Key least, int shift) {
    using Bits = std::make_unsigned_t<Key>;
    const Key* const keys = keys_.data();
    uint32_t* const words = words_.data();
    const auto count = static_cast<uint32_t>(length_ * kPack);
    const int bits = bits_;
    CLIFFLESS_SIMD_LOOP
    for (int32_t i = 0; i < static_cast<int32_t>(count); ++i) {
      words[i] =
          static_cast<uint32_t>((static_cast<Bits>(keys[i]) - static_cast<Bits>(least)) >> shift)
              << bits |
          static_cast<uint32_t>(i) / uint32_t{kPack};
    }
  }

  void settle(int64_t lanes) {
    const Range ranks = sorting::guarded_ranks(p_);
    uint32_t nearest[kPack];
    for (int lane = 0; lane < kPack; lane += kLanes<uint32_t>) {
      Vec<uint32_t> gap = splat(UINT32_MAX);
      for (int64_t i = ranks.first + 1; i < ranks.end(); ++i)
        gap = hn::Min(
            gap, hn::Xor(load(&words_[i * kPack + lane]), load(&words_[(i - 1) * kPack + lane])));
      store(gap, nearest + lane);
    }
    for (int64_t lane = 0; lane < lanes; ++lane) {
      if (nearest[lane] <= mask_) settle_line(lane);
    }
  }

  // The network has left in any order the words outside the ranks, and they may tie with those in.
  void settle_line(int64_t lane) {
    const auto word = [&](int64_t i) -> uint32_t& { return words_[i * kPack + lane]; };
    const Range ranks = p_.ranks();
    const uint32_t low = word(ranks.first) & ~mask_, high = word(ranks.end() - 1) | mask_;
    int64_t below = 0, count = 0;
    for (int64_t i = 0; i < length_; ++i) {
      below += word(i) < low ? 1 : 0;
      line_[count] = word(i);
      count += word(i) - low <= high - low ? 1 : 0;
    }
    if (count > ranks.count) std::sort(line_.data(), line_.data() + count);
    order::settle_runs(line_.data(), count, bits_, [&](uint32_t a, uint32_t b) {
      return keys_[a * kPack + lane] < keys_[b * kPack + lane];
    });
    for (int64_t i = ranks.first; i < ranks.end(); ++i) word(i) = line_[i - below];
  }

  void take_nans(int64_t lanes) {
    for (int64_t i = length_ - 1; i >= 0; --i) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        if (keys_[i * kPack + lane] == kNan)
          words_[p_.first_rank * kPack + lane] = static_cast<uint32_t>(i);
      }
    }
  }

  const SortProblem& p_;
  std::span<const order::Exchange> network_;
  int64_t length_;
  int bits_;
  uint32_t mask_;
  Workspace<Key> keys_;
  Workspace<uint32_t> words_, line_;
};

}  // namespace

void sort_packs(const SortProblem& p, std::span<const order::Exchange> network,
                lines::Blocks& blocks) {
  with_widened(p.input.dtype, [&]<class T>(T) HWY_ATTR {
    PackSorter<T> sorter(p, network);
    while (const lines::Block* block = blocks.next()) {
      for (int64_t line = 0; line < block->lines; line += kPack) sorter.sort(*block, line);
    }
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::sorting {
namespace {

lines::Job network_job(const SortProblem& p) {
  const double cycles = order::exchanges_for(p.length(), guarded_ranks(p)) * 2.2 /
                            real(machine().lanes(DType::kFloat32)) +
                        0.6 * real(p.length()) + 1.5 * real(p.ranks().count);
  return job_of(p, widened_dtype(p.input.dtype), DType::kInt32, lines::Lanes::kAcross, cycles);
}

}  // namespace

Algorithm<SortProblem> network() {
  return {"network",
          [](const SortProblem& p) -> Refusal {
            return p.length() > order::kLongestNetwork ? "the lines are too long" : nullptr;
          },
          [](const SortProblem& p) {
            return 2e-6 + 10 * kCycle * order::exchanges_for(p.length(), guarded_ranks(p)) +
                   threaded(lines::seconds(network_job(p)));
          },
          [](const SortProblem& p) {
            const std::vector<order::Exchange> network =
                order::network_for(p.length(), guarded_ranks(p));
            const lines::Job job = network_job(p);
            lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
              CLIFFLESS_DISPATCH(sort_packs, p, network, blocks);
            });
            reorder_ties(p);
          }};
}

}  // namespace cliffless::sorting
#endif
