// A worker packs a block of b that fills half its L2, and takes the rows of a past it, in place if
// it can. Workers share nothing, so they never wait for each other.
#include <algorithm>
#include <vector>

#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "ops/matmul/problem.h"
#include "simd/machine.h"

namespace cliffless::matrices {
namespace {

View part(const View& view, int64_t matrix, Range rows, Range cols) {
  const int64_t offset =
      matrix * view.stride[0] + rows.first * view.stride[1] + cols.first * view.stride[2];
  const View first{
      view.data, view.dtype, 2, {rows.count, cols.count}, {view.stride[1], view.stride[2]}};
  return first.shifted(offset);
}

// A task is a block of one output matrix. It takes the depth a chunk at a time.
struct Plan {
  Split rows, cols, chunks;
  int64_t width;  // of a panel
  bool copies_a, packs_b, uses_scratch;
  bool prefetches;
  int workers;

  const Multiplier* kernels;

  explicit Plan(const MatmulProblem& p);

  int64_t tasks(const MatmulProblem& p) const {
    return p.a.size[0] * rows.pieces() * cols.pieces();
  }
  double seconds(const MatmulProblem& p) const;
};

// Factors in float32 with an output in bfloat16 hold pairs of bfloat16.
Plan::Plan(const MatmulProblem& p)
    : kernels(p.a.dtype != p.output.dtype ? &pair_multiplier() : &multiplier(p.a.dtype)) {
  const Machine& cpu = machine();
  const Multiplier& tile = *kernels;
  const DType dtype = tile.packed;
  const int64_t element = size_of(dtype);
  const int64_t m = p.a.size[1];
  const int64_t k = p.a.size[2];
  const int64_t n = p.b.size[2];
  const double bytes = bytes_of(p.a) + bytes_of(p.b) + bytes_of(p.output);
  workers = workers_for(multiply_add_seconds(real(p.output.elements()) * real(k), dtype) +
                        memory_seconds(bytes));
  // Inside a model, even weights that would fit L2 come from further away.
  prefetches = bytes > real(4 * cpu.l1_bytes);
  width = panel_width(n, p.a.dtype);

  const bool converts = p.a.dtype != dtype;
  const bool small_b = k * std::abs(p.b.stride[1]) * element <= cpu.l1_bytes;
  copies_a =
      converts || (p.a.stride[2] != 1 && k * std::abs(p.a.stride[2]) * element > cpu.l1_bytes);

  packs_b = converts || p.b.stride[2] != 1 || !(small_b || m <= 2 * tile.rows);
  uses_scratch = p.output.dtype != dtype || p.output.stride[2] != 1;

  // In place, each row of a chunk is a stream of its own, and the hardware follows only a few.
  chunks = Split::even(k, packs_b || small_b ? tile.depth : 32, 16);
  // A block that few rows use gains nothing from being large.
  const int64_t block =
      (m <= tile.strip() && packs_b ? cpu.l2_bytes / 8 : cpu.l2_bytes / 2) / element;
  const int64_t most_cols =
      std::max(block / std::max<int64_t>(chunks.step, 64) / width * width, width);
  cols = Split::even(n, most_cols, width);
  const bool keeps_sums = uses_scratch && chunks.pieces() > 1;
  rows = Split::even(m, keeps_sums ? 2 * cpu.l2_bytes / element / cols.step : m, tile.rows);
  if (workers == 1 || tasks(p) >= 16 * int64_t{workers}) return;

  // More tasks, by whichever cut costs least: each reads its rows of a and packs its columns of b.
  const int64_t row_pieces = rows.pieces();
  const int64_t col_pieces = cols.pieces();
  Plan best = *this;
  double least = kNever;
  for (int64_t more_cols = 0; more_cols < workers; ++more_cols) {
    cols = Split::into(n, col_pieces + more_cols, width);
    // Cores that write to one page prefetch each other's lines away.
    const bool shares_pages = cols.pieces() > 1 && cols.step * element < 8192;
    const int64_t others = p.a.size[0] * cols.pieces();
    const int64_t rounds = ceil_div(others * row_pieces, workers);
    for (const int64_t pieces :
         {rounds * workers / others, ceil_div(rounds * workers, others), row_pieces * workers}) {
      rows = Split::into(m, pieces, tile.rows);
      const double cost = real(ceil_div(tasks(p), workers)) * real(rows.step + 16) *
                          real(cols.step + (copies_a ? 16 : 8)) *
                          (shares_pages ? 1 + 32 / real(k) : 1);
      if (cost < least) best = *this, least = cost;
    }
  }
  *this = best;
  // A worker keeps its block of b, so short tasks cost nothing, and a core that is ahead can help.
  if (chunks.pieces() == 1) rows.step = Split::even(rows.step, tile.strip(), tile.rows).step;
}

double Plan::seconds(const MatmulProblem& p) const {
  const DType dtype = compute_dtype(p.a.dtype);
  const auto moving = [&](const View& view, Range r, Range c) {
    const View piece = part(view, 0, r, c);
    return copy_seconds(contiguous_like(piece, nullptr, dtype), piece);
  };
  const bool dense_rows = copies_a || p.a.stride[2] == 1;
  double chunk = multiply_seconds(rows.step, cols.step, chunks.step, dtype, dense_rows) + 30e-9;
  if (copies_a) chunk += moving(p.a, rows[0], chunks[0]);
  const double steps = real(chunks.total) / real(chunks.step);
  const double task = steps * chunk + (uses_scratch ? moving(p.output, rows[0], cols[0]) : 0);
  const int64_t rounds = ceil_div(tasks(p), workers);
  const int64_t blocks = chunks.pieces() == 1 ? ceil_div(rounds, rows.pieces()) : rounds;
  const double packing = packs_b ? steps * moving(p.b, chunks[0], cols[0]) : 0;
  const double arithmetic = real(rounds) * task + real(blocks) * packing;
  // Reading a and writing the output overlap with the arithmetic; packing does so in part.
  const double memory =
      memory_seconds(bytes_of(p.a) + bytes_of(p.b) + bytes_of(p.output)) / workers;
  return std::max(arithmetic, memory) + (packs_b ? 0.5 : 0.2) * std::min(arithmetic, memory) +
         (workers > 1 ? 2e-6 : 1e-6);
}

template <class T>
class Worker {
 public:
  Worker(const MatmulProblem& p, const Plan& plan)
      : p_(p),
        plan_(plan),
        a_pitch_(spread_pitch(plan.chunks.step, kDType)),
        sum_pitch_(spread_pitch(plan.cols.step, kDType)),
        strip_(std::min(multiplier(p.a.dtype).strip(), plan.rows.step)),
        a_rows_(multiples(strip_, plan.copies_a ? a_pitch_ : p.a.stride[1])),
        a_depths_(multiples(plan.chunks.step, plan.copies_a ? 1 : p.a.stride[2])),
        a_(plan.copies_a ? strip_ * a_pitch_ : 0),
        b_(plan.chunks.step * (plan.packs_b ? round_up(plan.cols.step, plan.width)
                               : plan.cols.total % lanes_ != 0 ? lanes_
                                                               : 0)),
        sums_(!plan.uses_scratch
                  ? 0
                  : (plan.chunks.pieces() > 1 ? plan.rows.step : strip_) * sum_pitch_) {}

  void run(int64_t task) {
    task_ = task;
    rows_ = plan_.rows.take(task);
    const bool has_b = std::exchange(block_, task) == task && plan_.chunks.pieces() == 1;
    cols_ = plan_.cols.take(task);
    matrix_ = task;
    const Split strips{rows_.count, strip_};
    for (int64_t i = 0; i < plan_.chunks.pieces(); ++i) {
      const View b = part(p_.b, matrix_, plan_.chunks[i], cols_);
      const int64_t whole = plan_.packs_b ? cols_.count : cols_.count / lanes_ * lanes_;
      if (plan_.packs_b && !has_b) pack_panels(b_.data(), b, plan_.width);
      if (whole < cols_.count && !has_b)
        pack_panels(b_.data(), b.sliced(1, whole, cols_.count - whole), lanes_);

      for (int64_t s = 0; s < strips.pieces(); ++s) {
        const Range strip{rows_.first + strips[s].first, strips[s].count};
        const View output = part(p_.output, matrix_, strip, cols_);
        View sums = output;
        if (plan_.uses_scratch) {
          T* const data = sums_.data() + (plan_.chunks.pieces() > 1 ? s * strip_ * sum_pitch_ : 0);
          sums = {data, kDType, 2, output.size, {sum_pitch_, 1}};
        }
        Product<T> product = prepare(strip, i, sums);
        if (plan_.prefetches) product.ahead = ahead(strips, s, i);
        product.cols = whole;
        product.b = {b_.data(), plan_.width, plan_.width, b.size[0] * plan_.width};
        if (!plan_.packs_b) product.b = {b.as<T>(), b.stride[0], plan_.width, plan_.width};
        const auto kernel = std::get<Multiplier::Kernels<T>>(plan_.kernels->kernels).multiply;
        if (whole > 0) kernel(product);
        if (whole < cols_.count) kernel(tail_of(product, whole));
        if (plan_.uses_scratch && i + 1 == plan_.chunks.pieces()) copy(output, sums);
      }
    }
  }

 private:
  static constexpr DType kDType = kDTypeOf<T>;

  // All of a strip's product but b.
  Product<T> prepare(Range strip, int64_t chunk, const View& sums) const {
    View a = part(p_.a, matrix_, strip, plan_.chunks[chunk]);
    if (plan_.copies_a) {
      const View dense{a_.data(), kDType, 2, a.size, {a_pitch_, 1}};
      copy(dense, a);
      a = dense;
    }
    Product<T> product{strip.count, cols_.count, a.size[1]};
    product.a = {a.as<T>(), a_rows_.data(), a_depths_.data(), a.stride[1] == 1};
    product.sums = {sums.as<T>(), sums.stride[0]};
    product.alpha = static_cast<T>(p_.alpha);

    product.streaming =
        plan_.chunks.pieces() == 1 && !plan_.uses_scratch && outgrows_cache(p_.output);
    if (chunk > 0) {
      product.accumulate();
    } else if (p_.addend.present()) {
      View addend = part(p_.addend, matrix_, strip, cols_);
      if (addend.dtype != kDType || (addend.stride[1] != 0 && addend.stride[1] != 1)) {
        copy(sums, addend);
        addend = sums;
      }
      product.addend = {addend.as<T>(), addend.stride[0], addend.stride[1]};
      product.beta = static_cast<T>(p_.beta);
    }
    return product;
  }

  // The columns from `first` on, which fill no vector and so cannot be read in place.
  Product<T> tail_of(Product<T> product, int64_t first) const {
    product.cols = cols_.count - first;
    product.b = {b_.data(), lanes_, lanes_, 0};
    product.sums.data += first;
    if (product.addend.data != nullptr) product.addend.data += first * product.addend.step;
    product.ahead = {};
    return product;
  }

  // The next strip of a, and this strip's share of the next chunk of b. A worker's next task is
  // mostly the one with the next number.
  std::array<Ahead, 3> ahead(const Split& strips, int64_t s, int64_t chunk) const {
    std::array<Ahead, 3> next{};
    const auto strip_of = [&](int64_t matrix, Range rows, int64_t first, Range depth) {
      const Range strip{rows.first + first, std::min(strip_, rows.count - first)};
      return Ahead::of(part(p_.a, matrix, strip, depth));
    };
    const bool last_strip = s + 1 == strips.pieces();
    if (!last_strip) next[0] = strip_of(matrix_, rows_, strips[s].end(), plan_.chunks[chunk]);
    if (chunk + 1 < plan_.chunks.pieces()) {
      const Range depth = plan_.chunks[chunk + 1];
      if (last_strip) next[0] = strip_of(matrix_, rows_, 0, depth);
      if (plan_.packs_b)
        next[1] = Ahead::of(part(p_.b, matrix_, depth, cols_)).share(s, strips.pieces());
      return next;
    }
    int64_t matrix = task_ + 1;
    const Range rows = plan_.rows.take(matrix);
    const Range cols = plan_.cols.take(matrix);
    if (last_strip && matrix < p_.a.size[0]) next[0] = strip_of(matrix, rows, 0, plan_.chunks[0]);
    if (plan_.packs_b && matrix < p_.a.size[0] && (cols != cols_ || matrix != matrix_ || chunk > 0))
      next[1] = Ahead::of(part(p_.b, matrix, plan_.chunks[0], cols)).share(s, strips.pieces());
    return next;
  }

  const MatmulProblem& p_;
  const Plan& plan_;
  const int64_t lanes_ = machine().lanes(kDType);
  const int64_t a_pitch_, sum_pitch_, strip_;
  const std::vector<int64_t> a_rows_, a_depths_;
  const Workspace<T> a_, b_, sums_;

  // The task at hand.
  int64_t task_ = 0;
  int64_t block_ = -1;  // the number of its matrix and columns
  int64_t matrix_ = 0;
  Range rows_, cols_;
};

template <class T>
void run_as(const MatmulProblem& p) {
  const Plan plan(p);
  parallel(plan.tasks(p), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(p, plan);
    for (int64_t task = 0; tasks.next(task);) worker.run(task);
    finish_streaming();
  });
}

template <MatmulProblem (*kForm)(const MatmulProblem&)>
Algorithm<MatmulProblem> row(const char* name) {
  return {name, &refuse_integers,
          [](const MatmulProblem& problem) {
            const MatmulProblem p = kForm(problem);
            return Plan(p).seconds(p);
          },
          [](const MatmulProblem& problem) {
            const MatmulProblem p = kForm(problem);
            p.a.dtype == DType::kFloat64 ? run_as<double>(p) : run_as<float>(p);
          }};
}

}  // namespace

Algorithm<MatmulProblem> packed() { return row<&batched>("packed"); }

// Packs a and leaves b in place, which pays where a has few rows or b few columns.
Algorithm<MatmulProblem> packed_transposed() { return row<&transposed>("packed_transposed"); }

}  // namespace cliffless::matrices
