// The rules, on profiles whose times are made up.
#include <gtest/gtest.h>

#include <fstream>

#include "core/platform.h"
#include "doctor/findings.h"
#include "doctor/queue.h"
#include "folder.h"

namespace cliffless::test {

using doctor::DeviceQueue, doctor::Finding, doctor::Profile, doctor::Site;

class DoctorTest : public testing::Test {
 protected:
  DoctorTest() {
    profile.limits = {4, 100e9, 10e9, 1e-6};
    profile.seconds = 1;
    profile.processes = 1;
  }

  // Sound, as it takes the time that its bytes need.
  Site& site(const char* op, int64_t calls, double each, const char* device = "cpu") {
    Site& s = profile.site(profile.op(op), 0);
    s.op = op, s.device = device, s.threads = 4;
    s.arguments = {{.dtype = "float32", .bytes = static_cast<int64_t>(each * 10e9)}};
    for (int64_t i = 0; i < calls; ++i) doctor::Call{.site = &s, .host = each}.file();
    return s;
  }

  std::string kinds() {
    std::string text;
    for (const Finding& f : findings = diagnose(doctor::from_text(to_text(profile))).findings)
      text += (text.empty() ? "" : " ") + f.kind;
    return text;
  }

  Profile profile;
  std::vector<Finding> findings;
};

TEST_F(DoctorTest, SlowKernelNeedsALargeRatioAndALargeCost) {
  Site& conv = site("aten::conv1d", 100, 0.01);
  site("custom::op", 100, 0.01).arguments[0].bytes = 4000;
  EXPECT_EQ(kinds(), "");
  conv.backend = "NNPACK";
  conv.replay = {.stock = 0.01, .pooled = 0.01, .ours = 0.008, .algorithm = "direct"};
  EXPECT_EQ(kinds(), "");
  conv.replay.ours = 0.001;
  ASSERT_EQ(kinds(), "slow-kernel");
  EXPECT_NEAR(findings[0].seconds, 0.9, 1e-9);
  EXPECT_NE(findings[0].evidence.find("NNPACK"), std::string::npos);
  site("aten::add", 1000, 0.1);
  EXPECT_EQ(kinds(), "");
}

TEST_F(DoctorTest, KnowsWhichTorchvisionsHaveTheSlowLoopOnMps) {
  Site& pooling = site("torchvision::roi_align", 4, 0.2, "mps:0");
  for (const char* version : {"0.24.1", "0.25.0+cpu", ""}) {
    profile.torchvision = version;
    ASSERT_EQ(kinds(), "slow-kernel") << version;
    EXPECT_TRUE(findings[0].fix.starts_with("Upgrade torchvision to 0.26")) << findings[0].fix;
  }
  for (const char* version : {"0.26.0", "1.0.0"}) {
    profile.torchvision = version;
    EXPECT_EQ(kinds(), "") << version;
  }

  profile.torchvision = "0.25.0";
  Site& waiter = site("aten::nonzero", 4, 0.2, "mps:0");
  waiter.waits[pooling.key] = 0.79, waiter.own = 0.01;
  ASSERT_EQ(kinds(), "misattributed-wait");
  EXPECT_NE(findings[0].evidence.find("in torchvision 0.25 and earlier"), std::string::npos);
  pooling.device = "cuda:0";
  ASSERT_EQ(kinds(), "misattributed-wait");
  EXPECT_EQ(findings[0].evidence.find("MPS"), std::string::npos);
}

TEST_F(DoctorTest, KnowsWhichTorchvisionsHaveWrongGradientsOnMps) {
  site("torchvision::_roi_align_backward", 4, 0.2, "mps:0");
  profile.torchvision = "0.28.0";
  EXPECT_EQ(kinds(), "wrong-result");
  profile.torchvision = "0.29.0";
  EXPECT_EQ(kinds(), "");
}

TEST_F(DoctorTest, SortingRandomNumbersAndAlgebraHaveLimits) {
  for (const char* op : {"aten::sort", "aten::normal_", "aten::linalg_inv_ex", "aten::fft_rfft"}) {
    profile.sites.clear();
    Site& s = site(op, 10, 0.01);
    s.arguments = {{.dtype = "float32", .sizes = {100'000, 4, 4}, .bytes = 6'400'000}};
    EXPECT_EQ(kinds(), "") << op;
    s.arguments = {{.dtype = "float32", .sizes = {100, 4, 4}, .bytes = 6400}};
    EXPECT_EQ(kinds(), "slow-kernel") << op;
  }
}

TEST_F(DoctorTest, AReplayOverrulesWhatTheRecordingSuggests) {
  Site& s = site("aten::add", 100, 0.01);
  s.arguments[0].bytes = 100'000;
  s.copies = {100, 0.5, 1e6, "a strided view"};
  EXPECT_EQ(kinds(), "slow-kernel hidden-copy");
  s.replay = {.stock = 20e-6, .pooled = 20e-6, .ours = 20e-6, .algorithm = "tiled"};
  EXPECT_EQ(kinds(), "") << "the call was slow only in the program, and the copy costs nothing";
  s.replay = {.stock = 0.01, .pooled = 0.01, .ours = 0.009, .algorithm = "tiled", .serial = 20e-6};
  EXPECT_EQ(kinds(), "threads");
}

TEST_F(DoctorTest, ABetterCallNeedsAMeasuredGain) {
  Site& s = site("aten::index_put_", 100, 0.01);
  s.backward = true;
  s.replay = {.stock = 0.01, .better = 0.008, .advice = "Write it so."};
  EXPECT_EQ(kinds(), "");
  s.replay.better = 0.002;
  ASSERT_EQ(kinds(), "better-call");
  EXPECT_EQ(findings[0].fix, "Write it so.");
  EXPECT_TRUE(findings[0].backward);
  EXPECT_NEAR(findings[0].seconds, 0.8, 1e-9);
}

TEST_F(DoctorTest, ManySmallCallsAreBoundByTheHost) {
  Site& s = site("aten::add", 50'000, 5e-6);
  s.arguments[0].bytes = 64;
  s.lead_in = 0.5;
  EXPECT_EQ(kinds(), "host-bound");
  site("aten::mul", 100, 0.01);
  EXPECT_EQ(kinds(), "");
}

TEST_F(DoctorTest, FlopsSetTheLimitOfAProduct) {
  Site& product = site("aten::mm", 10, 0.01);
  product.arguments = {{.dtype = "float32", .sizes = {1000, 1000}, .bytes = 4'000'000}};
  product.output_elements = 1e6;
  EXPECT_DOUBLE_EQ(floor_seconds(product, profile.limits), 0.005);
  EXPECT_EQ(kinds(), "");
  profile.limits.core_flops *= 10;
  EXPECT_EQ(kinds(), "slow-kernel");
}

TEST_F(DoctorTest, ReplaysDecideOnThreadsAndDenormals) {
  Site& s = site("aten::mul", 100, 0.01);
  s.threads = 64;
  s.denormal_share = 0.5;
  s.replay = {.stock = 0.01, .retuned = 0.0095, .denormal = 0.0105};
  EXPECT_EQ(kinds(), "");
  s.replay = {.stock = 0.01, .retuned = 0.005, .denormal = 0.1};
  EXPECT_EQ(kinds(), "denormals threads");
  s.threads = 1;
  EXPECT_EQ(kinds(), "denormals threads");
  profile.workers = 3;
  EXPECT_EQ(kinds(), "denormals") << "the workers use the other CPUs";
}

TEST_F(DoctorTest, FaultsGraphsAndColdStarts) {
  Site& s = site("aten::add", 100, 0.01);
  s.faults = 500'000;
  s.graph_nodes = 100;
  EXPECT_EQ(kinds(), "grad-enabled page-faults");
  profile.backward_nodes = 1;
  s.first += 3, s.own += 3;
  EXPECT_EQ(kinds(), "cold-start");
  EXPECT_NEAR(findings[0].seconds, 3, 1e-9);
}

TEST_F(DoctorTest, AQueueGivesASyncOnlyWhatIsLeftOfEarlierWork) {
  for (const bool drained : {true, false}) {
    profile.sites.clear();
    Site &slow = site("aten::slow", 0, 1, "gpu"), &reader = site("aten::item", 0, 1, "gpu");
    DeviceQueue queue;
    queue.file({.site = &slow, .start = 0, .on_device = 5}, drained);
    queue.file({.site = &slow, .start = 1, .on_device = 5}, drained);
    queue.file({.site = &reader, .start = 2, .host = drained ? 0.5 : 8.5, .syncs = true}, drained);
    queue.file({.site = &reader, .start = 11, .host = 0.5, .syncs = true}, drained);
    EXPECT_DOUBLE_EQ(reader.waits[slow.key], 8);
    EXPECT_DOUBLE_EQ(reader.host, 9);
    EXPECT_DOUBLE_EQ(reader.own, 1);
    ASSERT_EQ(kinds(), "misattributed-wait");
    EXPECT_EQ(findings[0].op, "aten::slow");
  }
}

TEST_F(DoctorTest, SitesAndNamesAreBounded) {
  for (uint64_t i = 0; i < 100'000; ++i)
    profile.site(profile.op("op" + std::to_string(i % 20'000)), i);
  EXPECT_LE(profile.ops.size(), Profile::kMostOps + 1);
  EXPECT_LE(profile.sites.size(), Profile::kMostSites + profile.ops.size());
}

TEST(Platform, ReadsTheLowestCpuQuota) {
  const Folder folder;
  std::filesystem::create_directories(folder / "a/b");
  std::filesystem::create_directories(folder / "cpu");
  std::ofstream(folder / "a/cpu.max") << "250000 100000";
  std::ofstream(folder / "a/b/cpu.max") << "max 100000";
  std::ofstream(folder / "v2") << "0::/a/b\n";
  EXPECT_EQ(platform::cgroup_cpu_quota(folder / "v2", folder / ""), 3);
  std::ofstream(folder / "cpu/cpu.cfs_quota_us") << "200000";
  std::ofstream(folder / "cpu/cpu.cfs_period_us") << "100000";
  std::ofstream(folder / "v1") << "3:cpuset:/\n2:cpu,cpuacct:/\n";
  EXPECT_EQ(platform::cgroup_cpu_quota(folder / "v1", folder / ""), 2);
}

}  // namespace cliffless::test
