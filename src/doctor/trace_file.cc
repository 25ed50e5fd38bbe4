#include "doctor/trace_file.h"

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "cliffless/error.h"
#include "doctor/trace.h"

namespace cliffless::doctor {
namespace {

constexpr unsigned kChunk = 1 << 18;

// The length of the character at `at`, which may pass `end`, or 0 if it is invalid.
size_t character_length(const char* at, const char* end) {
  const auto lead = static_cast<uint8_t>(*at);
  const size_t length = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t i = 1; i < length && at + i < end; ++i, low = 0x80, high = 0xBF) {
    if (static_cast<uint8_t>(at[i]) < low || static_cast<uint8_t>(at[i]) > high) return 0;
  }
  return length;
}

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& path)
    : buffer_(kChunk + 4), file_(gzopen(path.c_str(), "rb")) {
  if (file_ == nullptr)
    throw Error("cannot read " + path.string() + ": " + std::generic_category().message(errno));
  gzbuffer(file_, kChunk);
}

bool TraceFile::refill() {
  if (ended_) return false;
  if (held_ > 0) std::memmove(buffer_.data(), end_, held_);
  const int count = gzread(file_, buffer_.data() + held_, kChunk);
  since_progress_ += kChunk;
  if (since_progress_ > Trace::kLongestValue) {
    fault_ = "a value is longer than the limit of " + std::to_string(Trace::kLongestValue >> 20) +
             " MiB";
  } else if (count < 0) {
    int code = 0;
    gzerror(file_, &code);
    fault_ =
        code == Z_ERRNO ? std::generic_category().message(errno) : "the compressed data is damaged";
  }
  ended_ = count <= 0 || !fault_.empty();
  if (ended_) return false;

  at_ = buffer_.data();
  end_ = at_ + std::exchange(held_, 0) + count;
  char bits = 0;
  for (const char* at = at_; at < end_; ++at) bits = static_cast<char>(bits | *at);
  for (char* at = at_; (bits & 0x80) != 0 && at < end_;) {
    const size_t length = (*at & 0x80) == 0 ? 1 : character_length(at, end_);
    if (length == 0) *at = '?';
    if (at + length > end_) {
      held_ = end_ - at;
      end_ = at;
    }
    at += std::max<size_t>(length, 1);
  }
  return at_ != end_ || refill();
}

}  // namespace cliffless::doctor
