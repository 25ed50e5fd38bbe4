#include "select/selector.h"

#include <gtest/gtest.h>

#include <new>
#include <thread>
#include <vector>

#include "folder.h"
#include "select/compare.h"

namespace cliffless::test {

// Candidates that take whatever time the test says, on a clock that only they move.
class SelectorTest : public testing::Test, protected Call {
 protected:
  struct Fake {
    double estimate;
    double seconds;
    bool correct = true;
    Refusal refusal = nullptr;
    bool out_of_memory = false;
    int runs = 0;
    int trials = 0;
  };

  Refusal refusal(int i) override { return fakes[i].refusal; }
  double estimate(int i) override { return fakes[i].estimate * size; }
  void run(int i) override {
    if (fakes[i].out_of_memory) throw std::bad_alloc();
    ++fakes[i].runs;
    now += fakes[i].seconds * size;
    last = i;
  }
  bool trial(int i) override {
    if (fakes[i].out_of_memory) throw std::bad_alloc();
    ++fakes[i].trials;
    now += fakes[i].seconds * size;
    return fakes[i].correct == fakes[last].correct;
  }
  void rehearse(int i) override { trial(i); }

  // Returns the candidate that served the last call.
  int call(int times, int64_t batch = 1000, bool repeatable = false) {
    size = static_cast<double>(batch) / 1000;
    Key key(op.name);
    key.numbers(" n=", {&batch, 1}, Key::kAll);
    for (int i = 0; i < times; ++i) selector->serve(op, key, *this, repeatable);
    return last;
  }

  void restart() {
    if (selector) selector->save(1);
    selector = std::make_unique<Selector>([] { return now; });
    selector->open(std::make_unique<PlanStore>(folder / "plans.json", PlanStore::Stamp{}));
  }
  void SetUp() override {
    now = 0;
    restart();
  }

  static inline double now = 0;
  OpInfo op{"fake", {"stock", "a", "b"}};
  std::vector<Fake> fakes;
  double size = 1;
  int last = kNoCandidate;
  Folder folder;
  std::unique_ptr<Selector> selector;
};

TEST_F(SelectorTest, TheFirstCallFollowsTheEstimateAndRunsNothingElse) {
  fakes = {{1, 1}, {0.5, 1}, {0.3, 1}};
  EXPECT_EQ(call(1), 2);
  EXPECT_EQ(now, 1);
  fakes = {{1, 1}, {0.95, 1}, {2, 1}};
  EXPECT_EQ(call(1, 5), kStock) << "the estimate is too close to be sure";
}

TEST_F(SelectorTest, MeasurementOverrulesTheEstimateWithinATenthOfTheTime) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.7}};
  for (int calls = 1; calls <= 200; ++calls) {
    call(1);
    ASSERT_LE(now, 1.1 * 0.9 * calls);
  }
  const int others = fakes[0].runs + fakes[1].runs;
  EXPECT_EQ(call(100), 2);
  EXPECT_EQ(fakes[0].runs + fakes[1].runs, others) << "the contest has ended";
}

TEST_F(SelectorTest, TuningSettlesAndStoresAPlanInOneCall) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.7}};
  selector->set_tuning(true);
  EXPECT_EQ(call(1), 1);
  EXPECT_EQ(fakes[0].runs + fakes[1].runs + fakes[2].runs, 1) << "side effects happen once";
  restart();
  EXPECT_EQ(call(1), 2);
}

TEST_F(SelectorTest, StaysWithinFivePercentWhereStockIsBest) {
  fakes = {{1, 1}, {1.2, 1.3}, {2, 2}};
  for (int calls = 1; calls <= 300; ++calls) {
    call(1);
    ASSERT_LE(now, 1.05 * calls);
  }
  EXPECT_EQ(last, kStock);
  EXPECT_EQ(fakes[1].trials + fakes[2].trials, 2);
}

TEST_F(SelectorTest, FindsACliffThatTheEstimateDoesNotKnow) {
  fakes = {{0.01, 1}, {0.1, 0.1}, {kNever, 0.01}};
  EXPECT_EQ(call(40), 1);
  EXPECT_EQ(fakes[2].runs + fakes[2].trials, 0);
}

TEST_F(SelectorTest, NeverTriesAnAbsurdOrRefusingCandidate) {
  fakes = {{100, 100}, {1, 1}, {0.1, 0.1, true, "no"}};
  EXPECT_EQ(call(3000), 1);
  EXPECT_EQ(now, 3000);
}

TEST_F(SelectorTest, AWrongChallengerNeverServes) {
  fakes = {{1, 1}, {1, 0.1, false}, {kNever, 1}};
  call(200);
  EXPECT_EQ(fakes[1].trials, 1);
  EXPECT_EQ(fakes[1].runs, 0);
}

TEST_F(SelectorTest, AWrongLeaderIsReplacedByStock) {
  fakes = {{1, 1}, {0.5, 0.5, false}, {kNever, 1}};
  EXPECT_EQ(call(200), kStock);
}

TEST_F(SelectorTest, RunningOutOfWorkspaceFallsBackToStock) {
  fakes = {{1, 1}, {0.5, 0.5, true, nullptr, true}, {kNever, 1}};
  EXPECT_EQ(call(1), kStock);
  fakes[1].estimate = 1;
  EXPECT_EQ(call(100, 5), kStock) << "a trial that throws must not reach the program";
}

TEST_F(SelectorTest, ChangingSizesShareOneContest) {
  fakes = {{1, 1}, {0.5, 0.8}, {0.7, 0.7}};
  for (int64_t batch = 1024; batch < 1536; ++batch) call(1, batch);
  EXPECT_EQ(last, 2);
  EXPECT_EQ(fakes[2].trials, 1);
  EXPECT_EQ(selector->stats().size(), 512);
}

TEST_F(SelectorTest, AStoredPlanServesTheNextRunAtOnceUnlessItMustRepeat) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.2}};
  call(300);
  restart();
  now = 0;
  EXPECT_EQ(call(1), 2);
  call(299);
  EXPECT_NEAR(now, 300 * 0.2, 1e-9);
  EXPECT_EQ(call(300, 1000, true), 1);
}

TEST_F(SelectorTest, CountsEachCallOnce) {
  fakes = {{1, 1}, {0.5, 0.5}, {0.6, 0.6}};
  call(100);
  int64_t calls = 0;
  for (const Selector::Row& row : selector->stats()) {
    EXPECT_EQ(row.problem, "fake n=1000");
    EXPECT_EQ(row.calls, fakes[op.find(row.algorithm)].runs);
    calls += row.calls;
  }
  EXPECT_EQ(calls, 100);
  selector->reset_stats();
  EXPECT_TRUE(selector->stats().empty());
}

TEST_F(SelectorTest, BoundsItsStatistics) {
  fakes = {{1, 1e-6}, {0.5, 1e-6}, {kNever, 1}};
  op.forced = 1;
  for (int64_t batch = 1; batch <= 20000; ++batch) call(1, batch);
  const auto rows = selector->stats();
  EXPECT_EQ(rows.size(), Selector::kMaxEntries + 1);
  EXPECT_EQ(rows[0].problem, "fake (other problems)");
  EXPECT_EQ(rows[0].calls, 20000 - Selector::kMaxEntries);

  selector->reset_stats();
  call(1, 20001);
  ASSERT_EQ(selector->stats().size(), 1);
  EXPECT_EQ(selector->stats()[0].problem, "fake n=20001");
}

// For AddressSanitizer as much as for the rows.
TEST(Selector, ForgetsACallWhoseStatisticsAreResetWhileItRuns) {
  struct Resetting final : Call {
    explicit Resetting(Selector& owner) : selector(owner) {}
    Refusal refusal(int /*candidate*/) override { return nullptr; }
    double estimate(int /*candidate*/) override { return 1e-7; }
    void run(int /*candidate*/) override { selector.reset_stats(); }
    bool trial(int /*candidate*/) override { return true; }
    void rehearse(int /*candidate*/) override {}
    Selector& selector;
  };
  const OpInfo op{"op", {"stock", "one"}};
  Selector selector;
  Resetting call(selector);
  selector.serve(op, Key(op.name), call, false);
  EXPECT_TRUE(selector.stats().empty());
  selector.decline(op, "a reason", [&] { selector.reset_stats(); });
  EXPECT_TRUE(selector.stats().empty());
}

// For ThreadSanitizer as much as for the count.
TEST(Selector, ServesManyThreadsWhileOthersAskAndSave) {
  struct Idle final : Call {
    Refusal refusal(int /*candidate*/) override { return nullptr; }
    double estimate(int candidate) override { return 1e-7 * (candidate + 1); }
    void run(int /*candidate*/) override { std::this_thread::yield(); }
    bool trial(int /*candidate*/) override { return true; }
    void rehearse(int /*candidate*/) override {}
  };
  const Folder folder;
  const OpInfo op{"op", {"stock", "one", "two"}};
  Selector selector;
  selector.open(std::make_unique<PlanStore>(folder / "plans.json", PlanStore::Stamp{}));
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 4000; ++i) {
        Idle call;
        selector.serve(op, Key(op.name).number(" n=", i % 3), call, false);
        if (i % 500 == 0) selector.save(0), selector.stats();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  int64_t calls = 0;
  for (const auto& row : selector.stats()) calls += row.calls;
  EXPECT_EQ(calls, 16000);
}

TEST(Key, BucketsVaryingSizesWithAnEdgeAt16) {
  const auto bucket = [](int64_t batch) {
    const int64_t sizes[] = {batch, 31};
    return Key("op")
        .numbers(" x=", sizes, 1)
        .flag(" on", true)
        .flag(" off", false)
        .bucketed()
        .text();
  };
  EXPECT_EQ(bucket(3), "op x=3x31 on");
  EXPECT_EQ(bucket(15), "op x=12x31 on");
  EXPECT_EQ(bucket(16), "op x=16x31 on");
  EXPECT_EQ(bucket(3300), "op x=3072x31 on");
}

TEST(Compare, TellsRoundingFromAFault) {
  std::vector<float> a(100000, 1.0F);
  std::vector<float> b(100000, 1.00001F);
  const auto view = [](std::vector<float>& v) {
    return View::contiguous(v.data(), DType::kFloat32, {1000, 100});
  };
  EXPECT_TRUE(results_agree(view(a), view(b)));
  for (size_t i = 99; i < b.size(); i += 100) b[i] = 0;  // the last column
  EXPECT_FALSE(results_agree(view(a), view(b)));
}

}  // namespace cliffless::test
