#include "doctor/arguments.h"

#include <ATen/core/Tensor.h>

#include <iomanip>
#include <sstream>

#include "core/layout.h"
#include "tensors.h"

namespace cliffless::adapter {
namespace {

constexpr size_t kMostListItems = 16;
constexpr int64_t kSampleBytes = 2 << 20;

// Empty if JSON has no form for it.
std::string literal_of(const c10::IValue& value) {
  if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) return "null";
  if (value.isBool()) return value.toBool() ? "true" : "false";
  if (value.isInt()) return std::to_string(value.toInt());
  if (value.isTensor()) return "";
  if (value.isDevice()) return value.toDevice().is_cpu() ? "\"cpu\"" : "";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  if (value.isDouble()) text << std::scientific << std::setprecision(17) << value.toDouble();
  if (value.isString() && value.toStringRef().size() < 64) text << std::quoted(value.toStringRef());
  if (value.isList() && value.toListRef().size() <= kMostListItems) {
    const char* separator = "";
    text << '[';
    for (const c10::IValue& item : value.toListRef()) {
      const std::string literal = literal_of(item);
      if (literal.empty()) return "";
      text << std::exchange(separator, ",") << literal;
    }
    text << ']';
  }
  return text.str();
}

doctor::Argument describe_tensor(const at::Tensor& tensor, doctor::Recording* samples,
                                 bool floats_too) {
  doctor::Argument a{std::string(c10::getDtypeNames(tensor.scalar_type()).first),
                     tensor.device().str()};
  if (!is_ordinary(tensor)) return {a.dtype + " (not strided)"};
  a.sizes = tensor.sizes().vec();
  a.strides = tensor.strides().vec();
  a.offset = tensor.storage_offset();
  a.bytes = distinct_bytes(tensor);
  if (samples != nullptr && tensor.is_cpu() && a.bytes > 0 &&
      (floats_too || !tensor.is_floating_point())) {
    const auto rest =
        static_cast<int64_t>(tensor.storage().nbytes()) - a.offset * tensor.element_size();
    if (rest > 0)
      a.sample = samples->save_sample(tensor.const_data_ptr(), std::min(rest, kSampleBytes));
  }
  return a;
}

}  // namespace

bool is_ordinary(const at::Tensor& tensor) {
  const c10::DispatchKeySet special({c10::DispatchKey::Python, c10::DispatchKey::FuncTorchBatched,
                                     c10::DispatchKey::FuncTorchGradWrapper,
                                     c10::DispatchKey::Batched, c10::DispatchKey::ZeroTensor});
  return !tensor.key_set().has_any(special) && tensor.layout() == at::kStrided &&
         !tensor.is_nested() && !tensor.is_meta() &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() &&
         (!tensor.is_cpu() ||
          (tensor.has_storage() && !tensor.key_set().has(c10::DispatchKey::Functionalize)));
}

int64_t distinct_bytes(const at::Tensor& tensor) {
  int64_t bytes = tensor.element_size();
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    bytes *= strides[dim] == 0 ? std::min<int64_t>(sizes[dim], 1) : sizes[dim];
  return bytes;
}

Signature::Signature(Values values, bool with_integers) {
  const auto add = [&](int64_t value) { hash = doctor::mix(hash, value); };
  for_each_tensor(values, [&](const at::Tensor& tensor) {
    if (!is_ordinary(tensor)) return add(-1);
    if (device.is_cpu()) device = tensor.device();
    add(static_cast<int64_t>(tensor.scalar_type()) * 256 +
        static_cast<int64_t>(tensor.device().type()) * 2 + (tensor.storage_offset() != 0 ? 1 : 0));
    for (const int64_t size : tensor.sizes()) add(size);
    for (const int64_t stride : tensor.strides()) add(stride);
    bytes += distinct_bytes(tensor);
  });
  for (const c10::IValue& value : values) {
    if (value.isBool()) add(value.toBool() ? 1 : 0);
    if (value.isInt() && with_integers) add(value.toInt());
    if (value.isIntList()) {
      for (const c10::IValue& item : value.toListRef()) add(item.toInt());
    }
    if (value.isDevice() && !value.toDevice().is_meta()) {
      add(static_cast<int64_t>(value.toDevice().type()));
      if (device.is_cpu()) device = value.toDevice();
    }
  }
}

std::vector<doctor::Argument> describe_arguments(Values values, doctor::Recording* samples,
                                                 bool floats_too) {
  std::vector<doctor::Argument> arguments;
  for (const c10::IValue& value : values) {
    doctor::Argument& a = arguments.emplace_back();
    a.literal = literal_of(value);
    if (!a.literal.empty()) continue;
    if (value.isTensor()) a = describe_tensor(value.toTensor(), samples, floats_too);
    if (!value.isList()) continue;
    const auto items = value.toListRef();
    a.items = describe_arguments(Values(items.data(), std::min(items.size(), kMostListItems)),
                                 samples, floats_too);
    if (items.size() > kMostListItems)
      a.items.emplace_back();  // stands for the rest, and rules out a replay
  }
  return arguments;
}

double denormal_share(Values values) {
  constexpr int64_t kSamples = 32;
  double most = 0;
  for_each_tensor(values, [&](const at::Tensor& tensor) {
    const bool single = tensor.scalar_type() == at::kFloat;
    if ((!single && tensor.scalar_type() != at::kDouble) || !is_ordinary(tensor) ||
        tensor.numel() < 4096)
      return;
    const View view = Borrower()(tensor);
    if (!view.present()) return;
    // By their bits, since arithmetic may flush them.
    const uint64_t limit = uint64_t{1} << (single ? 23 : 52);
    int64_t count = 0;
    for (int64_t i = 0; i < kSamples; ++i) {
      const int64_t at =
          offset_of(view, static_cast<int64_t>(doctor::mix(1, i + 2) % view.elements()));
      const uint64_t magnitude =
          single ? view.as<uint32_t>()[at] & INT32_MAX : view.as<uint64_t>()[at] & INT64_MAX;
      count += magnitude != 0 && magnitude < limit ? 1 : 0;
    }
    most = std::max(most, static_cast<double>(count) / kSamples);
  });
  return most;
}

}  // namespace cliffless::adapter
