#include "core/pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "cliffless/error.h"
#include "core/page_choice.h"
#include "core/platform.h"
#include "folder.h"
#include "settings.h"

namespace cliffless::test {

constexpr size_t kMiB = 1 << 20;

TEST(PageChoice, TakesSmallPagesForAWhileAfterASlowFault) {
  PageChoice choice;
  int probes = 0;
  const auto huge = [&](size_t bytes, double fault_seconds) {
    return choice.wants_huge_pages(bytes, [&] {
      ++probes;
      return fault_seconds;
    });
  };
  EXPECT_TRUE(huge(2 * kMiB, 1e-4));
  EXPECT_FALSE(huge(56 * kMiB, 5e-3));
  EXPECT_FALSE(huge(200 * kMiB, 1e-4));
  EXPECT_EQ(probes, 2);
  EXPECT_TRUE(huge(2 * kMiB, 1e-4));
  EXPECT_TRUE(huge(258 * kMiB, 5e-3));
  EXPECT_FALSE(huge(2 * kMiB, 1e-4));
}

TEST(Pool, ReusesSplitsAndJoinsBlocks) {
  Pool pool;
  pool.set_cap(64 * kMiB);
  auto* whole = static_cast<char*>(pool.allocate(8 * kMiB));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(whole) % platform::kHugePage, 0);
  EXPECT_TRUE(pool.release(whole));
  void* first = pool.allocate(3 * kMiB);
  void* second = pool.allocate(5 * kMiB);
  EXPECT_EQ(first, whole);
  EXPECT_EQ(second, whole + 3 * kMiB);
  pool.release(first);
  pool.release(second);
  EXPECT_EQ(pool.allocate(8 * kMiB), whole);
  pool.release(whole);
  pool.empty();
  EXPECT_EQ(pool.usage().kept, 0);
}

TEST(Pool, LeavesSmallRequestsAndForeignPointersAlone) {
  Pool pool;
  EXPECT_EQ(pool.allocate(kMiB), nullptr) << "it starts switched off";
  pool.set_cap(kMiB);
  EXPECT_EQ(pool.allocate(100), nullptr);
  EXPECT_EQ(pool.allocate(SIZE_MAX), nullptr);
  alignas(4096) static char foreign[4096];
  EXPECT_FALSE(pool.release(foreign));
  EXPECT_FALSE(pool.release(nullptr));
}

TEST(Pool, StaysWithinPeakAndCapAndNeverOverlaps) {
  for (const size_t cap : {4 * kMiB, 1024 * kMiB}) {
    Pool pool;
    pool.set_cap(cap);
    std::mt19937 random(1);
    std::vector<std::pair<int*, size_t>> blocks(12);
    for (int i = 0; i < 3000; ++i) {
      auto& [block, count] = blocks[random() % blocks.size()];
      if (block != nullptr) {
        ASSERT_EQ(block[0], block[count - 1]);
        ASSERT_TRUE(pool.release(block));
      }
      count = (Pool::kSmallestBlock + random() % (kMiB + size_t{2048} * i)) / sizeof(int);
      block = static_cast<int*>(pool.allocate(count * sizeof(int)));
      block[0] = block[count - 1] = i;
      const Pool::Usage usage = pool.usage();
      ASSERT_LE(usage.kept, cap);
      ASSERT_LE(usage.live + usage.kept, usage.peak + std::max(usage.peak / 4, Pool::kLeastRoom));
    }
    pool.set_cap(0);
    for (const auto& [block, count] : blocks) EXPECT_TRUE(pool.release(block));
    EXPECT_EQ(pool.usage().kept + pool.usage().live, 0);
  }
}

// Allocates, writes and frees one block.
void use(Pool& pool, size_t bytes) {
  void* block = pool.allocate(bytes);
  std::memset(block, 1, bytes);
  pool.release(block);
}

TEST(Pool, KeepsMuchOnlyOnceItWasAskedForAgain) {
  Pool pool;
  pool.set_cap(1024 * kMiB);
  for (int i = 0; i < 3; ++i) pool.release(pool.allocate(200 * kMiB));
  EXPECT_EQ(pool.usage().kept, Pool::kLeastRoom) << "nothing was written";
  use(pool, 200 * kMiB);
  EXPECT_EQ(pool.usage().kept, Pool::kLeastRoom);
  use(pool, 200 * kMiB);
  EXPECT_GE(pool.usage().kept, 200 * kMiB);
}

TEST(Pool, GivesBackWhatSitsIdle) {
  Pool pool;
  pool.set_cap(1024 * kMiB);
  use(pool, 40 * kMiB);
  for (int second = 0; second < 10; ++second) {
    ASSERT_TRUE(pool.age());
    ASSERT_EQ(pool.usage().kept, 40 * kMiB) << "half of it is in use";
    use(pool, 20 * kMiB);
  }
  for (int second = 0; second < 60; ++second) pool.age(), use(pool, 20 * kMiB);
  EXPECT_EQ(pool.usage().kept, 20 * kMiB);
  pool.age();
  EXPECT_FALSE(pool.age());
  EXPECT_EQ(pool.usage().kept, 0);
}

TEST(Pool, FindsItsMemoryAgainAfterABriefSwitchOff) {
  Pool pool;
  pool.set_cap(64 * kMiB);
  use(pool, 4 * kMiB);
  for (const bool brief : {true, false}) {
    pool.set_cap(0);
    EXPECT_EQ(pool.usage().kept, 0);
    if (!brief) pool.age();
    pool.set_cap(64 * kMiB);
    const int64_t before = pool.fresh_blocks();
    use(pool, 4 * kMiB);
    EXPECT_EQ(pool.fresh_blocks() - before, brief ? 0 : 1);
  }
}

TEST(Pool, GivesEverythingBackBeforeItFails) {
  Pool pool;
  pool.set_cap(64 * kMiB);
  pool.release(pool.allocate(8 * kMiB));
  EXPECT_EQ(pool.allocate(size_t{1} << 60), nullptr);
  EXPECT_EQ(pool.usage().kept, 0);
  EXPECT_EQ(pool.usage().peak, 8 * kMiB);
}

TEST(Pool, WorksInAChildForkedWhileAnotherThreadAllocates) {
  Pool& pool = Pool::global();
  pool.set_cap(64 * kMiB);
  std::atomic<bool> stop{false};
  std::thread busy([&] {
    while (!stop) pool.release(pool.allocate(kMiB));
  });
  for (int i = 0; i < 25; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      const bool emptied = pool.usage().kept == 0;
      pool.set_cap(1);  // Kept memory would start a thread, which ThreadSanitizer forbids here.
      _exit(emptied && pool.release(pool.allocate(kMiB)) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  busy.join();
  pool.set_cap(0);
}

TEST(Pool, FindsTheTightestCgroupLimit) {
  const Folder folder;
  folder.write("v2", "0::/jobs/mine\n");
  folder.write("jobs/mine/memory.max", "max\n");
  folder.write("jobs/memory.max", "5000\n");
  folder.write("v1", "3:cpu:/other\n2:memory:/outside/the/container\n");
  folder.write("memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(platform::cgroup_memory_limit(folder / "v2", folder / ""), 5000);
  EXPECT_EQ(platform::cgroup_memory_limit(folder / "v1", folder / ""), 7000);
  EXPECT_EQ(platform::cgroup_memory_limit(folder / "none", folder / ""), SIZE_MAX);
  EXPECT_EQ(Pool::default_cap(), std::min(platform::memory_limit() / 8, 2048 * kMiB));
}

TEST(Platform, ReadsTheCachesThatTheKernelLists) {
  const Folder folder;
  const auto list = [&](const std::string& index, int level, const char* type, const char* size) {
    folder.write(index + "/level", std::to_string(level));
    folder.write(index + "/type", type);
    folder.write(index + "/size", size);
  };
  list("index0", 1, "Instruction", "192K");
  list("index1", 1, "Data", "64K");
  list("index2", 2, "Unified", "2048K");
  EXPECT_EQ(platform::listed_cache_bytes(folder / "", 1), 64 << 10);
  EXPECT_EQ(platform::listed_cache_bytes(folder / "", 2), 2 << 20);
  EXPECT_EQ(platform::listed_cache_bytes(folder / "", 3), 0);
  EXPECT_EQ(platform::listed_cache_bytes(folder / "absent", 1), 0);
}

TEST(Pool, ReadsSizesAsPeopleWriteThem) {
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("512m"), 512 * kMiB);
  EXPECT_EQ(parse_size(" 1.5 GiB"), 1536 * kMiB);
  for (const char* bad : {"", "-1", "lots", "1,5G", "2G 3", "1e30", "5X"}) {
    EXPECT_THROW(parse_size(bad), Error) << bad;
  }
}

}  // namespace cliffless::test
