// Everything that Cliffless asks of the operating system. It is the only C++ that differs by
// system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace cliffless::platform {

inline constexpr size_t kHugePage = size_t{2} << 20;

size_t page_size();

// A huge page is quicker to fault in and to address, but one write makes all of it resident.
enum class Pages : uint8_t { kUsual, kHugeIfQuick };

// Fresh memory, aligned to huge pages; nullptr if refused. `bytes` is a multiple of kHugePage.
void* map_pages(size_t bytes, Pages pages);
// These three take any page-aligned part of what map_pages gave, across mappings too.
void unmap_pages(void* address, size_t bytes);
// Gives the memory back, and keeps the addresses.
void discard_pages(void* address, size_t bytes);
size_t resident_bytes(void* address, size_t bytes);

// How much more this process may map under `ulimit -v` and `ulimit -d`; SIZE_MAX if it has neither.
size_t mappable_bytes();

// RAM, or this process's cgroup limit where that is lower.
size_t memory_limit();
// The lowest limit on `membership` (the form of /proc/self/cgroup) under `root`, or SIZE_MAX.
size_t cgroup_memory_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& root);

// How many CPUs this process may use: its affinity, or its cgroup's quota where that is lower.
int cpu_quota();
// The lowest quota on `membership` under `root`, rounded up, or INT_MAX.
int cgroup_cpu_quota(const std::filesystem::path& membership, const std::filesystem::path& root);

int64_t process_id();
// Of all this process's threads so far.
int64_t page_faults();
// Measured: the cost of touching a fresh page, and of giving it back.
double page_fault_seconds();

std::string cpu_name();
// Whether the system lists a feature such as "amx_bf16" for the processor.
bool cpu_has(const std::string& feature);
// The data cache of one core at level 1 or 2, or the shared one at level 3.
int64_t cache_bytes(int level);
// The same from a folder in the form of /sys/devices/system/cpu/cpu0/cache; 0 if it is not there.
int64_t listed_cache_bytes(const std::filesystem::path& caches, int level);

// The variable's value; empty if it is not set.
std::string environment(const char* name);
// CLIFFLESS_CACHE, or `cliffless` in the user's cache folder.
std::filesystem::path cache_folder();

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());
// It is higher in a forked child than in its parent.
int64_t forks();

// Runs body(argument) on a detached thread that has a small stack and takes no signals. Returns
// whether it could be started.
bool start_background(void* (*body)(void*), void* argument);

// A new one that only this user can open. Throws std::system_error.
std::filesystem::path make_temporary_folder();

bool can_write(const std::filesystem::path& path);

// Replaces the file in one step. The caller holds a FileLock for it. Throws std::system_error.
void write_atomically(const std::filesystem::path& path, std::string_view content);

// An exclusive lock between processes, which ends with its holder. Throws std::system_error.
class FileLock {
 public:
  FileLock(const std::filesystem::path& path, double wait_seconds);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  bool held() const { return held_; }

 private:
  int descriptor_;
  bool held_ = false;
};

}  // namespace cliffless::platform
