// Copies what a mask's bits select: whole vectors are compressed where many elements are kept, and
// otherwise only the listed elements or rows are read.
#include <cstring>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "ops/mask/bits.h"
#include "ops/mask/problem.h"
#include "simd/machine.h"

namespace cliffless::masking {
namespace {

constexpr int64_t kChunk = MaskBits::kChunk;

int64_t quick_offset(const View& view, int64_t index) {
  return view.rank == 1 ? index * view.stride[0] : offset_of(view, index);
}

// Short rows, such as boxes, are moved without a call.
template <class Word>
void copy_row(Word* to, const Word* from, int64_t count) {
  constexpr int64_t kPiece = 16 / sizeof(Word);
  if (count > 8 * kPiece) {
    std::memcpy(to, from, count * sizeof(Word));
  } else if (count >= kPiece) {
    for (int64_t i = 0; i < count - kPiece; i += kPiece) std::memcpy(to + i, from + i, 16);
    std::memcpy(to + count - kPiece, from + count - kPiece, 16);
  } else {
    for (int64_t i = 0; i < kPiece; ++i) {
      if (i < count) to[i] = from[i];
    }
  }
}

template <class Word>
class Selection {
 public:
  Selection(const MaskedDims& dims, const MaskBits& bits, const View& result)
      : dims_(dims), bits_(bits), result_(result), row_(dims.inner.elements()) {}

  // Does one of `parts` shares of a chunk, for some indices of the outer dimensions.
  void run(int64_t chunk, Range outer, int64_t part, int64_t parts) {
    const Range ranks = bits_.ranks(chunk);
    const Range elements = Split{dims_.masked.elements(), kChunk}[chunk];
    const int64_t first = ranks.count * part / parts;
    const int64_t count = ranks.count * (part + 1) / parts - first;
    if (count == 0) return;
    const bool dense = row_ == 1 && parts == 1 && count > kChunk / 16;
    const bool compressed = dense && sizeof(Word) >= 4 && elements.count == kChunk &&
                            (dims_.masked.rank > 1 || dims_.masked.stride[0] == 1);
    if (!compressed) bits_.list(chunk, positions_);
    for (int64_t i = outer.first; i < outer.end(); ++i) {
      const int64_t base = quick_offset(dims_.outer, i);
      Word* to = result_.as<Word>() + (i * bits_.count() + ranks.first + first) * row_;
      const Word* from = dims_.masked.as<Word>() + base;
      if (dims_.masked.rank == 1) {
        from += elements.first * dims_.masked.stride[0];
        compressed ? compress(chunk, from, to)
                   : gather(from, dims_.masked.stride[0], {first, count}, to);
      } else if (dense) {
        copy_flat(source_, result_.dtype, dims_.masked.shifted(base), elements);
        compressed ? compress(chunk, source_, to) : gather(source_, 1, {first, count}, to);
      } else {
        for (int64_t k = first; k < first + count; ++k, to += row_) {
          copy_row(to, from + offset_of(dims_.masked, elements.first + positions_[k]), row_);
        }
      }
    }
  }

 private:
  void compress(int64_t chunk, const Word* from, Word* to) {
    const int64_t count = bits_.ranks(chunk).count;
    bits_.compress(chunk, from, sizeof(Word), kept_);
    copy(View::contiguous(to, result_.dtype, {count}),
         View::contiguous(kept_, result_.dtype, {count}), stores_);
  }

  void gather(const Word* from, int64_t stride, Range listed, Word* to) const {
    const int32_t* positions = positions_ + listed.first;
    const int64_t row = row_;
    if (row == 1) {
      for (int64_t k = 0; k < listed.count; ++k) to[k] = from[positions[k] * stride];
    } else {
      for (int64_t k = 0; k < listed.count; ++k)
        copy_row(to + k * row, from + positions[k] * stride, row);
    }
  }

  const MaskedDims& dims_;
  const MaskBits& bits_;
  const View& result_;
  const int64_t row_;
  const Stores stores_ = outgrows_cache(dims_.masked) ? Stores::kStreaming : Stores::kCached;
  alignas(64) int32_t positions_[MaskBits::kRoom];
  alignas(64) Word source_[kChunk];
  alignas(64) Word kept_[MaskBits::kRoom];
};

double copying_seconds(const MaskedSelectProblem& p, double share) {
  return memory_seconds(bytes_of(p.input) * std::min(1 + share, 16 * share)) +
         real(p.mask.elements()) * 0.1 * kCycle;
}

void run(const MaskedSelectProblem& p) {
  const MaskBits bits(p.mask);
  const View result = allocate_result(p, bits.count());
  const MaskedDims dims(p);
  const int workers = workers_for(copying_seconds(p, real(bits.count()) / real(p.mask.elements())));
  const int64_t wanted = workers == 1 ? 1 : 8 * workers;
  const Split chunks = Split::into(bits.chunks(), wanted);
  const Split outer = Split::into(dims.outer.elements(), ceil_div(wanted, chunks.pieces()));
  const int64_t pieces = chunks.pieces() * outer.pieces();
  const int64_t parts = dims.inner.elements() == 1 ? 1 : ceil_div(wanted, pieces);
  with_word(p.input.dtype, [&]<class Word>(Word) {
    parallel(pieces * parts, workers, [&](Tasks& tasks) {
      Selection<Word> selection(dims, bits, result);
      for (int64_t task = 0; tasks.next(task);) {
        const Range group = chunks.take(task);
        const Range indices = outer.take(task);
        for (int64_t chunk = group.first; chunk < group.end(); ++chunk)
          selection.run(chunk, indices, task, parts);
      }
      finish_streaming();
    });
  });
}

}  // namespace

Algorithm<MaskedSelectProblem> select_bits() {
  return {"bits",
          [](const MaskedSelectProblem& p) {
            return is_contiguous(MaskedDims(p).inner) ? nullptr
                                                      : "the selected rows are not contiguous";
          },
          [](const MaskedSelectProblem& p) {
            return 0.6e-6 + threaded(MaskBits::seconds(p.mask) + copying_seconds(p, 0.25));
          },
          &run};
}

}  // namespace cliffless::masking
