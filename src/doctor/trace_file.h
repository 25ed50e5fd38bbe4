#pragma once

#include <zlib.h>

#include <cstdint>
#include <filesystem>
#include <iterator>
#include <string>
#include <vector>

namespace cliffless::doctor {

// The bytes of a plain or gzipped file, for a JSON parser. Profilers copy names as they find them,
// so what is not UTF-8 becomes a question mark. A value of inf or nan becomes 0.
class TraceFile {
 public:
  // Throws Error.
  explicit TraceFile(const std::filesystem::path& path);
  ~TraceFile() { gzclose(file_); }
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;

  struct Iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    reference operator*() const { return *file->at_; }
    Iterator& operator++() {
      ++file->at_;
      return *this;
    }
    // Only ever against the end.
    bool operator!=(const Iterator& /*end*/) const {
      return file->at_ != file->end_ || file->refill();
    }

    TraceFile* file;
  };

  // The parser has finished a value. The stream ends if one outgrows Trace::kLongestValue.
  void progress() { since_progress_ = 0; }
  bool ended() const { return ended_; }
  // Why it ended early, if it did.
  const std::string& fault() const { return fault_; }

 private:
  bool refill();

  std::vector<char> buffer_;
  gzFile file_;
  char *at_ = nullptr, *end_ = nullptr;
  size_t held_ = 0;  // bytes after end_, which are not mended yet
  size_t since_progress_ = 0;
  bool ended_ = false;
  std::string fault_;
};

}  // namespace cliffless::doctor
