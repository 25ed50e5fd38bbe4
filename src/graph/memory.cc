#include "graph/memory.h"

#include <algorithm>

#include "core/integer.h"

namespace cliffless::graph {
namespace {

struct Life {
  int buffer;
  int first = -1, last = -1;  // nodes
  int64_t bytes = 0, place = 0;
};

std::vector<Life> lives_of(const Graph& graph) {
  std::vector<Life> lives;
  for (const Buffer& buffer : graph.buffers)
    lives.push_back({.buffer = static_cast<int>(lives.size()), .bytes = round_up(buffer.bytes, 64)});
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
    : places(graph.buffers.size(), -1), allocated(graph.nodes.size()), released(graph.nodes.size()) {
  std::vector<Life> in_arena;
  for (const Life& life : lives_of(graph)) {
    const Buffer& buffer = graph.buffers[life.buffer];
    if (life.first < 0 || buffer.home < Buffer::Home::kResult) continue;
    const bool is_ours = buffer.home == Buffer::Home::kOurs;
    const bool lasts = buffer.escapes || (buffer.is_constant && life.last >= static_cast<int>(constant_nodes));
    if (is_ours && !buffer.escapes && !buffer.is_constant) {
      in_arena.push_back(life);
      continue;
    }
    if (is_ours) allocated[life.first].push_back(life.buffer);
    if (!lasts) released[life.last].push_back(life.buffer);
  }
  place(in_arena);
  for (const Life& life : in_arena) {
    places[life.buffer] = life.place;
    arena_bytes = std::max(arena_bytes, life.place + life.bytes);
  }
}

}  // namespace cliffless::graph
