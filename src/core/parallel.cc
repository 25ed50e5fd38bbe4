#include "core/parallel.h"

#include <algorithm>
#include <exception>
#include <vector>

#include "cliffless/threads.h"

namespace cliffless {
namespace {

// Waking a spinning OpenMP thread and waiting for it takes 1 to 2 us.
constexpr double kSecondsPerWorker = 4e-6;

std::atomic<const ThreadHost*> current_host{nullptr};

struct Job {
  FunctionRef<void(Tasks&)> body;
  std::vector<Tasks::Share> shares;
  std::atomic_flag failed{};
  std::exception_ptr error{};

  static void work(void* context, int worker) {
    Job& job = *static_cast<Job*>(context);
    Tasks tasks(job.shares, worker);
    try {
      job.body(tasks);
    } catch (...) {
      if (!job.failed.test_and_set()) job.error = std::current_exception();
    }
  }
};

}  // namespace

void set_thread_host(const ThreadHost* host) { current_host = host; }

int thread_count() {
  const ThreadHost* host = current_host;
  return host != nullptr ? std::max(host->count(), 1) : 1;
}

int workers_for(double seconds) {
  if (seconds < 2 * kSecondsPerWorker) return 1;
  return static_cast<int>(std::min<double>(thread_count(), seconds / kSecondsPerWorker));
}

void parallel(int64_t tasks, int workers, FunctionRef<void(Tasks&)> body) {
  workers = static_cast<int>(std::min<int64_t>(workers, tasks));
  const ThreadHost* host = current_host;
  if (workers <= 1 || host == nullptr) {
    Tasks::Share all;
    all.end = tasks;
    Tasks supply({&all, 1}, 0);
    body(supply);
    return;
  }
  Job job{body, std::vector<Tasks::Share>(workers)};
  for (int w = 0; w < workers; ++w) {
    job.shares[w].next = tasks * w / workers;
    job.shares[w].end = tasks * (w + 1) / workers;
  }
  host->run(workers, &Job::work, &job);
  if (job.error) std::rethrow_exception(job.error);
}

void parallel_each(int64_t tasks, int workers, FunctionRef<void(int64_t)> body) {
  parallel(tasks, workers, [&](Tasks& supply) {
    for (int64_t task = 0; supply.next(task);) body(task);
  });
}

}  // namespace cliffless
