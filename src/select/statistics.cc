#include "select/statistics.h"

#include <algorithm>
#include <utility>

#include "core/integer.h"

namespace cliffless {

Site& Statistics::Reader::site(const OpInfo& op, const Key& key) const {
  Table& table = *statistics_.table_;
  if (Site* const known = table.find(key)) return *known;
  if (!table.is_full()) return table.insert(std::make_unique<Site>(op, key, false));
  const Key others = Key(op.name).flag(" (other problems)", true);
  Site* const shared = table.find(others);
  return shared != nullptr ? *shared : table.insert(std::make_unique<Site>(op, others, true));
}

Shortcut& Statistics::Reader::shortcut(uint64_t fingerprint) const {
  auto& shortcuts = statistics_.table_.load()->shortcuts;
  return shortcuts[(fingerprint >> 40) % shortcuts.size()];
}

Statistics::~Statistics() {
  reset();
  delete table_;
}

std::vector<Statistics::Row> Statistics::rows() {
  const Reader reader(*this);
  std::vector<Row> rows;
  table_.load()->for_each([&](const Site& site) {
    for (size_t i = 0; i < site.op.candidates.size(); ++i) {
      const int64_t calls = site.tallies[i].calls;
      if (calls == 0) continue;
      rows.push_back({site.op.name, site.key.text(), site.op.candidates[i], calls,
                      real(site.tallies[i].nanoseconds) * 1e-9});
    }
  });
  std::ranges::sort(rows, std::greater(), &Row::seconds);
  return rows;
}

void Statistics::retire(Table* table) {
  table->older = retired_;
  while (!retired_.compare_exchange_weak(table->older, table)) {
  }
}

void Statistics::reset() {
  retire(table_.exchange(new Table));
  // A reader that begins after this point finds none of these.
  Table* tables = retired_.exchange(nullptr);
  const bool unread = readers_ == 0;
  while (tables != nullptr) {
    Table* const table = std::exchange(tables, tables->older);
    unread ? delete table : retire(table);
  }
}

}  // namespace cliffless
