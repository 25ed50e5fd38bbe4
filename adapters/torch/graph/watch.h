// Vouches that a weight has not changed. Its storage is marked copy-on-write, with no second owner.
// Whoever then asks for a pointer to write through takes that mark off, and no data is copied.
#pragma once

#include <memory>

#include "graph/trace.h"
#include "ops/layer/prepared.h"

namespace cliffless::adapter {

class Watch {
 public:
  // Null if others may write to the memory unseen: it is shared, mapped, or a NumPy array's too.
  static std::shared_ptr<const Watch> of(const at::Tensor& weight);

  explicit Watch(const at::Tensor& weight);

  // For the storage that it was made for. Once false, it stays so.
  bool is_intact() const;
  // No two watches have the same.
  int64_t number() const { return number_; }

 private:
  uint64_t glimpse() const;

  const WeakStorage pinned_;
  c10::StorageImpl& storage_;
  const void* const context_;
  const uint64_t glimpse_;
  const int64_t number_;
  mutable std::atomic<bool> is_broken_{false};
};

// The forms of weights that these numbers name: their watches, and their views. See
// Prepared::if_there_is_room() for `bytes`.
std::shared_ptr<Prepared> prepared_for(const std::vector<int64_t>& weights, int64_t bytes);

}  // namespace cliffless::adapter
