#include "gpu/runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "core/log.h"
#include "core/platform.h"
#include "gpu/queue.h"

namespace cliffless::gpu {
namespace {

thread_local bool hurried = false;
thread_local Queue* current_queue = nullptr;
std::atomic<bool> stopping{false};

// One background compilation at a time takes at most one core from the program.
std::mutex*& compiler_mutex() {
  static auto* mutex = new std::mutex;
  return mutex;
}

}  // namespace

Library::Library(const std::vector<std::string>& names) {
  std::string first_error;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (const char* error = dlerror(); first_error.empty()) first_error = error;
  }
  throw std::runtime_error(first_error);
}

Library::Symbol Library::find(const char* name, const char* older_name) const {
  if (void* address = dlsym(handle_, name)) return {address};
  if (older_name != nullptr) return find(older_name);
  throw std::runtime_error(std::string("the library lacks ") + name);
}

std::string as_word(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

void Health::claim() {
  static const bool watching = [] {
    compiler_mutex();
    platform::at_fork(nullptr, nullptr, [] {
      compiler_mutex() = new std::mutex;  // its holder was left behind
    });
    return true;
  }();
  int64_t unclaimed = -1;
  if (watching) forks_at_claim_.compare_exchange_strong(unclaimed, platform::forks());
}

Refusal Health::refusal() const {
  if (const int64_t claimed = forks_at_claim_; claimed >= 0 && claimed != platform::forks())
    return "the GPU's context belongs to the parent process";
  return failed_ ? "its runtime is missing, or has failed" : nullptr;
}

void Health::warn_once(const std::string& text) {
  if (!warned_.exchange(true)) warn(text);
}

void Health::give_up(const std::string& why) {
  failed_ = true;
  warn_once(std::string("running without the ") + name_ + " kernels: " + why);
}

void Health::out_of_memory(const std::string& why) {
  warn_once(std::string("the ") + name_ +
            " device is out of memory, so PyTorch's kernel ran: " + why);
  throw Unavailable(why);
}

OnQueue::OnQueue(Queue& queue) : outer_(std::exchange(current_queue, &queue)) {}
OnQueue::~OnQueue() { current_queue = outer_; }
Queue& OnQueue::current() { return *current_queue; }

Hurry::Hurry(bool on) : outer_(std::exchange(hurried, on)) {}
Hurry::~Hurry() { hurried = outer_; }

void* Programs::get(const std::string& name) {
  std::unique_lock lock(mutex_);
  std::shared_future<Binary>& entry = binaries_[name];
  if (!entry.valid()) {
    static const int registered = std::atexit(&stop_compiling);
    (void)registered;
    const auto compile = [this, name] {
      const std::lock_guard one_at_a_time(*compiler_mutex());
      if (stopping) throw NotReady();
      return compile_(name);
    };
    try {
      entry = std::async(std::launch::async, compile);
    } catch (const std::system_error& error) {
      health_.fail(std::string("there is no thread to compile on: ") + error.what());
    }
  }
  const std::shared_future<Binary> binary = entry;
  lock.unlock();
  if (hurried && binary.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    throw NotReady();
  try {
    return binary.get().get();
  } catch (const Unavailable&) {
    throw;
  } catch (const std::exception& error) {
    health_.fail("compiling " + name + " failed: " + error.what());
  }
}

std::vector<std::string> Programs::names() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> result;
  result.reserve(binaries_.size());
  for (const auto& entry : binaries_) result.push_back(entry.first);
  return result;
}

void stop_compiling() {
  stopping = true;
  const std::lock_guard lock(*compiler_mutex());
}

}  // namespace cliffless::gpu
