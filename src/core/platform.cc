#include "core/platform.h"

#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <system_error>
#include <thread>

#include "core/page_choice.h"

namespace cliffless::platform {
namespace {

namespace fs = std::filesystem;

std::atomic<int64_t> fork_count{0};
[[maybe_unused]] const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++fork_count; });

[[noreturn]] void fail(int error, const fs::path& path) {
  throw std::system_error(error, std::generic_category(), path.string());
}

// read(folder, unified) gives one group's limit, or 0.
size_t lowest_cgroup_limit(const fs::path& membership, const fs::path& root,
                           const std::string& controller, size_t (*read)(const fs::path&, bool)) {
  size_t limit = SIZE_MAX;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    const bool unified = line.starts_with("0::");
    const auto lists = [&](char after) {
      return line.find(':' + controller + after) != std::string::npos;
    };
    if (!unified && !lists(':') && !lists(',')) continue;
    // A parent's limit binds too, and a container sees its own group as the root.
    fs::path group = fs::path(line.substr(line.find(':', line.find(':') + 1) + 1)).relative_path();
    for (;; group = group.parent_path()) {
      const size_t found = read(unified ? root / group : root / controller / group, unified);
      if (found > 0) limit = std::min(limit, found);
      if (group.empty()) break;
    }
  }
  return limit;
}

#ifdef MADV_HUGEPAGE
// Returns the seconds that it took, without those in which the thread was not running.
double fault_huge_page(char* page) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  madvise(page, kHugePage, MADV_HUGEPAGE);
  const double start = now();
  *static_cast<volatile char*>(page) = 0;
  return now() - start;
}
#endif

#ifdef __APPLE__
// Zero if there is no such setting.
template <class T>
T system_setting(const std::string& name) {
  T value{};
  size_t size = sizeof value;
  sysctlbyname(name.c_str(), &value, &size, nullptr, 0);
  return value;
}
#endif

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

void* map_pages(size_t bytes, Pages pages) {
  void* raw =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (raw == MAP_FAILED) return nullptr;
  // Mappings grow downwards. Keeping the top of this one makes it touch the one before, so that
  // their free parts can be joined.
  const size_t head = kHugePage - reinterpret_cast<uintptr_t>(raw) % kHugePage;
  char* aligned = static_cast<char*>(raw) + head;
  munmap(raw, head);
  if (head < kHugePage) munmap(aligned + bytes, kHugePage - head);
  if (pages == Pages::kUsual) return aligned;
#ifdef MADV_HUGEPAGE
  static PageChoice choice;
  const bool huge = choice.wants_huge_pages(bytes, [&] { return fault_huge_page(aligned); });
  madvise(aligned, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return aligned;
}

void unmap_pages(void* address, size_t bytes) { munmap(address, bytes); }

void discard_pages(void* address, size_t bytes) {
#ifdef __APPLE__
  // There MADV_DONTNEED only makes the pages the first to be swapped out.
  mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
#else
  madvise(address, bytes, MADV_DONTNEED);
#endif
}

size_t resident_bytes(void* address, size_t bytes) {
#ifdef __APPLE__
  std::array<char, 4096> flags{};
#else
  std::array<unsigned char, 4096> flags{};
#endif
  size_t pages = 0;
  for (size_t done = 0; done < bytes; done += flags.size() * page_size()) {
    const size_t count = std::min(flags.size(), (bytes - done) / page_size());
    if (mincore(static_cast<char*>(address) + done, count * page_size(), flags.data()) != 0)
      return bytes;
    for (size_t i = 0; i < count; ++i) pages += flags[i] & 1;
  }
  return pages * page_size();
}

size_t mappable_bytes() {
  rlimit all{}, data{};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  std::array<size_t, 6> pages{};  // the first is all mappings, and the last the data
  std::ifstream sizes("/proc/self/statm");
  for (size_t& count : pages) sizes >> count;
  const auto left = [](size_t limit, size_t used) { return limit - std::min(limit, used); };
  return std::min(left(all.rlim_cur, pages.front() * page_size()),
                  left(data.rlim_cur, pages.back() * page_size()));
}

size_t cgroup_memory_limit(const fs::path& membership, const fs::path& root) {
  return lowest_cgroup_limit(membership, root, "memory", [](const fs::path& group, bool unified) {
    size_t bytes = 0;  // also if the file is missing or holds a word, such as "max"
    std::ifstream(group / (unified ? "memory.max" : "memory.limit_in_bytes")) >> bytes;
    return bytes;
  });
}

int cgroup_cpu_quota(const fs::path& membership, const fs::path& root) {
  const size_t quota = lowest_cgroup_limit(
      membership, root, "cpu", [](const fs::path& group, bool unified) -> size_t {
        int64_t share = 0, period = 0;
        std::ifstream(group / (unified ? "cpu.max" : "cpu.cfs_quota_us")) >> share >> period;
        if (!unified) std::ifstream(group / "cpu.cfs_period_us") >> period;
        return share > 0 && period > 0 ? (share + period - 1) / period : 0;
      });
  return static_cast<int>(std::min<size_t>(quota, INT_MAX));
}

int cpu_quota() {
#ifdef __APPLE__
  return std::max(system_setting<int>("hw.activecpu"), 1);
#else
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
#endif
}

int64_t process_id() { return getpid(); }

int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

double page_fault_seconds() {
  constexpr size_t kBytes = kHugePage / 2;  // too small for a huge page
  std::chrono::duration<double> best{1};
  for (int round = 0; round < 8; ++round) {
    const auto start = std::chrono::steady_clock::now();
    void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return 0;
    for (size_t at = 0; at < kBytes; at += page_size()) static_cast<volatile char*>(pages)[at] = 1;
    munmap(pages, kBytes);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() * static_cast<double>(page_size()) / kBytes;
}

size_t memory_limit() {
  static const size_t limit = std::min(static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * page_size(),
                                       cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  return limit;
}

#ifdef __APPLE__
std::string cpu_name() {
  return system_setting<std::array<char, 256>>("machdep.cpu.brand_string").data();
}

bool cpu_has(const std::string& feature) {
  if (feature == "apple_amx") return cpu_name().starts_with("Apple M");
  const char* name = feature == "bf16" ? "FEAT_BF16" : feature == "asimdhp" ? "FEAT_FP16" : "none";
  return system_setting<int>(std::string("hw.optional.arm.") + name) != 0;
}
#else
std::string cpu_name() {
  // Virtual machines give many generations one model name, so the numbers go in too.
  std::string name;
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string value = line.substr(colon + 2);
    if (line.starts_with("model name")) {
      name.insert(0, value);
    } else if (line.starts_with("cpu family") || line.starts_with("model\t") ||
               line.starts_with("CPU implementer") || line.starts_with("CPU part")) {
      name += "/" + value;
    }
  }
  return name.empty() ? "unknown" : name;
}

bool cpu_has(const std::string& feature) {
#ifdef __aarch64__
  // Not from the list in /proc, where an emulator shows its host's features.
  constexpr unsigned kBFloat16 = 1 << 14;  // HWCAP2_BF16, which older headers lack
  if (feature == "bf16") return (getauxval(AT_HWCAP2) & kBFloat16) != 0;
  return feature == "asimdhp" && (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
#else
  static const std::string features = [] {
    std::ifstream lines("/proc/cpuinfo");
    for (std::string line; std::getline(lines, line) && !line.empty();) {
      if (line.starts_with("flags")) return line + " ";
    }
    return std::string();
  }();
  return features.find(" " + feature + " ") != std::string::npos;
#endif
}
#endif

int64_t listed_cache_bytes(const fs::path& caches, int level) {
  std::error_code missing;
  for (const fs::path& cache : fs::directory_iterator(caches, missing)) {
    int its_level = 0;
    int64_t kibibytes = 0;
    std::string type;
    std::ifstream(cache / "level") >> its_level;
    std::ifstream(cache / "type") >> type;
    std::ifstream(cache / "size") >> kibibytes;
    if (its_level == level && type != "Instruction") return kibibytes << 10;
  }
  return 0;
}

int64_t cache_bytes(int level) {
  int64_t bytes = 0;
#ifdef __APPLE__
  // Of the performance cores, whose L2 is shared and is the last level.
  bytes = system_setting<int64_t>(level == 1 ? "hw.perflevel0.l1dcachesize"
                                             : "hw.perflevel0.l2cachesize");
  if (level == 2) bytes /= std::max(system_setting<int>("hw.perflevel0.cpusperl2"), 1);
#elif defined(__x86_64__) && defined(_SC_LEVEL1_DCACHE_SIZE)
  constexpr int kNames[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
  bytes = sysconf(kNames[level - 1]);
#else
  // On Arm only the kernel knows the sizes.
  bytes = listed_cache_bytes("/sys/devices/system/cpu/cpu0/cache", level);
#endif
  constexpr int64_t kTypical[] = {32 << 10, 1 << 20, 16 << 20};
  return bytes > 0 ? bytes : kTypical[level - 1];
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  if (const std::string named = environment("CLIFFLESS_CACHE"); !named.empty()) return named;
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) {
    return xdg / "cliffless";
  }
  fs::path home = environment("HOME");
  if (home.empty()) {
    const passwd* user = getpwuid(getuid());
    home = user != nullptr ? user->pw_dir : "/";
  }
  return home / ".cache" / "cliffless";
}

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

int64_t forks() { return fork_count.load(std::memory_order_relaxed); }

bool start_background(void* (*body)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, size_t{1} << 20);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // which the new thread inherits
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  return started;
}

fs::path make_temporary_folder() {
  std::string pattern = fs::temp_directory_path() / "cliffless-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail(errno, pattern);
  return pattern;
}

bool can_write(const fs::path& path) { return access(path.c_str(), W_OK) == 0; }

void write_atomically(const fs::path& path, std::string_view content) {
  const fs::path draft = path.string() + ".tmp";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (file < 0) fail(errno, draft);
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t written = ::write(file, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (error == 0 && fsync(file) != 0) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  if (error == 0 && rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(draft.c_str());
    fail(error, path);
  }
}

FileLock::FileLock(const fs::path& path, double wait_seconds)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(errno, path);
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(wait_seconds);
  for (;;) {
    // Where the file system has no locks, going ahead risks only a lost update.
    held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
    if (held_ || std::chrono::steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // closing is not enough once a forked child shares the descriptor
  close(descriptor_);
}

}  // namespace cliffless::platform
