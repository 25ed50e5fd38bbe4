// Turns awkward strides into full vectors: views of one shape are cut into cache-sized tiles, and a
// Stage presents each tile as one dense array, in the dtype that the kernel computes in.
#pragma once

#include "core/layout.h"
#include "core/tiling.h"
#include "core/workspace.h"
#include "engines/move/copy.h"

namespace cliffless {

// The tiles of up to six views of one shape.
class Tiles {
 public:
  static constexpr int kMostViews = 6;
  using Nest = LoopNest<kMostViews>;

  // Elements are ordered as in the memory of the first view. Absent views may follow it. Where
  // another view runs along a different dimension, a tile has up to `across` elements of that one.
  Tiles(std::initializer_list<const View*> views, int64_t most_elements, int64_t across = 16);

  // The loops over such a list of views, innermost first.
  static Nest nest_of(std::initializer_list<const View*> views);

  int64_t count() const { return tiling_.count(); }

  class Tile {
   public:
    // Outermost dimension first. It is absent if the view is.
    View of(int view) const;
    int64_t offset(int view) const { return offsets_[view]; }
    int64_t elements() const { return elements_; }

   private:
    friend class Tiles;
    const Tiles* tiles_;
    Nest::Offsets offsets_{};
    Extents sizes_;
    int64_t elements_ = 1;
  };
  Tile operator[](int64_t index) const;

 private:
  std::array<const View*, kMostViews> views_{};
  Nest nest_;
  Tiling tiling_;
  std::array<int, kMaxRank> loop_of_{};  // each of the tiling's dimensions
  int rank_ = 1;                         // the loops from here on have one index in a tile
};

// One thread's buffer for the tiles of one view.
class Stage {
 public:
  Stage(DType dtype, int64_t most_elements) : dtype_(dtype), most_(most_elements) {}

  // The tile's values in row-major order: its own memory, if that will do. A tile that repeats, as
  // a broadcast view's do, is staged once.
  const void* fetch(const View& tile);

  // Where to compute a tile, and then the call that takes it from there.
  void* target(const View& tile);
  void put(const View& tile, Stores stores = Stores::kCached);

 private:
  View dense_like(const View& tile, DType dtype, Scratch& memory) const;

  DType dtype_;
  int64_t most_;
  Scratch values_, raw_;
  View staged_;
};

// Like copy(), for a tile of one dtype. It is quick too where the innermost 2 to 4 elements of `to`
// come from places apart, and its next dimension is not the source's fastest.
void copy_tile(const View& to, const View& from, Scratch& scratch);

// Copies between any two views of one shape and of any dtypes, a tile at a time.
void convert(const View& to, const View& from, int workers);

// One core's time to stage all of `view`, in the order of `lead`.
double staging_seconds(const View& lead, const View& view, DType dtype);

}  // namespace cliffless
