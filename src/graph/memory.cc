#include "graph/memory.h"

#include <algorithm>
#include <numeric>

#include "core/integer.h"

namespace cliffless::graph {
namespace {

struct Life {
  int buffer;
  int first = -1, last = -1;  // nodes
  int64_t bytes = 0, place = 0;
};

bool is_in_arena(const Buffer& buffer) {
  return buffer.home == Buffer::Home::kOurs && !buffer.escapes && !buffer.is_constant;
}

std::vector<Life> lives_of(const Graph& graph) {
  std::vector<Life> lives;
  lives.reserve(graph.buffers.size());
  for (const Buffer& buffer : graph.buffers)
    lives.push_back(
        {.buffer = static_cast<int>(lives.size()), .bytes = round_up(buffer.bytes, 64)});
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    for (const auto* refs : {&graph.nodes[node].inputs, &graph.nodes[node].outputs}) {
      for (const Ref& ref : *refs) {
        if (!ref.present()) continue;
        Life& life = lives[ref.buffer];
        if (life.first < 0) life.first = node;
        life.last = node;
      }
    }
  }
  return lives;
}

// The input that a chain may overwrite, which halves what it brings into the caches. Or -1.
int spent_input(const Graph& graph, const std::vector<Life>& lives, int number) {
  const Node& node = graph.nodes[number];
  if (node.as<Chain>() == nullptr) return -1;
  const Ref& output = node.outputs[0];
  if (!is_in_arena(graph.buffer_of(output)) || !graph.covers(output)) return -1;
  for (const Ref& input : node.inputs) {
    const auto is_other_view = [&](const Ref& ref) {
      return ref.buffer == input.buffer && !(graph.covers(ref) && ref.lies_like(output));
    };
    if (is_in_arena(graph.buffer_of(input)) && lives[input.buffer].last == number &&
        std::ranges::none_of(node.inputs, is_other_view))
      return input.buffer;
  }
  return -1;
}

// The largest first, each in the lowest gap that is free for all of its life.
void place(std::vector<Life>& lives) {
  std::ranges::stable_sort(lives, std::greater(), &Life::bytes);
  std::vector<const Life*> placed;  // by place
  for (Life& life : lives) {
    for (const Life* other : placed) {
      if (other->first > life.last || other->last < life.first) continue;
      if (other->place >= life.place + life.bytes) break;
      life.place = std::max(life.place, other->place + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, life.place, {}, &Life::place), &life);
  }
}

}  // namespace

MemoryPlan::MemoryPlan(const Graph& graph, size_t constant_nodes)
    : places(graph.buffers.size(), -1),
      allocated(graph.nodes.size()),
      released(graph.nodes.size()) {
  std::vector<Life> lives = lives_of(graph), in_arena;
  std::vector<int> owners(lives.size());  // whose memory each buffer takes
  std::iota(owners.begin(), owners.end(), 0);
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    if (const int input = spent_input(graph, lives, node); input >= 0)
      owners[graph.nodes[node].outputs[0].buffer] = owners[input];
  }
  for (const Life& life : lives) {
    Life& owner = lives[owners[life.buffer]];
    owner.last = std::max(owner.last, life.last);
  }

  for (const Life& life : lives) {
    const Buffer& buffer = graph.buffers[life.buffer];
    if (life.first < 0 || buffer.home < Buffer::Home::kResult || owners[life.buffer] != life.buffer)
      continue;
    if (is_in_arena(buffer)) {
      in_arena.push_back(life);
      continue;
    }
    const bool lasts =
        buffer.escapes || (buffer.is_constant && life.last >= static_cast<int>(constant_nodes));
    if (buffer.home == Buffer::Home::kOurs) allocated[life.first].push_back(life.buffer);
    if (!lasts) released[life.last].push_back(life.buffer);
  }
  place(in_arena);
  for (const Life& life : in_arena) {
    places[life.buffer] = life.place;
    arena_bytes = std::max(arena_bytes, life.place + life.bytes);
  }
  for (size_t buffer = 0; buffer < places.size(); ++buffer) places[buffer] = places[owners[buffer]];
}

}  // namespace cliffless::graph
