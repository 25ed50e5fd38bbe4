#include "core/workspace.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>
#include <vector>

namespace cliffless::test {
namespace {

// Small and large blocks, more than a thread's own memory holds, are freed in any order.
void churn(unsigned seed) {
  struct Slot {
    Workspace<int> memory;
    int64_t count = 0;
    int mark = 0;
  };
  std::mt19937 random(seed);
  std::vector<Slot> slots(50);
  for (int mark = 1; mark <= 2000; ++mark) {
    Slot& slot = slots[random() % slots.size()];
    ASSERT_EQ(std::count(slot.memory.data(), slot.memory.data() + slot.count, slot.mark),
              slot.count);
    const int64_t count = random() % 3 == 0 ? 0 : int64_t{3} << random() % 19;
    slot = {Workspace<int>(count), count, mark};
    ASSERT_EQ(reinterpret_cast<uintptr_t>(slot.memory.data()) % 64, 0);
    std::fill_n(slot.memory.data(), count, mark);
  }
}

}  // namespace

TEST(Workspace, LiveBlocksNeverOverlap) {
  std::thread other(&churn, 1);
  churn(2);
  other.join();
}

TEST(Workspace, ABlockMayOutliveItsThreadOrBeFreedByAnother) {
  Workspace<int> handed;
  std::thread([&] {
    handed = Workspace<int>(1000);
    std::fill_n(handed.data(), 1000, 7);
    churn(4);
  }).join();
  EXPECT_EQ(std::count(handed.data(), handed.data() + 1000, 7), 1000);

  handed = Workspace<int>(1000);
  std::thread other([&] { handed = {}; });
  churn(5);
  other.join();
}

#ifndef __SANITIZE_ADDRESS__
TEST(Workspace, AThreadGetsItsOwnMemoryBackFromCallToCall) {
  const char* first = Workspace<char>(100'000).data();
  std::thread([&] { EXPECT_NE(Workspace<char>(100'000).data(), first); }).join();
  churn(3);
  EXPECT_EQ(Workspace<char>(300).data(), first);
}
#endif

}  // namespace cliffless::test
