#include "core/chore.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/platform.h"

namespace cliffless {
namespace {

constexpr int64_t kNoThread = -1;
// A chore that takes long runs less often, so that it uses at most this share of a core.
constexpr double kLargestShare = 0.02;

}  // namespace

void Chore::request() {
  requested_ = true;
  const int64_t here = platform::forks();
  if (thread_in_ == here || thread_in_.exchange(here) == here) return;
  const auto body = [](void* chore) -> void* {
    static_cast<Chore*>(chore)->loop();
    return nullptr;
  };
  if (!platform::start_background(body, this)) thread_in_ = kNoThread;
}

void Chore::loop() {
  using Seconds = std::chrono::duration<double>;
  const int64_t here = platform::forks();
  for (Seconds pause(delay_seconds_);;) {
    std::this_thread::sleep_for(pause);
    requested_ = false;
    const auto start = std::chrono::steady_clock::now();
    bool again = false;
    try {
      again = work_();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it must not end the program
    }
    pause = std::max(Seconds(delay_seconds_),
                     Seconds(std::chrono::steady_clock::now() - start) / kLargestShare);
    if (again || requested_) continue;
    thread_in_ = kNoThread;
    // A request in between found the thread still here, or has started the next one.
    if (!requested_ || thread_in_.exchange(here) == here) return;
  }
}

}  // namespace cliffless
