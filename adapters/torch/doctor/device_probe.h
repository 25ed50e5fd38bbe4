// Times a device's work through PyTorch's device-generic interface.
#pragma once

#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <optional>

namespace cliffless::adapter {

enum class DeviceTiming {
  kNone,      // the CPU, or a lazy device, whose ops only build a graph
  kTimeline,  // events on the device's own clock, which cost no overlap
  kDrain,     // waiting for the device after each op
};

template <class Flag = c10::EventFlag>
constexpr Flag timed_flag() {
  if constexpr (requires { Flag::TIMING; }) {
    return Flag::TIMING;
  } else {
    return Flag::BACKEND_DEFAULT;  // its name in older releases
  }
}

// Tries both ways once.
inline DeviceTiming probe_timing(c10::Device device) {
  if (device.is_cpu() || device.is_lazy() || device.is_xla()) return DeviceTiming::kNone;
  try {
    const c10::impl::VirtualGuardImpl guard(device.type());
    // Timed events stall MPS.
    if (!device.is_mps()) {
      try {
        c10::Event event(device.type(), timed_flag());
        event.record(guard.getStream(device));
        event.synchronize();
        event.elapsedTime(event);
        return DeviceTiming::kTimeline;
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      }
    }
    guard.synchronizeDevice(device.index());
    return DeviceTiming::kDrain;
  } catch (const std::exception&) {
    return DeviceTiming::kNone;
  }
}

template <class Guard>
bool is_capturing(const Guard& guard, const c10::Stream& stream) {
  if constexpr (requires { guard.isStreamCapturing(stream); }) {
    try {
      return guard.isStreamCapturing(stream);
    } catch (const std::exception&) {
      return false;
    }
  }
  return false;
}

// A stretch of the current stream's timeline.
class DeviceSpan {
 public:
  // Nothing while the stream is being captured into a graph.
  static std::optional<DeviceSpan> open(c10::Device device) {
    const c10::impl::VirtualGuardImpl guard(device.type());
    const c10::Stream stream = guard.getStream(device);
    if (is_capturing(guard, stream)) return std::nullopt;
    return DeviceSpan(stream);
  }

  void close() { end_.record(stream_); }
  bool done() const { return end_.query(); }
  // Waits for its end.
  double seconds() const {
    end_.synchronize();
    return start_.elapsedTime(end_) * 1e-3;
  }

 private:
  explicit DeviceSpan(c10::Stream stream)
      : stream_(stream),
        start_(stream.device_type(), timed_flag()),
        end_(stream.device_type(), timed_flag()) {
    start_.record(stream_);
  }

  c10::Stream stream_;
  c10::Event start_, end_;
};

}  // namespace cliffless::adapter
