// Between PyTorch's tensors and the core's views.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_strided.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "cliffless/ops.h"
#include "core/platform.h"
#include "gpu/cuda.h"
#include "select/op.h"

namespace cliffless::adapter {

using OptionalTensor = std::optional<at::Tensor>;
using Pair = std::tuple<at::Tensor, at::Tensor>;
using Triple = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

// In the order of DType.
inline constexpr std::array kScalarTypes = {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16,
                                            at::kBool,  at::kByte,   at::kChar, at::kShort,
                                            at::kInt,   at::kLong};

inline std::optional<DType> dtype_of(at::ScalarType type) {
  const auto* found = std::find(kScalarTypes.begin(), kScalarTypes.end(), type);
  if (found == kScalarTypes.end()) return std::nullopt;
  return static_cast<DType>(found - kScalarTypes.begin());
}

// Stock's kernels pass on the names of dimensions, in the releases that have them.
template <class Tensor>
bool is_named(const Tensor& tensor) {
  if constexpr (requires { tensor.has_names(); }) return tensor.has_names();
  return false;
}

// The view of an output that is not allocated yet.
inline View planned(at::IntArrayRef sizes, DType dtype,
                    at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  View view{nullptr, dtype, static_cast<int>(sizes.size())};
  std::copy(sizes.begin(), sizes.end(), view.size.begin());
  const bool channels_last = format != at::MemoryFormat::Contiguous;
  uint64_t stride = 1;  // absurd sizes wrap around here, and are refused by allocate()
  const auto place = [&](int dim) {
    view.stride[dim] = static_cast<int64_t>(stride);
    stride *= view.size[dim];
  };
  if (channels_last) place(1);
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    if (dim != 1 || !channels_last) place(dim);
  }
  return view;
}

// The tests have a PrivateUse1 device stand in for CUDA, or with this library for MPS.
inline const std::string& metal_stand_in() {
  static const std::string path = platform::environment("_CLIFFLESS_METAL_STAND_IN");
  return path;
}
inline bool is_cuda(c10::Device device) {
  return device.is_cuda() || (device.is_privateuseone() && !gpu::cuda::stand_in().empty());
}
inline bool is_metal(c10::Device device) {
  return device.is_mps() || (device.is_privateuseone() && !metal_stand_in().empty());
}

// An MPS tensor has no address: Metal takes a buffer and an offset. So a view of one holds the
// tensor itself in place of its data, and must not be shifted.
inline void* data_of(const at::Tensor& tensor, bool writable) {
  void* data = writable ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr());
  return !tensor.is_cpu() && is_metal(tensor.device()) ? tensor.unsafeGetTensorImpl() : data;
}
inline at::Tensor tensor_of(const View& on_metal) {
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  return at::Tensor(Pointer::reclaim_copy(static_cast<c10::TensorImpl*>(on_metal.data)));
}

// While one lives, this thread borrows and allocates that device's tensors in place of the CPU's.
// With `copies`, it borrows copies on the CPU instead, which are kept there.
class OnDevice {
 public:
  explicit OnDevice(c10::Device device, std::vector<at::Tensor>* copies = nullptr)
      : outer_(std::exchange(chosen(), {device, copies})) {}
  ~OnDevice() { chosen() = outer_; }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

  static c10::Device current() { return chosen().device; }
  // Whether the host can read what is borrowed.
  static bool has_values() { return current().is_cpu() || chosen().copies != nullptr; }
  static const at::Tensor& borrowed(const at::Tensor& tensor) {
    std::vector<at::Tensor>* const copies = chosen().copies;
    if (copies == nullptr) return tensor;
    const OnDevice on_cpu(c10::kCPU);  // for the hooks that copying may call
    return copies->emplace_back(tensor.cpu());
  }

 private:
  struct Choice {
    c10::Device device;
    std::vector<at::Tensor>* copies;
  };
  static Choice& chosen() {
    thread_local Choice choice{c10::kCPU, nullptr};
    return choice;
  }
  Choice outer_;
};

// Makes views of a call's arguments, and remembers the first reason why one cannot be had.
class Borrower {
 public:
  // An undefined tensor gives an absent view.
  View operator()(const at::Tensor& tensor) { return borrow(tensor, false); }
  View operator()(const OptionalTensor& tensor) { return tensor ? borrow(*tensor, false) : View{}; }
  // Writing needs a tensor that shares no memory lazily.
  View writable(const at::Tensor& tensor) { return borrow(tensor, true); }
  View writable(const OptionalTensor& tensor) { return tensor ? borrow(*tensor, true) : View{}; }

  Refusal refusal() const { return refusal_; }

 private:
  View borrow(const at::Tensor& tensor, bool writable) {
    View view;
    if (!tensor.defined() || refusal_ != nullptr) return view;
    const auto dtype = dtype_of(tensor.scalar_type());
    const c10::Device device = OnDevice::current();
    // Other devices' tensors may have no memory yet, or none that a pointer reaches.
    const bool addressed = device.is_cpu() || is_cuda(device) || is_metal(device);
    if (device.is_cpu() ? !tensor.is_cpu() : tensor.device() != device) {
      refusal_ = "the tensors are on different devices";
    } else if (tensor.layout() != at::kStrided || (addressed && !tensor.has_storage()) ||
               tensor.is_nested() || tensor.is_neg() || tensor._is_zerotensor() ||
               is_named(tensor)) {
      refusal_ = "a tensor is not a plain strided one";
    } else if (!dtype) {
      refusal_ = "the dtype is not a plain real one";
    } else if (tensor.dim() < 1 || tensor.dim() > kMaxRank) {
      refusal_ = "a tensor has no dimensions, or more than 6";
    } else if (tensor.numel() == 0 || (addressed && tensor.storage().nbytes() == 0)) {
      refusal_ = "a tensor is empty";
    } else if (!addressed) {
      view = planned(tensor.sizes(), *dtype);
    } else {
      const at::Tensor& source = device.is_cpu() ? tensor : OnDevice::borrowed(tensor);
      view.data = data_of(source, writable);
      view.dtype = *dtype;
      view.rank = static_cast<int>(source.dim());
      std::copy_n(source.sizes().begin(), view.rank, view.size.begin());
      std::copy_n(source.strides().begin(), view.rank, view.stride.begin());
    }
    return view;
  }

  Refusal refusal_ = nullptr;
};

// A planned view with the batch, channels and dtype of `like`, and up to three `spatial` sizes.
inline View planned_like(const View& like, at::IntArrayRef spatial,
                         at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  Extents sizes = like.size;
  std::copy(spatial.begin(), spatial.end(), sizes.begin() + 2);
  return planned({sizes.data(), spatial.size() + 2}, like.dtype, format);
}

// Gives a planned view its memory. An absent view gives an undefined tensor.
inline at::Tensor allocate(View& view) {
  if (!view.present()) return {};
  const auto rank = static_cast<size_t>(view.rank);
  const at::IntArrayRef sizes(view.size.data(), rank), strides(view.stride.data(), rank);
  const at::ScalarType type = kScalarTypes[static_cast<int>(view.dtype)];
  const c10::Device device = OnDevice::current();
  at::Tensor tensor = device.is_cpu()
                          ? at::Tensor(at::detail::empty_strided_cpu(sizes, strides, type))
                          : at::empty_strided(sizes, strides, at::device(device).dtype(type));
  view.data = data_of(tensor, true);
  return tensor;
}

// For a kernel that learns its result's size as it runs. `result` must outlive the call.
inline Allocate allocate_into(at::Tensor& result) {
  return [&result](View view) {
    result = allocate(view);
    return view.data;
  };
}

}  // namespace cliffless::adapter
