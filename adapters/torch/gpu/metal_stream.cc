// Kernels for MPS tensors. Timed events stall MPS, so a trial waits for the device instead: before
// and after the work, which the host's clock then times. That also lets the CPU judge the results.
#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/platform.h"
#include "gpu/runtime.h"
#include "gpu/shaders.h"
#include "gpu/stream.h"
#include "results.h"
#include "select/selector.h"

namespace cliffless::adapter {
namespace {

Shaders* compile_shaders(const std::string& source) {
  if (!metal_stand_in().empty()) {
    const Shaders::Compile compile = gpu::Library({metal_stand_in()}).find("compile_shaders");
    return compile(source);
  }
#ifdef __APPLE__
  return new TorchShaders(source);
#else
  throw std::runtime_error("this system has no Metal");
#endif
}

struct MetalRuntime {
  static MetalRuntime& get() {
    static auto* const runtime = new MetalRuntime;
    return *runtime;
  }

  gpu::Health health{"Metal"};
  gpu::Programs programs{health, [](const std::string& name) {
                           return std::shared_ptr<Shaders>(compile_shaders(gpu::source_of(name)));
                         }};
  // The GPU is a part of the processor.
  const std::string name = gpu::as_word(platform::cpu_name());
};

class FinishedWork final : public Receipt {
 public:
  explicit FinishedWork(double seconds) : seconds_(seconds) {}
  std::optional<Outcome> poll() override { return Outcome{seconds_, true}; }

 private:
  double seconds_;
};

std::vector<Sample> downloaded(GpuStream::Results results) {
  std::vector<Sample> samples;
  samples.reserve(results.size());
  for (const at::Tensor& result : results)
    samples.emplace_back(view_of_result(result.cpu()), Sample::kUsualSize);
  return samples;
}

class MetalStream final : public GpuStream, gpu::Queue {
 public:
  explicit MetalStream(c10::Device device) : device_(device) {}

 private:
  Refusal refusal() override {
    runtime_.health.claim();
    return runtime_.health.refusal();
  }
  void describe(Key& key) override {
    key.word(" device=", "mps").word(" gpu=", runtime_.name.c_str());
  }
  gpu::Queue& queue() override { return *this; }
  [[noreturn]] void out_of_memory(const char* why) override { runtime_.health.out_of_memory(why); }

  gpu::Dialect dialect() const override { return gpu::Dialect::kMetal; }
  View scratch(DType dtype, int64_t count) override { return new_scratch(dtype, count); }

  void launch(const gpu::Program& program, const char* kernel, int64_t threads,
              std::initializer_list<gpu::Argument> arguments) override {
    auto* const shaders = static_cast<Shaders*>(runtime_.programs.get(program.name()));
    std::vector<Shaders::Parameter> parameters;
    parameters.reserve(2 * arguments.size());
    for (const gpu::Argument& argument : arguments) {
      if (argument.access() != gpu::Argument::Access::kNone)
        parameters.push_back({tensor_of(argument.view().present() ? argument.view() : absent())});
      parameters.push_back({{}, argument.value(), argument.size()});
    }
    try {
      shaders->launch(kernel, round_up(threads, gpu::kGroup), gpu::kGroup, parameters);
    } catch (const std::exception& error) {
      runtime_.health.fail(std::string("launching a kernel failed: ") + error.what());
    }
  }

  int64_t read_count(const View& scratch) override {
    const OnDevice on_cpu(c10::kCPU);  // for the hooks that copying may call
    return *tensor_of(scratch).as_strided({1}, {1}).cpu().const_data_ptr<int32_t>();
  }

  // Metal has no null buffers.
  const View& absent() {
    if (!absent_.present()) absent_ = new_scratch(DType::kInt64, 1);
    return absent_;
  }
  void free_scratch() override {
    absent_ = {};
    GpuStream::free_scratch();
  }

  double finish() const {
    c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
    return Selector::steady_seconds();
  }
  bool may_measure() override { return true; }
  void start_clock() override { start_ = finish(); }
  std::unique_ptr<Receipt> stop_clock() override {
    return std::make_unique<FinishedWork>(finish() - start_);
  }

  // The referee judges the first result alone. The others are for stock's backward pass, whose
  // conventions only stock knows, so they must match stock's unless its first result is wrong.
  Comparison compare(Results stock, Results ours, FindReferee find_referee) override {
    for (size_t i = 0; i < ours.size(); ++i) {
      if (!same_form(view_of_result(stock[i]), view_of_result(ours[i])))
        return {Comparison::Verdict::kUndecided, kNever};
    }
    std::function<std::optional<Terms>(int, int64_t)> referee;
    const Comparison first = cliffless::compare(
        downloaded(stock.first(1)), downloaded(ours.first(1)), [&](int output, int64_t place) {
          if (!referee) referee = find_referee();
          return referee(output, place);
        });
    if (first.verdict != Comparison::Verdict::kAgree) return first;
    return cliffless::compare(downloaded(stock.subspan(1)), downloaded(ours.subspan(1)),
                              [](int, int64_t) { return std::optional<Terms>(); });
  }

  MetalRuntime& runtime_ = MetalRuntime::get();
  c10::Device device_;
  View absent_;
  double start_ = 0;
};

}  // namespace

std::unique_ptr<GpuStream> metal_stream(c10::Device device) {
  return std::make_unique<MetalStream>(device);
}

}  // namespace cliffless::adapter
