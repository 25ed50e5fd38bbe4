#include "select/selector.h"

#include <gtest/gtest.h>

#include <new>
#include <random>
#include <thread>
#include <vector>

#include "folder.h"

namespace cliffless::test {

using Basis = Selector::Basis;
using Verdict = Comparison::Verdict;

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
    int rehearsals = 0;
  };

  Refusal refusal(int i) override { return fakes[i].refusal; }
  double estimate(int i) override { return fakes[i].estimate * size; }
  Pass pass() override { return autograd; }
  bool in_place() override { return part < 1; }
  void run(int i) override {
    if (fakes[i].out_of_memory) throw std::bad_alloc();
    ++fakes[i].runs;
    now += fakes[i].seconds * size * noise();
    changes += last != kNoCandidate && last != i ? 1 : 0;
    last = i;
  }
  void rehearse(int i) override {
    if (fakes[i].out_of_memory) throw std::bad_alloc();
    ++fakes[i].rehearsals;
    now += fakes[i].seconds * size * part * noise();
    rehearsed = i;
  }
  Comparison compare(int server) override {
    if (fakes[server].correct == fakes[rehearsed].correct) return {};
    if (!has_referee) return {Verdict::kUndecided};
    return {fakes[server].correct ? Verdict::kChallengerWrong : Verdict::kServerWrong};
  }

  // Returns the candidate that served the last call.
  int call(int times, int64_t batch = 1000, Basis basis = Basis::kMeasurement) {
    size = static_cast<double>(batch) / 1000;
    Key key(op.name);
    key.numbers(" n=", {&batch, 1}, Key::kAll);
    for (int i = 0; i < times; ++i) selector->serve(op, key, *this, basis);
    return last;
  }
  // A call of a forward pass, which records the next node. Returns its server.
  int forward() {
    autograd = {Pass::Kind::kForward, 0, nodes++, autograd.backward_passes};
    return call(1);
  }
  // The same call as a backward pass computes it.
  int backward(uint64_t node) {
    autograd = {Pass::Kind::kBackward, 0, node, autograd.backward_passes + 1};
    return call(1);
  }

  void restart(const Pace& pace = {}) {
    if (selector) selector->plans().save(1);
    selector = std::make_unique<Selector>([] { return now; });
    selector->open(std::make_unique<PlanStore>(folder / "plans.json", PlanStore::Stamp{}), pace);
    last = kNoCandidate;
    changes = 0;
    now = 0;
  }
  void SetUp() override { restart(); }
  double noise() { return 1 + jitter * std::exponential_distribution<double>()(random); }

  static inline double now = 0;
  OpInfo op{"fake", {"stock", "a", "b"}};
  std::vector<Fake> fakes;
  double size = 1, part = 1, jitter = 0;
  bool has_referee = true;
  Pass autograd;
  uint64_t nodes = 0;
  int last = kNoCandidate, rehearsed = kNoCandidate, changes = 0;
  std::mt19937 random{1};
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

TEST_F(SelectorTest, MeasurementOverrulesTheEstimateOnceAndIsNeverSlowerThanStock) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.7}};
  for (int calls = 1; calls <= 200; ++calls) {
    call(1);
    ASSERT_LE(now, 1.05 * calls);
  }
  const int rehearsals = fakes[0].rehearsals + fakes[1].rehearsals + fakes[2].rehearsals;
  EXPECT_EQ(call(100), 2);
  EXPECT_EQ(changes, 1);
  EXPECT_EQ(fakes[0].runs, 0) << "challengers never serve";
  EXPECT_EQ(fakes[0].rehearsals + fakes[1].rehearsals + fakes[2].rehearsals, rehearsals)
      << "the contest has ended";
}

TEST_F(SelectorTest, ChangesOnceAtMostWhateverTheTimesAndTheNoise) {
  std::uniform_real_distribution<double> exponent(-2, 2);
  int changed = 0;
  for (int round = 0; round < 300; ++round) {
    selector = std::make_unique<Selector>([] { return now; });
    fakes.clear();
    const double unit = round % 2 == 0 ? 1e-2 : 2e-5;
    for (int i = 0; i < 3; ++i)
      fakes.push_back({unit * std::exp2(exponent(random)), unit * std::exp2(exponent(random))});
    jitter = round % 3 * 0.2, part = round % 5 == 0 ? 0.1 : 1;
    last = kNoCandidate, changes = 0;
    call(2000);
    ASSERT_LE(changes, 1) << "round " << round;
    changed += changes;
  }
  EXPECT_GT(changed, 100);
}

TEST_F(SelectorTest, AProblemTooSmallToGainAnythingNeverChanges) {
  fakes = {{4e-6, 4e-6}, {3.9e-6, 1e-6}, {kNever, 1}};
  EXPECT_EQ(call(100000), kStock);
  EXPECT_EQ(fakes[1].rehearsals, 0);
}

TEST_F(SelectorTest, AChangeWaitsForTheBackwardPass) {
  fakes = {{1, 1}, {1, 0.2}, {kNever, 1}};
  for (int i = 0; i < 500; ++i) ASSERT_EQ(forward(), kStock);
  autograd.kind = Pass::Kind::kPlain;
  EXPECT_EQ(call(100), kStock) << "calls without gradients wait too";
  EXPECT_EQ(backward(499), kStock);
  EXPECT_EQ(forward(), 1);
  EXPECT_EQ(backward(500), 1);
  EXPECT_EQ(backward(498), kStock) << "an older graph is computed again as it was at first";
}

TEST_F(SelectorTest, NodesThatAnOlderGraphRecordsAnewAreOlderToo) {
  fakes = {{1, 1}, {1, 0.2}, {kNever, 1}};
  for (int i = 0; i < 500; ++i) forward();
  backward(499);
  ASSERT_EQ(forward(), 1);
  autograd = {Pass::Kind::kBackward, 0, 498, 2, nodes++};
  EXPECT_EQ(call(1), kStock);
  EXPECT_EQ(backward(501), kStock) << "the inner checkpoint";
  EXPECT_EQ(backward(500), 1);
  EXPECT_EQ(forward(), 1);
  EXPECT_EQ(backward(502), 1);
}

TEST_F(SelectorTest, AProblemThatSeveralThreadsRecordNeverChanges) {
  fakes = {{1, 1}, {1, 0.2}, {kNever, 1}};
  for (int64_t i = 0; i < 500; ++i) {
    autograd = {Pass::Kind::kForward, static_cast<uint64_t>(i % 2), nodes++, i};
    ASSERT_EQ(call(1), kStock);
  }
  restart();
  EXPECT_EQ(call(1), 1) << "the winner is stored all the same";
}

TEST_F(SelectorTest, AGradientChangesOnlyWithANewGraph) {
  fakes = {{1, 1}, {1, 0.2}, {kNever, 1}};
  for (int i = 0; i < 500; ++i) ASSERT_EQ(backward(i % 2 == 0 ? 7 : 3), kStock);
  EXPECT_EQ(backward(17), 1);
  EXPECT_EQ(backward(13), 1);
  EXPECT_EQ(backward(7), kStock);
}

TEST_F(SelectorTest, TuningSettlesAndStoresAPlanInOneCall) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.7}};
  selector->set_tuning(true);
  EXPECT_EQ(call(1), 2);
  EXPECT_EQ(fakes[0].runs + fakes[1].runs + fakes[2].runs, 1) << "side effects happen once";
  restart();
  EXPECT_EQ(call(1), 2);
}

TEST_F(SelectorTest, StaysWithinFivePercentWhereStockIsBest) {
  fakes = {{1, 1}, {1.2, 1.3}, {1.7, 2}};
  for (int calls = 1; calls <= 300; ++calls) {
    call(1);
    ASSERT_LE(now, 1.05 * calls);
  }
  EXPECT_EQ(changes, 0);
  EXPECT_GT(fakes[1].rehearsals * fakes[2].rehearsals, 0);
}

TEST_F(SelectorTest, TriesStockEarlyWhenOursMissesItsEstimate) {
  fakes = {{1, 1}, {0.3, 5}, {0.5, 5}};
  EXPECT_EQ(call(4), kStock);
}

TEST_F(SelectorTest, ASlowStartDoesNotHandTheProblemToStock) {
  fakes = {{1, 1}, {0.3, 8}, {kNever, 1}};
  call(2);
  fakes[1].seconds = 0.3;
  EXPECT_EQ(call(300), 1);
  EXPECT_EQ(changes, 0);
}

TEST_F(SelectorTest, SoonFindsACliffThatTheEstimateDoesNotKnow) {
  fakes = {{0.01, 1}, {0.015, 0.015}, {kNever, 0.01}};
  EXPECT_EQ(call(4), 1);
  EXPECT_EQ(fakes[2].runs + fakes[2].rehearsals, 0);
}

TEST_F(SelectorTest, ComparesTimesOnAPartOnlyWithEachOther) {
  part = 0.01;
  fakes = {{1, 1}, {1, 2}, {1.5, 0.8}};
  EXPECT_EQ(call(2000), 2);
  EXPECT_EQ(fakes[1].runs, 0);
}

TEST_F(SelectorTest, ThePaceWeighsMemoryAgainstArithmeticUnlessChoicesMustRepeat) {
  struct Streaming final : Call {
    Refusal refusal(int /*candidate*/) override { return nullptr; }
    double estimate(int i) override { return i == kStock ? 2 : memory_seconds(25e9); }
    void run(int i) override { ran = i; }
    void rehearse(int /*candidate*/) override {}
    Comparison compare(int /*server*/) override { return {}; }
    int ran = kNoCandidate;
  } streaming;
  const auto choice = [&](const Pace& pace, Basis basis) {
    restart(pace);
    selector->serve(op, Key(op.name), streaming, basis);
    return streaming.ran;
  };
  EXPECT_EQ(choice({1, 1, 1}, Basis::kMeasurement), 1);
  EXPECT_EQ(choice({1, 1, 2}, Basis::kMeasurement), kStock);
  EXPECT_EQ(choice({2, 2, 2}, Basis::kMeasurement), 1);
  EXPECT_EQ(choice({1, 1, 2}, Basis::kRepeatable), 1);
}

TEST_F(SelectorTest, ExcludedAndNonLocalCandidatesStayOut) {
  fakes = {{1, 1}, {0.3, 0.3}, {0.5, 0.5}};
  op.not_local = 1 << 1;
  EXPECT_EQ(call(300), 1);
  EXPECT_EQ(call(2, 1000, Basis::kRepeatable), 2);
  op.excluded_candidates = 1 << 1;
  EXPECT_EQ(call(300), 2);
  restart();
  EXPECT_EQ(call(1), 2);
  op.excluded_candidates = 0;
  EXPECT_EQ(call(1), 1) << "the two plans are stored apart";
}

TEST_F(SelectorTest, NeverTriesAnAbsurdOrRefusingCandidate) {
  fakes = {{100, 100}, {1, 1}, {0.1, 0.1, true, "no"}};
  EXPECT_EQ(call(3000), 1);
  EXPECT_EQ(now, 3000);
}

TEST_F(SelectorTest, AWrongChallengerNeverServes) {
  fakes = {{1, 1}, {1, 0.1, false}, {kNever, 1}};
  call(200);
  EXPECT_EQ(fakes[1].rehearsals, 1);
  EXPECT_EQ(fakes[1].runs, 0);
}

TEST_F(SelectorTest, AWrongServerIsReplacedByStock) {
  fakes = {{1, 1}, {0.5, 0.5, false}, {kNever, 1}};
  EXPECT_EQ(call(200), kStock);
}

TEST_F(SelectorTest, TheRefereeOverrulesStockAndWithoutOneStockDecides) {
  fakes = {{1, 1, false}, {1.5, 1.5}, {kNever, 1}};
  EXPECT_EQ(call(200), 1) << "slower, but right";
  restart();
  EXPECT_EQ(call(1), kStock) << "a dispute may be due to the data, so it is not stored";
  fakes = {{1, 0.1, false}, {0.5, 0.5}, {kNever, 1}};
  EXPECT_EQ(call(200, 5), 1);
  has_referee = false;
  EXPECT_EQ(call(200, 50), kStock);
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
  EXPECT_LE(fakes[2].rehearsals, 6);
  EXPECT_EQ(selector->statistics().rows().size(), 512);
}

TEST_F(SelectorTest, AStoredPlanServesTheNextRunAtOnceUnlessItMustRepeat) {
  fakes = {{1, 1}, {0.3, 0.9}, {0.5, 0.2}};
  call(300);
  restart();
  EXPECT_EQ(call(1), 2);
  call(299);
  EXPECT_NEAR(now, 300 * 0.2, 1e-9);
  EXPECT_EQ(call(300, 1000, Basis::kRepeatable), 1);
}

TEST_F(SelectorTest, CountsEachCallOnce) {
  fakes = {{1, 1}, {0.5, 0.5}, {0.6, 0.6}};
  call(100);
  int64_t calls = 0;
  for (const Statistics::Row& row : selector->statistics().rows()) {
    EXPECT_EQ(row.problem, "fake n=1000");
    EXPECT_EQ(row.calls, fakes[op.find(row.algorithm)].runs);
    calls += row.calls;
  }
  EXPECT_EQ(calls, 100);
  selector->statistics().reset();
  EXPECT_TRUE(selector->statistics().rows().empty());
}

TEST_F(SelectorTest, ShortcutsLeadOnlyToStockThatServesForGood) {
  const auto serve = [&](uint64_t fingerprint, const char* problem) {
    if (selector->take_shortcut(fingerprint, [&] { run(kStock); })) return true;
    selector->serve(op, Key(problem), *this, Basis::kMeasurement, fingerprint);
    return false;
  };
  const auto shortcuts = [&](uint64_t fingerprint, const char* problem) {
    int taken = 0;
    for (int i = 0; i < 500; ++i) taken += serve(fingerprint, problem) ? 1 : 0;
    return taken;
  };
  fakes = {{2e-6, 2e-6}, {1.3e-6, 2e-6}, {kNever, 1}};
  EXPECT_GT(shortcuts(1, "tiny"), 490);
  EXPECT_EQ(fakes[1].runs, 0) << "its lead would not pay for describing the problem";
  const Statistics::Row row = selector->statistics().rows().at(0);
  EXPECT_EQ(row.calls, 500);
  EXPECT_NEAR(row.seconds, 1e-3, 1e-6);

  selector->surveyor().start();
  EXPECT_FALSE(serve(1, "tiny"));
  selector->surveyor().finish();
  selector->statistics().reset();
  EXPECT_FALSE(serve(1, "tiny"));

  fakes = {{1, 1}, {0.9, 0.5}, {kNever, 1}};
  EXPECT_EQ(shortcuts(2, "ours wins"), 0);
  fakes = {{1, 1}, {0.5, 2}, {kNever, 1}};
  EXPECT_EQ(shortcuts(3, "stock takes over"), 0);
  EXPECT_EQ(last, kStock);
}

TEST_F(SelectorTest, BoundsItsStatistics) {
  fakes = {{1, 1e-6}, {0.5, 1e-6}, {kNever, 1}};
  op.forced = 1;
  for (int64_t batch = 1; batch <= 20000; ++batch) call(1, batch);
  const auto rows = selector->statistics().rows();
  EXPECT_EQ(rows.size(), kMaxEntries + 1);
  EXPECT_EQ(rows[0].problem, "fake (other problems)");
  EXPECT_EQ(rows[0].calls, 20000 - kMaxEntries);

  selector->statistics().reset();
  call(1, 20001);
  ASSERT_EQ(selector->statistics().rows().size(), 1);
  EXPECT_EQ(selector->statistics().rows()[0].problem, "fake n=20001");
}

// For AddressSanitizer as much as for the rows.
TEST(Selector, ForgetsACallWhoseStatisticsAreResetWhileItRuns) {
  struct Resetting final : Call {
    explicit Resetting(Selector& owner) : selector(owner) {}
    Refusal refusal(int /*candidate*/) override { return nullptr; }
    double estimate(int /*candidate*/) override { return 1e-7; }
    void run(int /*candidate*/) override { selector.statistics().reset(); }
    Comparison compare(int /*server*/) override { return {}; }
    void rehearse(int /*candidate*/) override {}
    Selector& selector;
  };
  const OpInfo op{"op", {"stock", "one"}};
  Selector selector;
  Resetting call(selector);
  selector.serve(op, Key(op.name), call, Basis::kMeasurement);
  EXPECT_TRUE(selector.statistics().rows().empty());
  selector.decline(op, "a reason", [&] { selector.statistics().reset(); });
  EXPECT_TRUE(selector.statistics().rows().empty());
}

// For ThreadSanitizer as much as for the count.
TEST(Selector, ServesManyThreadsWhileOthersAskAndSave) {
  struct Idle final : Call {
    Refusal refusal(int /*candidate*/) override { return nullptr; }
    double estimate(int candidate) override { return 1e-5 * (candidate + 1); }
    void run(int /*candidate*/) override { std::this_thread::yield(); }
    Comparison compare(int /*server*/) override { return {}; }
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
        selector.serve(op, Key(op.name).number(" n=", i % 3), call, Basis::kMeasurement);
        if (i % 500 == 0) selector.plans().save(0), selector.statistics().rows();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  int64_t calls = 0;
  for (const auto& row : selector.statistics().rows()) calls += row.calls;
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

}  // namespace cliffless::test
