// A computation for one set of shapes: nodes, in the order in which they run, that read and write
// views of buffers. A view op is no node, only another Ref.
#pragma once

#include <variant>

#include "graph/ref.h"
#include "ops/elementwise/problem.h"

namespace cliffless::graph {

struct Buffer {
  enum class Home : uint8_t {
    kInput,    // the memory of input number `source`
    kLiteral,  // of the host's tensor number `source`
    kResult,   // a HostOp allocates it
    kOurs,     // we allocate it: in the arena, unless it is constant or escapes
  };

  Home home = Home::kOurs;
  int64_t bytes = 0;  // of the last two kinds
  int source = -1;
  bool is_constant = false;  // the same in every run
  bool is_mutated = false;   // a HostOp changes it in place, so no access to it may move
  bool escapes = false;      // others see it, so it keeps its layout and has memory of its own
};

// What a HostOp computes in float32, where our kernels can do that without a call to the host.
struct Mean {
  uint32_t dims;  // a bit for each
};
// Over the last dimension, with a weight and a bias.
struct LayerNorm {
  double epsilon;
};
// Of query, key, value and perhaps a mask.
struct Attention {
  double scale;
  bool causal;
};

// An op that the host runs. Its outputs are new buffers.
struct HostOp {
  // The layouts that it is as quick on, besides the recorded one and the contiguous one.
  enum class Takes : uint8_t {
    kNoOthers,
    kRows,    // any whose last dimension is dense
    kImages,  // also channels-last, which its outputs then are too
  };

  int id = 0;
  Takes takes = Takes::kNoOthers;
  bool has_effects = false;  // it draws random numbers, mutates, or is of unknown make
  // With one, we allocate the only output, and the host's op is just a candidate.
  std::variant<std::monostate, Mean, LayerNorm, Attention> meaning{};

  bool is_known() const { return meaning.index() > 0; }
};

// One elementwise function. An operand is an input's number, or ~n for the result of link n.
struct Link {
  const Function* function = nullptr;
  map::Parameters parameters{};
  std::vector<int> operands;

  bool operator==(const Link&) const = default;
};

// Float32 functions of inputs that have the output's shape.
struct Chain {
  std::vector<Link> links;
};

// See LayerProblem. Its Refs have that problem's four dimensions, but for the scale and the shift.
struct Layer {
  enum Slot : uint8_t { kInput, kScale, kShift, kResidual, kAddend, kWeights };

  std::array<int64_t, 2> stride{1, 1}, padding{0, 0}, dilation{1, 1};
  int64_t groups = 1;
  float low = -INFINITY, high = INFINITY;
  std::vector<Link> functions;

  bool operator==(const Layer&) const = default;
};

// Between two Refs of one shape.
struct Copy {
  bool splits = false;  // it takes one output out of a merged layer
};

// choose_layouts() turns it into copies.
struct Concat {
  int dim;
};

struct Node {
  std::variant<std::monostate, HostOp, Chain, Layer, Copy, Concat> kind;  // none once it is removed
  std::vector<Ref> inputs, outputs;                                       // some may be absent

  template <class Kind>
  Kind* as() {
    return std::get_if<Kind>(&kind);
  }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
  bool has_effects() const { return as<HostOp>() != nullptr && as<HostOp>()->has_effects; }
};

struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;
  std::vector<Ref> outputs;  // their buffers escape

  Buffer& buffer_of(const Ref& ref) { return buffers[ref.buffer]; }
  const Buffer& buffer_of(const Ref& ref) const { return buffers[ref.buffer]; }

  // All of a new buffer. The strides are dense, and by default contiguous.
  Ref add_buffer(const Sizes& size, Sizes stride = {}, DType dtype = DType::kFloat32);
  // Whether `ref` takes each element of an intermediate buffer once.
  bool covers(const Ref& ref) const;
  // Whether the node's result is the same wherever it runs, once its inputs are written.
  bool may_move(const Node& node) const;
  bool has_effects() const;
};

// A row of the tables in ops/elementwise. Throws Error if none has the name.
const Function* function_named(std::string_view name);

// A Chain of one function. The operands are broadcast.
Node apply(std::string_view function, const std::vector<Ref>& operands, const Ref& output,
           const map::Parameters& parameters = {});

}  // namespace cliffless::graph
