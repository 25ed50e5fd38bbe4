// For ops that are tables of functions. A table's rows belong to the chosen SIMD target.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace cliffless {

template <class Row>
std::vector<Row> joined(std::initializer_list<std::span<const Row>> tables) {
  std::vector<Row> rows;
  for (const auto& table : tables) rows.insert(rows.end(), table.begin(), table.end());
  return rows;
}

// Null if no row has that name.
template <class Row>
const Row* find_row(std::string_view name, std::initializer_list<std::span<const Row>> tables) {
  for (const auto& table : tables) {
    for (const Row& row : table) {
      if (row.name == name) return &row;
    }
  }
  return nullptr;
}

}  // namespace cliffless
