#include "doctor/trace_file.h"

#include <cerrno>
#include <cstring>
#include <string_view>
#include <system_error>

#include "cliffless/error.h"
#include "doctor/trace.h"

namespace cliffless::doctor {
namespace {

constexpr unsigned kChunk = 1 << 18;
constexpr size_t kLookahead = 16;

// The length of the character at `at`, or 0 if it is invalid.
size_t character_length(const char* at, const char* end) {
  const auto lead = static_cast<uint8_t>(*at);
  const size_t length = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (at + length > end) return 0;
  for (size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (static_cast<uint8_t>(at[i]) < low || static_cast<uint8_t>(at[i]) > high) return 0;
  }
  return length;
}

// `colon` may end a key. Profilers print a bandwidth of inf or nan, which JSON does not have.
void zero_non_finite(char* colon, const char* end) {
  char* at = colon + 1;
  while (at < end && at < colon + 4 && (*at == ' ' || *at == '-')) ++at;
  if (at == end || ((*at | 0x20) != 'i' && (*at | 0x20) != 'n')) return;
  for (const std::string_view word : {"Infinity", "inf", "NaN", "nan"}) {
    if (!std::string_view(at, end - at).starts_with(word)) continue;
    std::memset(at, ' ', word.size());
    *at = '0';
  }
}

// Mends what starts before `stop`, and returns where that ends.
char* mend(char* at, char* stop, const char* end) {
  char bits = 0;
  for (const char* byte = at; byte < stop; ++byte) bits = static_cast<char>(bits | *byte);
  for (char* byte = at; byte < stop && byte + 1 < end; ++byte) {
    if (byte[1] == ':' && byte[0] == '"') zero_non_finite(byte + 1, end);
  }
  if ((bits & 0x80) == 0) return stop;
  while (at < stop) {
    const size_t length = (*at & 0x80) == 0 ? 1 : character_length(at, end);
    if (length == 0) *at = '?';
    at += std::max<size_t>(length, 1);
  }
  return at;
}

}  // namespace

TraceFile::TraceFile(const std::filesystem::path& path)
    : buffer_(kChunk + kLookahead), file_(gzopen(path.c_str(), "rb")) {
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
  } else if (count == 0 && gztell(file_) == 0 && gzdirect(file_) == 0) {
    // zlib 1.3.2 reports no error for damage before the first byte that it decodes.
    fault_ = "the compressed data is damaged or empty";
  }
  const bool last = count <= 0 || !fault_.empty();
  const size_t size = held_ + std::max(count, 0);
  ended_ = last && (size == 0 || since_progress_ > Trace::kLongestValue);
  if (ended_) return false;

  at_ = buffer_.data();
  end_ = mend(at_, at_ + size - (last ? 0 : std::min(size, kLookahead)), at_ + size);
  held_ = at_ + size - end_;
  return at_ != end_ || refill();
}

}  // namespace cliffless::doctor
