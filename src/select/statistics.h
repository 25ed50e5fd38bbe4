// What ran, for each exact problem.
#pragma once

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "select/key_table.h"
#include "select/op.h"

namespace cliffless {

struct Plan;

// One exact problem. Besides the counts it keeps what the selector worked out for that problem.
struct Site {
  struct Tally {
    std::atomic<int64_t> calls{0};
    std::atomic<int64_t> nanoseconds{0};
  };

  Site(const OpInfo& its_op, const Key& its_key, bool is_shared)
      : op(its_op), key(its_key), shared(is_shared) {}

  void count(int candidate, double seconds) {
    tallies[candidate].calls.fetch_add(1, std::memory_order_relaxed);
    tallies[candidate].nanoseconds.fetch_add(static_cast<int64_t>(seconds * 1e9),
                                             std::memory_order_relaxed);
  }

  const OpInfo& op;
  const Key key;
  // It stands for all of the op's problems that came after the table was full, and keeps only
  // counts.
  const bool shared;

  std::atomic<Plan*> plan{nullptr};
  std::atomic<double> scale{0};  // see Contest; 0 until it is needed
  // The choice by nominal estimates in the low byte, above it the candidates that were barred.
  std::atomic<int64_t> repeatable{-1};
  std::array<Tally, kMaxCandidates> tallies{};
};

// Leads from the fingerprint of a call's arguments to its site. A race between two writers can pair
// one's fingerprint with the other's site, which only counts calls in the wrong row.
struct Shortcut {
  std::atomic<uint64_t> fingerprint{0};
  std::atomic<Site*> site{nullptr};
  std::atomic<double> seconds{0};  // of the last call that was timed
};

class Statistics {
 public:
  struct Row {
    std::string op;
    std::string problem;
    std::string algorithm;
    int64_t calls;
    double seconds;
  };

  // Sites stay valid while one of these lives, even through reset().
  class Reader {
   public:
    explicit Reader(Statistics& statistics) : statistics_(statistics) { ++statistics_.readers_; }
    ~Reader() { --statistics_.readers_; }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    Site& site(const OpInfo& op, const Key& key) const;
    // The one place that may hold this fingerprint.
    Shortcut& shortcut(uint64_t fingerprint) const;

   private:
    Statistics& statistics_;
  };

  ~Statistics();

  // The costliest first. Trials are left out.
  std::vector<Row> rows();
  void reset();

 private:
  struct Table : KeyTable<Site> {
    std::array<Shortcut, 4096> shortcuts{};
    Table* older = nullptr;  // once it is retired
  };

  void retire(Table* table);

  std::atomic<Table*> table_{new Table};
  // Tables that a reader may still hold. The first reset() that finds no reader frees them.
  std::atomic<Table*> retired_{nullptr};
  std::atomic<int> readers_{0};
};

}  // namespace cliffless
