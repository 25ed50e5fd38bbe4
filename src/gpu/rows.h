// The three rows that a GPU method adds to its op's table.
#pragma once

#include "gpu/opencl.h"
#include "gpu/queue.h"

namespace cliffless::gpu {

// The table with those rows before its last, the reference.
template <auto kMethod, class Problem>
std::vector<Algorithm<Problem>> with_rows(std::vector<Algorithm<Problem>> table) {
  const Algorithm<Problem> reference = table.back();
  table.pop_back();
  table.push_back({"opencl",
                   [](const Problem& p) {
                     const Refusal reason = opencl::refusal();
                     return reason != nullptr ? reason : kMethod().refuse(p, opencl::features());
                   },
                   [](const Problem& p) {
                     const auto cost = kMethod().cost(p);
                     return opencl::estimate(cost.bytes, cost.operations);
                   },
                   [](const Problem& p) { opencl::run([&](Queue& q) { kMethod().run(q, p); }); },
                   RunsOn::kOpenCl});
  const auto on_queue = [](const Problem& p) { kMethod().run(OnQueue::current(), p); };
  table.push_back({"cuda", [](const Problem& p) { return kMethod().refuse(p, {}); },
                   // On a nominal large GPU.
                   [](const Problem& p) {
                     const auto cost = kMethod().cost(p);
                     return 5e-6 + cost.bytes / 1e12 + cost.operations / 10e12;
                   },
                   on_queue, RunsOn::kCuda});
  table.push_back({"metal",
                   [](const Problem& p) { return kMethod().refuse(p, {.float64 = false}); },
                   // On a nominal laptop's, with the wait for the result that each timing has.
                   [](const Problem& p) {
                     const auto cost = kMethod().cost(p);
                     return 200e-6 + cost.bytes / 100e9 + cost.operations / 1e12;
                   },
                   on_queue, RunsOn::kMetal});
  table.push_back(reference);
  return table;
}

}  // namespace cliffless::gpu
