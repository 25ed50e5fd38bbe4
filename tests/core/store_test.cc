#include "select/store.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <vector>

#include "core/platform.h"
#include "folder.h"

namespace cliffless::test {

class StoreTest : public testing::Test {
 protected:
  using Plans = PlanStore::Plans;

  PlanStore store(const std::string& cpu = "cpu", const std::string& name = "plans.json") const {
    return {folder / name, {cpu, "torch", "algorithms"}};
  }

  // Loads and saves twice, and returns all that was printed.
  std::string use(const std::string& name = "plans.json") const {
    testing::internal::CaptureStderr();
    PlanStore opened = store("cpu", name);
    EXPECT_EQ(opened.load(), Plans{});
    opened.save({{"p", "a"}}, 1);
    opened.save({{"q", "b"}}, 1);
    std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_EQ(std::count(printed.begin(), printed.end(), '\n'), 1) << printed;
    return printed;
  }

  template <class Body>
  static pid_t in_child(const Body& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body() ? 0 : 1);
    return child;
  }
  static bool succeeded(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }
  static Plans many(const std::string& stem, int count) {
    Plans plans;
    for (int i = 0; i < count; ++i) plans[stem + std::to_string(i)] = "direct";
    return plans;
  }

  Folder folder;
};

TEST_F(StoreTest, OpensFormatVersion1) {
  folder.write("plans.json",
               "\xEF\xBB\xBF"
               R"({"version": 1, "profiles": [{"cpu": "cpu", "host": "torch",)"
               "\r\n"
               R"("algorithms": "algorithms", "plans": [{"problem": "p", "algorithm": "a"}]}]})");
  EXPECT_EQ(store().load(), (Plans{{"p", "a"}}));
}

TEST_F(StoreTest, KeepsUsingThePlansOfOpsWhoseAlgorithmsAreUnchanged) {
  const auto with = [&](const char* algorithms) {
    return PlanStore(folder / "plans.json", {"cpu", "torch", algorithms});
  };
  with("1 conv:a,b pool:a").save({{"conv x=1", "b"}, {"pool x=1", "a"}}, 1);
  EXPECT_EQ(with("1 conv:a,b pool:a,c sort:a").load(), (PlanStore::Plans{{"conv x=1", "b"}}));
  EXPECT_TRUE(with("2 conv:a,b pool:a").load().empty());
}

TEST_F(StoreTest, KeepsOtherStampsButDoesNotUseThem) {
  store("one").save({{"p", "a"}}, 1);
  store("two").save({{"p", "b"}}, 1);
  EXPECT_EQ(store("one").load(), (Plans{{"p", "a"}}));
  EXPECT_EQ(store("two").load(), (Plans{{"p", "b"}}));
  EXPECT_EQ(store("three").load(), Plans{});
}

TEST_F(StoreTest, MergesConcurrentWriters) {
  std::vector<std::thread> writers;
  writers.reserve(8);
  for (int i = 0; i < 8; ++i) {
    writers.emplace_back([&, i] { EXPECT_TRUE(store().save({{std::to_string(i), "a"}}, 60)); });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(store().load().size(), 8);
}

TEST_F(StoreTest, SixteenProcessesLoseNoPlan) {
  std::vector<pid_t> children(16);
  for (int i = 0; i < 16; ++i) {
    children[i] = in_child([&] {
      PlanStore own = store();
      for (int k = 0; k < 5; ++k) own.save(many(std::to_string(i * 5 + k) + " ", 2), 600);
      return true;
    });
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(store().load().size(), 160);
}

TEST_F(StoreTest, AKillAtAnyMomentOfAWriteLosesNothing) {
  store().save(many("old", 100), 1);
  for (int round = 0; round < 100; ++round) {
    const pid_t child = in_child([&] {
      for (PlanStore own = store(); own.save(many("new", 5), 600);) {
      }
      return false;
    });
    std::this_thread::sleep_for(std::chrono::microseconds(round * 170));
    kill(child, SIGKILL);
    succeeded(child);
    ASSERT_GE(store().load().size(), 100);
  }
  EXPECT_TRUE(store().save(many("last", 1), 1));
  EXPECT_TRUE(store().load().contains("last0"));
}

TEST_F(StoreTest, AFullDiskLeavesTheOldStoreAndNoDraft) {
  store().save(many("old", 10), 1);
  EXPECT_TRUE(succeeded(in_child([&] {
    // Writes then fail part-way, as they do on a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{2000, 2000};
    setrlimit(RLIMIT_FSIZE, &limit);
    testing::internal::CaptureStderr();
    PlanStore own = store();
    own.save(many("new", 500), 1);
    own.save(many("newer", 500), 1);
    return std::ranges::count(testing::internal::GetCapturedStderr(), '\n') == 1;
  })));
  EXPECT_EQ(store().load(), many("old", 10));
  EXPECT_FALSE(std::filesystem::exists(folder / "plans.json.tmp"));
}

TEST_F(StoreTest, DoesNotWaitForeverOnALock) {
  const platform::FileLock held(folder / "plans.json.lock", 0);
  EXPECT_FALSE(store().save({{"p", "a"}}, 0.01));
}

TEST_F(StoreTest, DropsTheOldestWhenFull) {
  Plans many;
  for (size_t i = 0; i < PlanStore::kMaxPlans; ++i) many[std::to_string(i)] = "a";
  store().save({{"old", "a"}}, 1);
  store().save(many, 1);
  EXPECT_EQ(store().load(), many);
  for (size_t i = 0; i < PlanStore::kMaxProfiles; ++i)
    store(std::to_string(i)).save({{"p", "a"}}, 1);
  EXPECT_EQ(store().load(), Plans{});
  EXPECT_EQ(store("0").load().size(), 1);
}

TEST_F(StoreTest, SetsADamagedFileAsideWithOneWarning) {
  int count = 0;
  for (const std::string& content :
       {std::string(R"({"version": 1, "prof)"), std::string("[]"),
        std::string(R"({"version": 1, "profiles": [{"cpu": 3}]})"),
        std::string(R"({"version": "x"})"), std::string(100000, '[')}) {
    folder.write("plans.json", content);
    EXPECT_NE(use().find("is damaged"), std::string::npos);
    EXPECT_EQ(folder.read("plans.json.damaged" + (++count > 1 ? std::to_string(count) : "")),
              content);
    EXPECT_EQ(store().load().size(), 2);
  }
}

TEST_F(StoreTest, LeavesANewerStoreUntouched) {
  const std::string newer = R"({"version": 2, "anything": true})";
  folder.write("plans.json", newer);
  EXPECT_NE(use().find("newer release"), std::string::npos);
  EXPECT_EQ(folder.read("plans.json"), newer);
}

TEST_F(StoreTest, WarnsOnceIfItCannotWrite) {
  folder.write("file", "mine");
  EXPECT_NE(use("file/plans.json").find("not saved"), std::string::npos);
  EXPECT_NE(use("").find("not a regular file"), std::string::npos);
  EXPECT_EQ(folder.read("file"), "mine");
}

TEST_F(StoreTest, WritesThroughALink) {
  folder.write("real.json", "");
  std::filesystem::create_symlink("real.json", folder / "plans.json");
  store().save({{"p", "a"}}, 1);
  EXPECT_EQ(store("cpu", "real.json").load().size(), 1);
}

}  // namespace cliffless::test
