// `cliffless run -- COMMAND` preloads this into the command and all its children, so it needs libc
// alone. In a process that started with libtorch and without Python, it asks cliffless._native for
// that libtorch's adapter, and loads it. In any other it does nothing.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../torch/entry.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header

namespace {

// The lines of the answer. The last five are the doctor's, and the folder is empty without one.
enum { kCore, kAdapter, kBuild, kEnable, kFolder, kSkip, kDuration, kVerify, kTrace, kLines };

void give_up(const char* why) {
  std::fprintf(stderr, "cliffless: warning: running without Cliffless: %s\n", why);
}

// Each line ends with a zero byte. False if the helper failed, which has then said why.
bool ask(const char* python, const char* libtorch, char* answer, size_t room, const char** lines) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const char* words[] = {python, "-m", "cliffless._native", libtorch, nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, python, &actions, nullptr, const_cast<char**>(words), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  size_t size = 0;
  for (ssize_t count = 1; error == 0 && (count > 0 || (count < 0 && errno == EINTR));) {
    count = read(ends[0], answer + size, room - size);
    size += count > 0 ? count : 0;
  }
  close(ends[0]);
  error == 0 ? static_cast<void>(waitpid(child, nullptr, 0)) : give_up(std::strerror(error));
  int found = 0;
  for (size_t at = 0, start = 0; at < size && found < kLines; ++at) {
    if (answer[at] == '\0') lines[found++] = answer + start, start = at + 1;
  }
  return found == kLines;
}

__attribute__((constructor)) void start() {
  const char* python = std::getenv("_CLIFFLESS_PYTHON");
  if (python == nullptr || dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr) return;
  // at::get_num_threads(), which every libtorch has.
  void* symbol = dlsym(RTLD_DEFAULT, "_ZN2at15get_num_threadsEv");
  Dl_info libtorch;
  if (symbol == nullptr || dladdr(symbol, &libtorch) == 0) return static_cast<void>(dlerror());

  // A program that links the adapter has it already.
  Dl_info own;
  const void* entry = dlsym(RTLD_DEFAULT, "cliffless_install");
  const bool linked = entry != nullptr && dladdr(entry, &own) != 0;
  static char answer[16384];
  const char* lines[kLines];
  if (!ask(python, linked ? "" : libtorch.dli_fname, answer, sizeof answer, lines)) return;
  void* adapter = RTLD_DEFAULT;
  if (linked) {
    dlopen(own.dli_fname, RTLD_NOW);  // which runs its constructors, if ours came first
  } else {
    adapter =
        dlopen(lines[kCore], RTLD_NOW) != nullptr ? dlopen(lines[kAdapter], RTLD_NOW) : nullptr;
    if (adapter == nullptr) return give_up(dlerror());
  }
#define CLIFFLESS_FIND(name) reinterpret_cast<decltype(&name)>(dlsym(adapter, #name))
  const char* failure = CLIFFLESS_FIND(cliffless_install)(lines[kBuild]);
  if (failure == nullptr && *lines[kEnable] == '1') failure = CLIFFLESS_FIND(cliffless_enable)();
  if (failure != nullptr) return give_up(failure);
  if (*lines[kFolder] == '\0') return;
  CLIFFLESS_FIND(cliffless_start_recording)
  (lines[kFolder], std::strtod(lines[kSkip], nullptr), std::strtod(lines[kDuration], nullptr),
   *lines[kVerify] == '1', *lines[kTrace] == '1');
}

}  // namespace
