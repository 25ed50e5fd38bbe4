#include "gpu/cuda.h"

#include <utility>

#include "core/element.h"
#include "gpu/cuda_driver.h"
#include "gpu/nvrtc.h"
#include "select/compare.h"

namespace cliffless::gpu::cuda {

using Handle = Driver::Handle;

struct Device {
  // Kernels write their verdicts straight into this many slots of the host's memory.
  static constexpr int32_t kVerdicts = 1024;

  explicit Device(int index)
      : driver(Driver::get()), programs(Driver::health(), [this](const std::string& name) {
          return std::make_shared<std::string>(nvrtc::compile(source_of(name), architecture));
        }) {
    int id = 0;
    driver.check(driver.device_at(&id, index), "finding the device");
    key_name = as_word(driver.name_of(id));
    architecture = driver.architecture_of(id);
    driver.check(driver.retain_primary_context(&context, id), "opening the device");
  }

  Handle function(const Program& program, const char* name) {
    const std::string key = program.name() + ' ' + name;
    std::unique_lock lock(mutex);
    if (const auto found = functions.find(key); found != functions.end()) return found->second;
    lock.unlock();
    const auto* image = static_cast<const std::string*>(programs.get(program.name()));
    lock.lock();
    Handle& module = modules[program.name()];
    if (module == nullptr)
      driver.check(driver.load_module(&module, image->data()), "loading a kernel");
    Handle result = nullptr;
    driver.check(driver.get_function(&result, module, name), "finding a kernel");
    return functions[key] = result;
  }

  const Driver& driver;
  Programs programs;
  std::string key_name;
  int architecture = 0;
  Handle context = nullptr;

  std::mutex mutex;
  std::map<std::string, Handle> modules, functions;
  int32_t* verdicts = nullptr;
  int32_t tickets = 0;
};

namespace {

constexpr int kMostDevices = 128;
constexpr size_t kMostParameters = 32;

// Null, after a warning, if it cannot be opened.
Device* device_at(int index) {
  static std::array<Device*, kMostDevices> devices;
  static std::array<std::once_flag, kMostDevices> opened;
  std::call_once(opened.at(index), [&] {
    try {
      devices[index] = new Device(index);
    } catch (const std::exception& error) {
      Driver::health().give_up(error.what());
    }
  });
  return devices[index];
}

// Makes the device's context current, which it need not be on a new thread. It also declares our
// calls harmless to a graph that another thread captures, which they would otherwise invalidate.
class Entered {
 public:
  explicit Entered(const Device& device) : driver_(device.driver) {
    pushed_ = driver_.push_context(device.context) == 0;
    driver_.exchange_capture_mode(&mode_);
  }
  ~Entered() {
    driver_.exchange_capture_mode(&mode_);
    if (Handle popped = nullptr; pushed_) driver_.pop_context(&popped);
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

 private:
  const Driver& driver_;
  int mode_ = Driver::kRelaxedCapture;
  bool pushed_;
};

}  // namespace

// A failure here only spoils the measurement.
class Stream::Timing final : public Receipt {
 public:
  explicit Timing(Device& device) : device_(device) {}
  ~Timing() override {
    if (Driver::health().refusal() != nullptr) return;
    const Entered entered(device_);
    for (Handle event : events_) {
      if (event != nullptr) device_.driver.destroy_event(event);
    }
  }
  Timing(const Timing&) = delete;
  Timing& operator=(const Timing&) = delete;

  void mark(int which, Handle stream) {
    const Entered entered(device_);
    const Driver& driver = device_.driver;
    spoilt_ |= driver.create_event(&events_[which], 0) != 0 ||
               driver.record_event(events_[which], stream) != 0;
  }

  // The slot that a comparison writes its ticket to if it fails.
  std::pair<int32_t*, int32_t> verdict() {
    const std::lock_guard lock(device_.mutex);
    if (device_.verdicts == nullptr) {
      const Entered entered(device_);
      void* memory = nullptr;
      device_.driver.check(
          device_.driver.allocate_host(&memory, sizeof(int32_t) * Device::kVerdicts,
                                       Driver::kPortableAndMapped),
          "pinning memory");
      device_.verdicts =
          static_cast<int32_t*>(std::memset(memory, 0, sizeof(int32_t) * Device::kVerdicts));
    }
    if (ticket_ == 0) ticket_ = ++device_.tickets;
    return {&device_.verdicts[ticket_ % Device::kVerdicts], ticket_};
  }

  std::optional<Outcome> poll() override {
    if (spoilt_ || Driver::health().refusal() != nullptr) return Outcome{};
    const Entered entered(device_);
    const int status = device_.driver.query_event(events_[1]);
    if (status == Driver::kNotReady) return std::nullopt;
    float milliseconds = 0;
    if (status != 0 ||
        device_.driver.elapsed_milliseconds(&milliseconds, events_[0], events_[1]) != 0)
      return Outcome{};
    // A later ticket in the slot may have replaced ours, so it counts as a failure too.
    return Outcome{std::max(milliseconds * 1e-3, 1e-7),
                   ticket_ == 0 || device_.verdicts[ticket_ % Device::kVerdicts] < ticket_};
  }

 private:
  Device& device_;
  std::array<Handle, 2> events_{};
  int32_t ticket_ = 0;
  bool spoilt_ = false;
};

Refusal refusal(int index) {
  if (Driver::health().refusal() == nullptr) device_at(index);
  return Driver::health().refusal();
}

const char* device_name(int index) { return device_at(index)->key_name.c_str(); }

void fail(const std::string& why) { Driver::health().fail(why); }
void out_of_memory(const std::string& why) { Driver::health().out_of_memory(why); }

Stream::Stream(int index, void* handle, Allocate allocate)
    : device_(*device_at(index)), handle_(handle), allocate_(allocate) {}

Stream::~Stream() = default;

View Stream::scratch(DType dtype, int64_t count) {
  return View::contiguous(allocate_(count * size_of(dtype)), dtype, {count});
}

void Stream::launch(const Program& program, const char* kernel, int64_t threads,
                    std::initializer_list<Argument> arguments) {
  std::array<void*, kMostParameters> parameters{};
  size_t count = 0;
  for (const Argument& argument : arguments) {
    if (argument.access() != Argument::Access::kNone)
      parameters.at(count++) = const_cast<void**>(&argument.view().data);
    parameters.at(count++) = const_cast<void*>(argument.value());
  }
  const Entered entered(device_);
  device_.driver.check(
      device_.driver.launch(device_.function(program, kernel), ceil_div(threads, kGroup), 1, 1,
                            kGroup, 1, 1, 0, handle_, parameters.data(), nullptr),
      "launching a kernel");
}

int64_t Stream::read_count(const View& scratch) {
  if (is_capturing()) throw NotReady();  // stock has the error for this
  const Entered entered(device_);
  const Driver& driver = device_.driver;
  int32_t count = 0;
  driver.check(
      driver.copy_to_host(&count, reinterpret_cast<uint64_t>(scratch.data), sizeof count, handle_),
      "reading a count");
  driver.check(driver.synchronize_stream(handle_), "running the kernels");
  return count;
}

bool Stream::is_capturing() const {
  const Entered entered(device_);
  int status = 0;
  return device_.driver.is_capturing(handle_, &status) != 0 || status != 0;
}

void Stream::start_clock() {
  timing_ = std::make_unique<Timing>(device_);
  timing_->mark(0, handle_);
}

std::unique_ptr<Receipt> Stream::stop_clock() {
  timing_->mark(1, handle_);
  return std::move(timing_);
}

void Stream::compare(const View& a, const View& b) {
  const auto [slot, ticket] = timing_->verdict();
  launch(Program("compare", a.dtype), "compare", kGroup,
         {in(a), in(b), integer(a.elements()), real_for(a.dtype, agreement_tolerance(a.dtype)),
          out_vector(View::contiguous(slot, DType::kInt32, {1})), ticket});
}

}  // namespace cliffless::gpu::cuda
