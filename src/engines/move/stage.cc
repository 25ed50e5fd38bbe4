#include "engines/move/stage.h"

#include "core/parallel.h"
#include "engines/move/cast.h"
#include "simd/machine.h"

namespace cliffless {

Tiles::Nest Tiles::nest_of(std::initializer_list<const View*> views) {
  std::array<const View*, kMostViews> all;
  all.fill(*views.begin());
  std::ranges::transform(views, all.begin(),
                         [&](const View* view) { return view->present() ? view : all[0]; });
  return Nest(all);
}

Tiles::Tiles(std::initializer_list<const View*> views, int64_t most_elements, int64_t across)
    : nest_(nest_of(views)), tiling_{std::max(nest_.depth, 1)} {
  std::ranges::copy(views, views_.begin());
  const auto& loops = nest_.loops;
  // Successive tiles follow this loop, so that its cache lines are used whole.
  int crossing = 0;
  for (int view = 1; view < kMostViews && crossing == 0; ++view) {
    const int inner = loops[0].stride[view] == 0 && loops[0].size <= 4 ? 1 : 0;
    if (std::abs(loops[inner].stride[view]) <= 1) continue;
    for (int i = 1; i < nest_.depth; ++i) crossing = loops[i].stride[view] == 1 ? i : crossing;
  }
  const int64_t reserved = crossing > 0 ? std::min(loops[crossing].size, across) : 1;
  int64_t room = most_elements / reserved;
  for (int i = 0; i < tiling_.rank; ++i) {
    if (i == crossing) room *= reserved;
    const int64_t step = room >= loops[i].size ? loops[i].size : room >= 16 ? room / 16 * 16 : room;
    const int dim = tiling_.rank - 1 - (i == crossing ? 0 : i < crossing ? i + 1 : i);
    loop_of_[dim] = i;
    tiling_.whole[dim] = loops[i].size;
    tiling_.tile[dim] = step;
    room = step < loops[i].size ? 1 : room / step;
    if (step > 1) rank_ = i + 1;
  }
}

Tiles::Tile Tiles::operator[](int64_t index) const {
  Tile tile;
  tile.tiles_ = this;
  const Box box = tiling_[index];
  for (int dim = 0; dim < tiling_.rank; ++dim) {
    const auto& loop = nest_.loops[loop_of_[dim]];
    tile.sizes_[loop_of_[dim]] = box[dim].count;
    tile.elements_ *= box[dim].count;
    for (int v = 0; v < kMostViews; ++v) tile.offsets_[v] += box[dim].first * loop.stride[v];
  }
  return tile;
}

View Tiles::Tile::of(int view) const {
  const View& whole = *tiles_->views_[view];
  if (!whole.present()) return {};
  View part{whole.as<char>() + offsets_[view] * size_of(whole.dtype), whole.dtype, tiles_->rank_};
  for (int dim = 0, i = part.rank - 1; i >= 0; ++dim, --i) {
    part.size[dim] = sizes_[i];
    part.stride[dim] = tiles_->nest_.loops[i].stride[view];
  }
  return part;
}

View Stage::dense_like(const View& tile, DType dtype, Scratch& memory) const {
  return contiguous_like(tile, memory.reserve(most_ * size_of(dtype)), dtype);
}

const void* Stage::fetch(const View& tile) {
  if (!tile.present()) return nullptr;
  const bool dense = is_contiguous(tile);
  if (dense && tile.dtype == dtype_) return tile.data;
  const View values = dense_like(tile, dtype_, values_);
  if (tile.data == staged_.data && tile.size == staged_.size) return values.data;
  staged_ = tile;
  if (tile.dtype == dtype_) {
    copy(values, tile);
  } else if (dense) {
    cast(values, tile);
  } else {
    const View raw = dense_like(tile, tile.dtype, raw_);
    copy(raw, tile);
    cast(values, raw);
  }
  return values.data;
}

void* Stage::target(const View& tile) {
  if (!tile.present()) return nullptr;
  return is_contiguous(tile) && tile.dtype == dtype_ ? tile.data
                                                     : dense_like(tile, dtype_, values_).data;
}

void Stage::put(const View& tile, Stores stores) {
  if (!tile.present() || (is_contiguous(tile) && tile.dtype == dtype_)) return;
  const View values = dense_like(tile, dtype_, values_);
  if (tile.dtype == dtype_) return copy(tile, values, stores);
  if (is_contiguous(tile)) return cast(tile, values);
  const View raw = dense_like(tile, tile.dtype, raw_);
  cast(raw, values);
  copy(tile, raw, stores);
}

void copy_tile(const View& to, const View& from, Scratch& scratch) {
  const LoopNest<2> nest({&to, &from});
  int woven = 0;
  int64_t group = 1;
  for (; woven < nest.depth && group * nest.loops[woven].size <= 4 &&
         nest.loops[woven].stride[0] == group;
       ++woven)
    group *= nest.loops[woven].size;
  const auto& next = nest.loops[woven];
  if (woven == 0 || nest.loops[0].stride[1] == 1 || next.size < 8 || next.stride[0] != group ||
      (woven == 1 && next.stride[1] == 1))
    return copy(to, from);
  // The source is first laid out as planes, which are then woven.
  View target{to.data, to.dtype, nest.depth}, source{from.data, from.dtype, nest.depth};
  View planes{scratch.reserve(to.elements() * size_of(to.dtype)), to.dtype, nest.depth};
  const bool repeats = woven == 1 && nest.loops[0].stride[1] == 0;
  for (int64_t k = 0, stride = 1; k < nest.depth; ++k) {
    const auto i = (k + woven) % nest.depth;
    target.size[i] = source.size[i] = planes.size[i] = nest.loops[i].size;
    target.stride[i] = nest.loops[i].stride[0];
    source.stride[i] = nest.loops[i].stride[1];
    planes.stride[i] = repeats && i == 0 ? 0 : stride;
    stride *= planes.size[i];
  }
  const int64_t distinct = repeats ? 1 : planes.size[0];
  copy(planes.sliced(0, 0, distinct), source.sliced(0, 0, distinct));
  copy(target, planes);
}

void convert(const View& to, const View& from, int workers) {
  // A plain copy needs no stage, so its tiles may outgrow L1.
  const bool plain = from.dtype == to.dtype;
  const int64_t most =
      (plain ? 64 << 10 : 16 << 10) / std::max(size_of(to.dtype), size_of(from.dtype));
  const Tiles tiles({&to, &from}, most, plain ? 32 : 16);
  parallel(tiles.count(), workers, [&](Tasks& tasks) {
    Stage source(from.dtype, most), target(to.dtype, most);
    Scratch planes;
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      const View output = tile.of(0), input = tile.of(1);
      if (plain) {
        copy_tile(output, input, planes);
        continue;
      }
      cast(View::contiguous(target.target(output), to.dtype, {tile.elements()}),
           View::contiguous(const_cast<void*>(source.fetch(input)), from.dtype, {tile.elements()}));
      target.put(output);
    }
  });
}

double staging_seconds(const View& lead, const View& view, DType dtype) {
  if (!view.present()) return 0;
  const LoopNest<2> nest({&lead, &view});
  double distinct = 1;
  for (const auto& loop : nest.loops) distinct *= loop.stride[1] != 0 ? real(loop.size) : 1;
  const double count = real(view.elements()), bytes = distinct * real(size_of(view.dtype));
  if (distinct < 16) return 0;
  const double casting = view.dtype == dtype ? 0 : 0.2 * count * kCycle;
  const bool in_place = nest.loops[0].stride[1] == 1 && nest.loops[0].size >= 256;
  return memory_seconds(bytes) + casting + (in_place ? 0 : copy_seconds(lead, view));
}

}  // namespace cliffless
