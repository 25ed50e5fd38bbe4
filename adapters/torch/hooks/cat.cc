// cat, and so stack, where stock would copy element by element.
#include "ops/cat/problem.h"
#include "serve.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

at::MemoryFormat joined_format(const at::ITensorListRef& pieces) {
  const at::MemoryFormat format = pieces.front().suggest_memory_format();
  for (const at::Tensor& piece : pieces) {
    if (piece.suggest_memory_format() != format) return at::MemoryFormat::Contiguous;
  }
  return format;
}

// Whether every piece has long rows along the output's innermost dimension.
bool stock_copies_rows(const at::ITensorListRef& pieces) {
  const int64_t inner = joined_format(pieces) == at::MemoryFormat::Contiguous ? -1 : 1;
  for (const at::Tensor& piece : pieces) {
    if (piece.dim() > 1 && (piece.stride(inner) > 1 || piece.size(inner) < kLongRow)) return false;
  }
  return true;
}

struct CatHook {
  const at::ITensorListRef& pieces;
  int64_t dim;

  static Op<CatProblem>& op() { return cat_op(); }

  at::Tensor stock(Purpose /*purpose*/) const { return at::cpu::cat(pieces, dim); }

  Refusal describe(CatProblem& p) const {
    Borrower borrow;
    for (const at::Tensor& piece : pieces) p.pieces.push_back(borrow(piece));
    if (borrow.refusal() != nullptr) return borrow.refusal();
    View shape = p.pieces[0];
    if (dim < -shape.rank || dim >= shape.rank) return "the pieces have no such dimension";
    p.dim = static_cast<int>(dim < 0 ? dim + shape.rank : dim);
    for (size_t i = 1; i < p.pieces.size(); ++i) shape.size[p.dim] += p.pieces[i].size[p.dim];
    p.output = planned({shape.size.data(), static_cast<size_t>(shape.rank)}, shape.dtype,
                       joined_format(pieces));
    return nullptr;
  }

  // It copies each run of a dense piece whole, and other pieces element by element.
  StockWork stock_work(const CatProblem& p) const {
    const double elements = real(p.output.elements());
    const double runs =
        elements / real(p.output.size[p.dim] * p.output.stride[p.dim]) * real(std::ssize(p.pieces));
    const double cycles =
        pieces.front().is_contiguous(joined_format(pieces))
            ? std::min(9 * runs, 4 * elements)
            : elements * (1.5 + 6 / real(p.pieces[0].size[std::max(fastest_dim(p.output), 0)]));
    return {.cycles = cycles, .bytes = 2 * bytes_of(p.output), .start = 1e-6};
  }
};

at::Tensor concatenate(const at::ITensorListRef& pieces, int64_t dim) {
  if (pieces.empty() || is_small(pieces.front()) || !serving() || stock_copies_rows(pieces))
    return at::cpu::cat(pieces, dim);
  return serve(CatHook{pieces, dim});
}

const Hooks cat_hooks([](torch::Library& aten) { aten.impl("cat", TORCH_FN(concatenate)); });

}  // namespace
}  // namespace cliffless::adapter
