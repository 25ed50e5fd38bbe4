// What the GPU runtimes share: loading a library, failing, and compiling on a thread.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "select/op.h"

namespace cliffless::gpu {

// A shared library that stays loaded. Its members throw std::runtime_error.
class Library {
 public:
  // Converts to the function pointer that it initialises.
  struct Symbol {
    template <class Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };

  // The first of these that loads.
  explicit Library(const std::vector<std::string>& names);

  Symbol find(const char* name, const char* older_name = nullptr) const;

 private:
  void* handle_ = nullptr;
};

// A device's name as one word of a key.
std::string as_word(std::string name);

// Whether one runtime may be used.
class Health {
 public:
  explicit Health(const char* name) : name_(name) {}

  // The driver is about to be loaded, so children that are forked from now on must not use it.
  void claim();
  Refusal refusal() const;

  // Each gives the runtime's one warning. After the first, it refuses every call.
  void give_up(const std::string& why);
  [[noreturn]] void out_of_memory(const std::string& why);
  [[noreturn]] void fail(const std::string& why) {
    give_up(why);
    throw Unavailable(why);
  }

 private:
  void warn_once(const std::string& text);

  const char* name_;
  std::atomic<bool> failed_{false}, warned_{false};
  std::atomic<int64_t> forks_at_claim_{-1};
};

// While one lives, a kernel that this thread needs and that is not compiled yet throws NotReady,
// and is compiled in the background. Otherwise the thread waits for it.
class Hurry {
 public:
  explicit Hurry(bool on);
  ~Hurry();
  Hurry(const Hurry&) = delete;
  Hurry& operator=(const Hurry&) = delete;

 private:
  bool outer_;
};

// One device's compiled programs, by name.
class Programs {
 public:
  using Binary = std::shared_ptr<void>;
  // It throws std::runtime_error with the compiler's log.
  using Compile = std::function<Binary(const std::string& name)>;

  Programs(Health& health, Compile compile) : health_(health), compile_(std::move(compile)) {}

  void* get(const std::string& name);
  std::vector<std::string> names();

 private:
  Health& health_;
  Compile compile_;
  std::mutex mutex_;
  std::map<std::string, std::shared_future<Binary>> binaries_;
};

// Waits for the compilation that is under way, and starts no other. Exit would tear a compiler down
// under it.
void stop_compiling();

}  // namespace cliffless::gpu
