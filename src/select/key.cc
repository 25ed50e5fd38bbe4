#include "select/key.h"

#include <algorithm>
#include <bit>

namespace cliffless {

Key Key::bucketed() const {
  Key bucket = *this;
  for (int i = 0; i < count_; ++i) {
    if ((varying_ >> i & 1) == 0 || values_[i] < 4) continue;
    const int dropped = static_cast<int>(std::bit_width(static_cast<uint64_t>(values_[i]))) - 2;
    bucket.values_[i] = values_[i] >> dropped << dropped;
  }
  return bucket;
}

std::string Key::text() const {
  std::string text;
  text.reserve(160);
  for (int i = 0; i < count_; ++i) {
    text += labels_[i];
    if ((words_ >> i & 1) != 0) {
      text += reinterpret_cast<const char*>(values_[i]);  // NOLINT(performance-no-int-to-ptr)
    } else {
      text += std::to_string(values_[i]);
    }
  }
  return text;
}

bool Key::operator==(const Key& other) const {
  return count_ == other.count_ &&
         std::equal(values_.begin(), values_.begin() + count_, other.values_.begin()) &&
         std::equal(labels_.begin(), labels_.begin() + count_, other.labels_.begin());
}

size_t Key::Hash::operator()(const Key& key) const {
  // The multiplications do not depend on each other, so they overlap.
  uint64_t hash = 0;
  for (int i = 0; i < key.count_; ++i) {
    // Flags differ only in their labels.
    const auto label = reinterpret_cast<uintptr_t>(key.labels_[i]);
    hash = std::rotl(hash, 11) +
           (static_cast<uint64_t>(key.values_[i]) + (label << 20)) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

}  // namespace cliffless
