#include "graph/watch.h"

#include <c10/core/impl/COW.h>

#include <cstring>
#include <map>
#include <mutex>

namespace cliffless::adapter {
namespace {

// Values that live as long as somebody else holds them.
template <class Name, class Value>
class Registry {
 public:
  std::shared_ptr<Value> get(const Name& name, const auto& is_good, const auto& make) {
    const std::lock_guard lock(mutex_);
    if (values_.size() > 2 * living_ + 64) {
      std::erase_if(values_, [](const auto& entry) { return entry.second.expired(); });
      living_ = values_.size();
    }
    std::weak_ptr<Value>& entry = values_[name];
    std::shared_ptr<Value> value = entry.lock();
    if (value == nullptr || !is_good(*value)) entry = value = make();
    return value;
  }

 private:
  std::mutex mutex_;
  std::map<Name, std::weak_ptr<Value>> values_;
  size_t living_ = 0;
};

std::atomic<int64_t> watches_made{0};

// NumPy marks the storages that it has seen as not resizable, but so does torch.load. An array
// would also be an owner, beside the weight and the storage's own Python object.
bool may_have_array(const auto& storage) {
  size_t owners = 1;
  if constexpr (requires { storage.pyobj_slot()->load_pyobj(); })
    owners += storage.pyobj_slot()->load_pyobj() != nullptr ? 1 : 0;
  return !storage.resizable() &&
         c10::raw::intrusive_ptr::use_count(const_cast<c10::StorageImpl*>(&storage)) > owners;
}

}  // namespace

// All plans share a storage's watch. Else one that marked it again would hide a change from
// another.
std::shared_ptr<const Watch> Watch::of(const at::Tensor& weight) {
  static auto* const watches = new Registry<const c10::StorageImpl*, const Watch>;
  c10::StorageImpl& storage = *storage_of(weight);
  return watches->get(
      &storage, [](const Watch& watch) { return watch.is_intact(); },
      [&]() -> std::shared_ptr<const Watch> {
        if (may_have_array(storage) || storage.nbytes() == 0 ||
            !c10::impl::cow::lazy_clone_storage(storage))
          return nullptr;
        return std::make_shared<const Watch>(weight);
      });
}

Watch::Watch(const at::Tensor& weight)
    : pinned_(weight.storage().getWeakStorageImpl()),
      storage_(*storage_of(weight)),
      context_(storage_.data_ptr().get_context()),
      glimpse_(glimpse()),
      number_(watches_made++) {}

// A pointer that was taken before the mark can write unseen. The first and last bytes reveal that,
// if it has replaced the whole weight.
uint64_t Watch::glimpse() const {
  const auto* const data = static_cast<const char*>(storage_.data());
  const size_t count = std::min<size_t>(storage_.nbytes(), 8);
  uint64_t first = 0, last = 0;
  std::memcpy(&first, data, count);
  std::memcpy(&last, data + storage_.nbytes() - count, count);
  return first * 0x9E3779B97F4A7C15 + last;
}

bool Watch::is_intact() const {
  const c10::DataPtr& data = storage_.data_ptr();
  if (!c10::impl::cow::is_cow_data_ptr(data) || data.get_context() != context_ ||
      glimpse() != glimpse_)
    is_broken_ = true;
  return !is_broken_;
}

std::shared_ptr<Prepared> prepared_for(const std::vector<int64_t>& weights, int64_t bytes) {
  static auto* const forms = new Registry<std::vector<int64_t>, Prepared>;
  return forms->get(
      weights, [](const Prepared&) { return true; },
      [&] { return Prepared::if_there_is_room(bytes); });
}

}  // namespace cliffless::adapter
