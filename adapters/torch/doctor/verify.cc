#include "doctor/verify.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

#include "doctor/traits.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

constexpr int64_t kMostVerifiedBytes = int64_t{1} << 29;

// A replay is stock's, at full precision, and leaves no graph.
struct PlainMode {
  Bypass bypass;
  c10::AutoGradMode no_grad{false};
  c10::impl::ExcludeDispatchKeyGuard no_autocast{c10::autocast_dispatch_keyset};
};

// Floats that are narrower than `least` are widened.
c10::IValue fresh_copy(const c10::IValue& value, at::ScalarType least) {
  if (value.isDevice()) return c10::Device(c10::kCPU);
  if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& t = value.toTensor();
    if (t.dim() == 0 && t.unsafeGetTensorImpl()->is_wrapped_number()) return value;
    return t.detach()
        .to(c10::kCPU)
        .to(t.is_floating_point() && t.itemsize() < c10::elementSize(least) ? least
                                                                            : t.scalar_type(),
            false, true)
        .contiguous();
  }
  if (!value.isList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, fresh_copy(list.get(i), least));
  return list;
}

double relative_error(const at::Tensor& value, const at::Tensor& expected) {
  const at::Tensor exact = expected.to(at::kDouble);
  const at::Tensor finite = exact.isfinite();
  if (!value.isfinite().equal(finite)) return 1e300;
  const at::Tensor wild = finite.logical_not();
  return value.sub(exact).masked_fill(wild, 0).norm().item<double>() /
         std::max(exact.masked_fill(wild, 0).norm().item<double>(), 1e-6);
}

}  // namespace

bool Verification::suits(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  const auto& results = op.schema().returns();
  if (!(name.starts_with("aten::") || name.starts_with("torchvision::")) || results.empty() ||
      op.hasTag(at::Tag::nondeterministic_seeded))
    return false;
  const c10::AliasInfo* alias = results[0].alias_info();
  // These leave memory unset, read strides, or have more than one right answer.
  for (const char* part : {"empty", "resize", "set_", "strided", "linalg", "svd", "qr", "sparse"}) {
    if (name.find(part) != std::string::npos) return false;
  }
  return alias == nullptr || alias->isWrite();
}

std::optional<Verification> Verification::prepare(const c10::OperatorHandle& op, Values arguments) {
  bool ordinary = true, floats = false;
  int64_t bytes = 0;
  for_each_tensor(arguments, [&](const at::Tensor& tensor) {
    ordinary = ordinary && is_ordinary(tensor);
    floats |= tensor.is_floating_point();
    if (ordinary) bytes += tensor.numel() * tensor.element_size();
  });
  if (!ordinary || !floats || bytes > kMostVerifiedBytes) return std::nullopt;
  try {
    const PlainMode mode;
    Verification check(op);
    for (const c10::IValue& value : arguments)
      check.arguments_.push_back(fresh_copy(value, at::kFloat));
    return check;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

at::Tensor Verification::replay(at::ScalarType least) const {
  torch::jit::Stack stack;
  for (const c10::IValue& value : arguments_) stack.push_back(fresh_copy(value, least));
  op_.callBoxed(stack);
  return stack.at(0).toTensor();
}

std::optional<double> Verification::error(Values results) const {
  if (results.empty() || !results[0].isTensor()) return std::nullopt;
  const at::Tensor& result = results[0].toTensor();
  if (!result.defined() || !is_ordinary(result) || !result.is_floating_point()) return std::nullopt;
  try {
    const PlainMode mode;
    const at::Tensor value = fresh_copy(result, at::kDouble).toTensor();
    const at::Tensor exact = replay(at::kDouble);
    if (exact.sizes() != value.sizes()) return std::nullopt;
    // Devices may multiply float32 in 10 bits, and a misread is off by far more.
    const double allowed = result.element_size() <= 2 ? 0.05 : 0.01;
    const double error = relative_error(value, exact);
    if (error <= allowed) return 0;
    // Cancellation, overflow and jumps such as floor are the dtype's doing, not the back end's.
    // The CPU's own 16-bit kernels are no measure of that, since some compute in 16 bits.
    const at::Tensor same_dtype = replay(at::kFloat).to(result.scalar_type());
    return relative_error(value, same_dtype) <=
                   std::max(allowed, 4 * relative_error(same_dtype.to(at::kDouble), exact))
               ? 0
               : error;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace cliffless::adapter
