// Serves ops that work on one line of a tensor at a time: normalising, scans, sorting, small
// matrices. A kernel gets a block of lines as plain matrices in its own dtypes. Layouts, dtypes
// and threads are dealt with here.
#pragma once

#include <array>

#include "core/element.h"
#include "core/function_ref.h"
#include "core/parallel.h"
#include "engines/move/stage.h"

namespace cliffless::lines {

inline constexpr int kMostOperands = Tiles::kMostViews;
inline constexpr int64_t kPack = 16;  // the lanes of any vector of 32-bit values

enum class Lanes : uint8_t {
  kAlong,  // each row of a matrix is one line
  // Each column is one line. Rows may be read and written up to a multiple of kPack lines.
  kAcross,
};

enum class Use : uint8_t { kRead, kWrite, kUpdate };

// The first dimensions of all views number the lines. The others are a line, in row-major order.
struct Operand {
  View view;
  DType dtype = DType::kFloat32;  // in which the kernel sees it
  Use use = Use::kRead;
};

struct Job {
  int outer = 0;                                // how many dimensions number the lines
  std::array<Operand, kMostOperands> operands;  // the first is present, and decides the order
  Lanes lanes = Lanes::kAcross;
  double cycles = 0;  // for each line
  // The kernel walks each row of a kAcross block from end to end, and so takes any pitch. Without
  // this, all matrices of such a block have one pitch.
  bool walks_rows = false;
  bool is_exact = false;  // such a kernel touches no lane past the last line
  // The kernel takes lines in pieces, one after the other. They all have one dimension and length.
  bool takes_pieces = false;
  int64_t fewest_lines = 1, most_lines = 2048;  // in a block

  int64_t lines() const;
  int64_t length(int operand = 0) const { return operands[operand].view.elements() / lines(); }
};

struct Block {
  std::array<void*, kMostOperands> data{};  // null for an absent operand
  std::array<int64_t, kMostOperands> pitch{};
  int64_t lines = 0;
  Range piece;  // of the first operand's lines
  // Blocks of one share come to one thread in order, however the threads are timed.
  int64_t share = 0;

  template <class T>
  T* row(int operand, int64_t index) const {
    return static_cast<T*>(data[operand]) + index * pitch[operand];
  }
};

// `view` with dimension `dim` moved to the end. An absent view stays absent.
View line_last(const View& view, int dim);

// The lanes that suit a kernel which has both kinds.
Lanes lanes_for(const Job& job, int64_t shortest_along);

// How a job is cut into blocks.
class Plan {
 public:
  explicit Plan(const Job& job);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  int64_t shares() const { return shares_.pieces(); }
  int64_t most_lines() const { return pitch_; }

 private:
  friend class Blocks;
  friend void run(const Plan& plan, FunctionRef<void(class Blocks&)> body);

  const Job& job_;
  int workers_;
  std::array<View, kMostOperands> starts_;  // the first element of each line
  int64_t lines_, pitch_;
  Tiles tiles_;
  Split pieces_, shares_;
};

// One thread's supply of blocks. Each is written back when the next is asked for.
class Blocks {
 public:
  Blocks(const Plan& plan, Tasks& tasks) : plan_(plan), tasks_(tasks) {}

  // Null after the last.
  const Block* next();

 private:
  void fetch(int operand, const View& starts);
  void transfer(const View& staged, const View& own, bool inwards);

  const Plan& plan_;
  Tasks& tasks_;
  Block block_;
  Range tiles_;
  int64_t piece_ = 0;
  std::array<View, kMostOperands> own_, staged_;  // the second is absent if it is not needed
  std::array<Workspace<char>, kMostOperands> buffers_;
  Scratch raw_;
};

// On one core.
double seconds(const Job& job);

// Calls `body` once on each thread.
void run(const Plan& plan, FunctionRef<void(Blocks&)> body);

}  // namespace cliffless::lines
