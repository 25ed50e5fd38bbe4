#include "engines/lines/lines.h"

#include <cstring>

#include "core/element.h"
#include "engines/move/cast.h"
#include "simd/machine.h"

namespace cliffless::lines {
namespace {

std::array<View, kMostOperands> starts_of(const Job& job) {
  std::array<View, kMostOperands> starts;
  for (int i = 0; i < kMostOperands; ++i) {
    View& view = starts[i] = job.operands[i].view;
    if (!view.present()) continue;
    view.rank = std::max(job.outer, 1);
    if (job.outer == 0) view.size[0] = 1;
  }
  return starts;
}

// Whether the elements of a line lie closer together than the lines do.
bool runs_along(const Job& job, const View& view) { return fastest_dim(view) >= job.outer; }

int64_t bytes_of_line(const Job& job) {
  int64_t bytes = 0;
  for (int i = 0; i < kMostOperands; ++i) {
    if (job.operands[i].view.present()) bytes += job.length(i) * size_of(job.operands[i].dtype);
  }
  return bytes;
}

// A block fills L1. Where lines lie side by side in memory it may fill much of L2, since short runs
// of memory are slow to fetch.
int64_t lines_of_block(const Job& job, int workers) {
  const bool side_by_side = std::ranges::any_of(job.operands, [&](const Operand& one) {
    return one.view.elements() > job.lines() && !runs_along(job, one.view);
  });
  const int64_t bytes = bytes_of_line(job), fair = ceil_div(job.lines(), workers);
  int64_t lines = (side_by_side ? machine().l2_bytes / 3 : machine().l1_bytes) / bytes;
  if (job.takes_pieces && side_by_side) lines = job.most_lines;
  lines = std::min({std::max(lines, job.fewest_lines), job.most_lines, fair});
  if (job.lanes == Lanes::kAcross) return std::max(lines / kPack, int64_t{1}) * kPack;
  // Lines that share cache lines are taken together.
  return std::max(lines, side_by_side ? std::min({kPack, fair, (4 << 20) / bytes + 1}) : 1);
}

View concatenated(const View& first, const View& second, void* data, DType dtype) {
  View both{data, dtype};
  for (const View* part : {&first, &second}) {
    for (int dim = 0; dim < part->rank; ++dim) {
      if (part->size[dim] == 1) continue;
      both.size[both.rank] = part->size[dim];
      both.stride[both.rank++] = part->stride[dim];
    }
  }
  return both.present() ? both : View::contiguous(data, dtype, {1});
}

}  // namespace

int64_t Job::lines() const {
  int64_t count = 1;
  for (int dim = 0; dim < outer; ++dim) count *= operands[0].view.size[dim];
  return count;
}

View line_last(const View& view, int dim) {
  View moved = view;
  if (!view.present()) return moved;
  for (Extents* each : {&moved.size, &moved.stride})
    std::rotate(each->begin() + dim, each->begin() + dim + 1, each->begin() + view.rank);
  return moved;
}

Lanes lanes_for(const Job& job, int64_t shortest_along) {
  if (job.lines() < kPack / 2) return Lanes::kAlong;
  if (job.length() < shortest_along) return Lanes::kAcross;
  const bool any_along = std::ranges::any_of(job.operands, [&](const Operand& one) {
    return one.view.elements() > job.lines() && runs_along(job, one.view);
  });
  return any_along ? Lanes::kAlong : Lanes::kAcross;
}

Plan::Plan(const Job& job)
    : job_(job),
      workers_(workers_for(seconds(job))),
      starts_(starts_of(job)),
      lines_(lines_of_block(job, workers_)),
      pitch_(job.lanes == Lanes::kAcross ? (lines_ / kPack | 1) * kPack : lines_),
      tiles_({&starts_[0], &starts_[1], &starts_[2], &starts_[3], &starts_[4], &starts_[5]}, lines_,
             lines_ >= 4 * kPack * kPack   ? 2 * kPack
             : lines_ >= kPack * kPack / 2 ? kPack
                                           : 1),
      pieces_{job.length(), job.length()},
      shares_(Split::into(tiles_.count(), workers_ == 1 ? 1 : 8 * workers_)) {
  if (!job.takes_pieces) return;
  const int64_t room = machine().l2_bytes / 4 / (bytes_of_line(job) / job.length() * pitch_);
  // Short pieces would leave transposes half empty.
  const bool transposes = std::ranges::any_of(job.operands, [&](const Operand& one) {
    return one.view.present() && runs_along(job, one.view);
  });
  const int64_t unit = transposes ? kPack : 2;
  pieces_ = Split::even(job.length(), std::max(room, unit), unit);
}

const Block* Blocks::next() {
  const Job& job = plan_.job_;
  for (int i = 0; i < kMostOperands; ++i) {
    if (staged_[i].present() && job.operands[i].use != Use::kRead)
      transfer(staged_[i], own_[i], /*inwards=*/false);
  }
  if (tiles_.count == 0) {
    if (!tasks_.next(block_.share)) return nullptr;
    tiles_ = plan_.shares_[block_.share];
  }
  const Tiles::Tile tile = plan_.tiles_[tiles_.first];
  block_.lines = tile.elements();
  block_.piece = plan_.pieces_[piece_++];
  if (piece_ == plan_.pieces_.pieces()) piece_ = 0, tiles_ = {tiles_.first + 1, tiles_.count - 1};
  for (int i = 0; i < kMostOperands; ++i) {
    if (job.operands[i].view.present()) fetch(i, tile.of(i));
  }
  return &block_;
}

void Blocks::fetch(int operand, const View& starts) {
  const Job& job = plan_.job_;
  const auto& [view, dtype, use] = job.operands[operand];
  View line{starts.data, view.dtype, view.rank - job.outer};
  std::copy_n(view.size.begin() + job.outer, line.rank, line.size.begin());
  std::copy_n(view.stride.begin() + job.outer, line.rank, line.stride.begin());
  if (job.takes_pieces) line = line.sliced(0, block_.piece.first, block_.piece.count);

  const bool across = job.lanes == Lanes::kAcross;
  const View &rows = across ? line : starts, &row = across ? starts : line;
  const View flat = rows.present() ? merged(rows) : View::contiguous(nullptr, dtype, {1});
  staged_[operand] = {};
  if (view.dtype == dtype && flat.rank == 1 && is_contiguous(row) &&
      (!across || (job.walks_rows && (job.is_exact || block_.lines % kPack == 0)))) {
    block_.data[operand] = line.data;
    block_.pitch[operand] = flat.stride[0];
    return;
  }

  Workspace<char>& buffer = buffers_[operand];
  if (buffer.data() == nullptr) {
    const int64_t length = job.takes_pieces ? plan_.pieces_.step : line.elements();
    const int64_t bytes = plan_.pitch_ * length * size_of(dtype);
    buffer = Workspace<char>(bytes);
    if (across) std::memset(buffer.data(), 0, bytes);  // for the lanes past the last line
  }
  const int64_t pitch = across ? plan_.pitch_ : line.elements();
  View spaced = contiguous_like(rows, nullptr, dtype);
  for (int64_t& stride : spaced.stride) stride *= pitch;
  own_[operand] = concatenated(rows, row, line.data, view.dtype);
  staged_[operand] =
      concatenated(spaced, contiguous_like(row, nullptr, dtype), buffer.data(), dtype);
  block_.data[operand] = buffer.data();
  block_.pitch[operand] = pitch;
  if (use != Use::kWrite) transfer(staged_[operand], own_[operand], /*inwards=*/true);
}

// Pairs of dtypes that copy() does not take are cast in the staged layout, padding included.
void Blocks::transfer(const View& staged, const View& own, bool inwards) {
  if (staged.dtype == own.dtype || (staged.dtype == DType::kFloat32 && is_half(own.dtype)))
    return inwards ? copy(staged, own) : copy(own, staged);
  const int64_t count = reach_of(staged).count;
  const View values = View::contiguous(staged.data, staged.dtype, {count});
  if (count == own.elements() && is_contiguous(own)) {
    const View flat = View::contiguous(own.data, own.dtype, {count});
    return inwards ? cast(values, flat) : cast(flat, values);
  }
  // A view without gaps is moved in the narrower dtype.
  if (size_of(staged.dtype) < size_of(own.dtype) && !inwards &&
      reach_of(own).count == own.elements()) {
    View narrow = own;
    narrow.data = raw_.reserve(own.elements() * size_of(staged.dtype));
    narrow.dtype = staged.dtype;
    copy(narrow, staged);
    return cast(View::contiguous(own.data, own.dtype, {own.elements()}),
                View::contiguous(narrow.data, narrow.dtype, {own.elements()}));
  }
  View raw = staged;
  raw.data = raw_.reserve(count * size_of(own.dtype));
  raw.dtype = own.dtype;
  const View flat = View::contiguous(raw.data, raw.dtype, {count});
  if (inwards) copy(raw, own);
  inwards ? cast(values, flat) : cast(flat, values);
  if (!inwards) copy(own, raw);
}

double seconds(const Job& job) {
  const bool across = job.lanes == Lanes::kAcross;
  const int64_t lines = job.lines();
  const double waste = across ? real(round_up(lines, kPack / 2)) / real(lines) : 1;
  double cycles = job.cycles * real(lines), bytes = 0;
  for (const auto& [view, dtype, use] : job.operands) {
    if (!view.present()) continue;
    const double each =
        (runs_along(job, view) == across ? 0.15 * real(std::max<int64_t>(size_of(dtype), 3))
                                         : 0.1) +
        (view.dtype == dtype ? 0 : 0.15);
    cycles += real(view.elements()) * each;
    bytes += bytes_of(view);
  }
  return cycles * waste * kCycle + memory_seconds(bytes);
}

void run(const Plan& plan, FunctionRef<void(Blocks&)> body) {
  parallel(plan.shares(), plan.workers_, [&](Tasks& tasks) {
    Blocks blocks(plan, tasks);
    body(blocks);
  });
}

}  // namespace cliffless::lines
