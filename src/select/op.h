// An op is a name, a way to check and name its problems, and a table of algorithms.
#pragma once

#include <atomic>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "cliffless/error.h"
#include "core/terms.h"
#include "core/unavailable.h"
#include "select/key.h"

namespace cliffless {

// Why something cannot be done, as a string literal; nullptr if it can.
using Refusal = const char*;

// The estimate of a candidate that runs only when forced.
inline constexpr double kNever = std::numeric_limits<double>::infinity();

// Candidates are numbered: the host's own kernel, then the rows of the op's table.
inline constexpr int kStock = 0;
inline constexpr int kNoCandidate = -1;
inline constexpr int kMaxCandidates = 16;
// One bit for each candidate.
using Candidates = uint32_t;

// The first two serve CPU tensors.
enum class RunsOn : uint8_t { kCpu, kOpenCl, kCuda, kMetal, kOtherDevices };

// The algorithm may well work at a later call.
class __attribute__((visibility("default"))) NotReady : public Unavailable {
 public:
  NotReady() : Unavailable("its kernel is being compiled") {}
};

// Logs and surveys leave out the candidates that are refused for this reason.
inline constexpr std::string_view kWrongDevice = "it serves tensors on another device";

template <class Problem>
struct Algorithm {
  const char* name;
  // The first two are given valid problems whose outputs have a layout but perhaps no data yet.
  Refusal (*refuse)(const Problem&);
  double (*estimate)(const Problem&);  // seconds
  void (*run)(const Problem&);
  RunsOn runs_on = RunsOn::kCpu;
  // False if rounding errors carry inputs into outputs that do not depend on them.
  bool is_local = true;
  // Optional. It does what depends on weights alone, if that is not done yet, so that no clock
  // counts it against the algorithm.
  void (*prepare)(const Problem&) = nullptr;

  Refusal refuse_on_cpu(const Problem& problem) const {
    return runs_on == RunsOn::kCpu ? refuse(problem) : kWrongDevice.data();
  }
};

template <class Problem>
Refusal accept_all(const Problem& /*problem*/) {
  return nullptr;
}

// The row that ends every table: the plain definition, in scalar float64.
template <class Problem>
constexpr Algorithm<Problem> reference_algorithm(void (*run)(const Problem&)) {
  return {"reference", &accept_all<Problem>, [](const Problem&) { return kNever; }, run};
}

// The op written in the host's own ops, which the host therefore judges and runs.
template <class Problem>
constexpr Algorithm<Problem> lowering_algorithm() {
  return {"lowering", &accept_all<Problem>, nullptr, nullptr, RunsOn::kOtherDevices};
}

// An op's name, and PyTorch's ops that it serves. Those are words as in "mm torchvision::nms", and
// stand for their in-place and `out=` forms too.
struct Coverage {
  const char* name;
  std::string serves{};
  std::string serves_in_part{};  // only for some arguments, so the doctor does not count on them
  std::string lowers{};          // it keeps them from falling back to the CPU on other devices
  // Programs call it all the time, and so do other ops. Its hook leaves small tensors to stock.
  bool is_cheap = false;
  std::vector<const char*> functions{};  // what its problem strings give as `function`

  // Of a cheap op that is a table of functions.
  template <class Rows>
  static Coverage of_rows(const char* name, const Rows& rows) {
    Coverage all{.name = name, .is_cheap = true};
    for (const auto& row : rows) {
      all.serves += std::string(" ") + row.serves;
      all.serves_in_part += std::string(" ") + row.serves_in_part;
      all.functions.push_back(row.name);
    }
    return all;
  }
};

// What the selector and the settings see of an op.
struct OpInfo {
  const char* name;
  std::vector<const char*> candidates;
  Coverage coverage{};
  int opencl = kNoCandidate;  // its estimate knows too little of the GPU to make it a first choice
  int cuda = kNoCandidate, metal = kNoCandidate;
  Candidates not_local = 0;  // see Algorithm::is_local
  std::atomic<bool> excluded{false};
  std::atomic<Candidates> excluded_candidates{0};
  std::atomic<int> forced{kNoCandidate};

  int find(std::string_view candidate) const {
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (candidate == candidates[i]) return static_cast<int>(i);
    }
    return kNoCandidate;
  }
};

template <class Problem>
struct Op : OpInfo {
  using Check = Refusal (*)(const Problem&);
  using Describe = void (*)(const Problem&, Key&);
  // The plain definition at one row-major position of one output. Outputs are numbered in the order
  // in which PyTorch's op returns them.
  using Exact = Terms (*)(const Problem&, int output, int64_t place);

  // An op that only selects or moves values needs no `definition`.
  Op(const Coverage& covered, Check check, Describe describer,
     std::vector<Algorithm<Problem>> table, Exact definition = nullptr)
      : OpInfo{covered.name, {"stock"}, covered},
        invalid(check),
        describe(describer),
        exact(definition),
        algorithms(std::move(table)) {
    for (const auto& row : algorithms) {
      if (!row.is_local) not_local |= Candidates{1} << candidates.size();
      candidates.push_back(row.name);
    }
    if (candidates.size() > kMaxCandidates)
      throw Error(std::string(name) + " has more algorithms than kMaxCandidates allows");
    opencl = find("opencl");
    cuda = find("cuda");
    metal = find("metal");
  }

  const Algorithm<Problem>& algorithm(int candidate) const { return algorithms[candidate - 1]; }

  Key key(const Problem& problem) const {
    Key result(name);
    describe(problem, result);
    return result;
  }

  struct Choice {
    const Algorithm<Problem>* algorithm;
    double seconds;
  };
  // By estimate, for a valid problem.
  Choice best(const Problem& problem, Candidates barred = 0) const {
    Choice choice{&algorithms.back(), kNever};
    for (const auto& row : algorithms) {
      barred >>= 1;
      if ((barred & 1) != 0) continue;
      const double seconds = row.refuse_on_cpu(problem) != nullptr ? kNever : row.estimate(problem);
      if (seconds < choice.seconds) choice = {&row, seconds};
    }
    return choice;
  }

  // For callers that have no stock kernel.
  void run(const Problem& problem) const {
    if (const Refusal reason = invalid(problem)) {
      throw Error(key(problem).text() + ": " + reason);
    }
    best(problem).algorithm->run(problem);
  }

  Check invalid;
  Describe describe;
  Exact exact;
  std::vector<Algorithm<Problem>> algorithms;
};

}  // namespace cliffless
