// The rewrites of a graph, in the order in which optimize() runs them.
#pragma once

#include "graph/graph.h"

namespace cliffless::graph {

// Removes the nodes whose results nobody reads.
void drop_dead_nodes(Graph& graph);

// Moves the scales, shifts, residuals and activations that follow a layer into its epilogue.
void fuse_epilogues(Graph& graph);

// Marks what depends on constants alone, and moves its nodes to the front. Returns their number.
size_t hoist_constants(Graph& graph);

// Joins pointwise layers that read one input, such as query, key and value.
void merge_layers(Graph& graph);

// Has a concatenation that extends an earlier one read that, and not its parts. elide_copies() can
// then lay the two in one place, so a list that grows, as in DenseNet, is never copied.
void nest_concatenations(Graph& graph);

// Joins a chain to the one that alone reads it.
void fuse_chains(Graph& graph);

// Lays out images channels last from layer to layer, and adds copies for whatever needs them in the
// recorded layout.
void choose_layouts(Graph& graph);

// Has the readers of a copy read its source, or the source's writers write into the copy.
void elide_copies(Graph& graph);

// Returns how many nodes, from the first, compute constants.
size_t optimize(Graph& graph);

// Whether a node takes `ref` in place of one of its inputs, with no loss of speed.
bool accepts(const Node& node, int slot, const Ref& ref);
// Whether a layer can write it.
bool is_rows(const Ref& images);

}  // namespace cliffless::graph
