// Turns RecordFunction's callbacks into the doctor's plain events.
#pragma once

#include <ATen/record_function.h>

#include <deque>
#include <memory>

#include "doctor/device_probe.h"
#include "doctor/queue.h"
#include "doctor/recording.h"
#include "doctor/verify.h"
#include "select/selector.h"

namespace cliffless::adapter {

// What the threads of one process share. Its members are guarded by `mutex`.
struct Session : doctor::Recording {
  using Recording::Recording;

  struct OpFacts {
    std::optional<c10::OperatorHandle> verifiable;
    bool is_view = false;
  };
  // Looking at the stack takes the GIL, so a site's later calls do so only now and then.
  struct SiteFacts {
    size_t place = 0;
    int64_t started = 0;
    double until_look = 0;   // seconds of its calls
    bool had_faults = true;  // when they were last counted
  };
  struct Origin {
    int64_t sequence = -1;
    const doctor::Site* site = nullptr;
    size_t place = 0;
  };
  // A call whose device time is not known yet.
  struct Pending {
    doctor::Call call;
    doctor::Op* op;
    int thread;
    DeviceSpan whole;
    std::vector<DeviceSpan> copies;
  };
  struct Device {
    DeviceTiming timing;
    doctor::DeviceQueue queue;
    std::deque<Pending> pending;
    double drained = 0;  // seconds that the recorder waited
    double busy_until = 0;
  };

  // Files the calls that the device has finished, and waits until at most `most` are left.
  void settle(Device& device, size_t most);

  std::unordered_map<const doctor::Op*, OpFacts> op_facts;
  std::unordered_map<const doctor::Site*, SiteFacts> site_facts;
  std::unordered_map<c10::Device, Device> devices;
  // The forward call that made each recent autograd node, by its sequence number.
  std::vector<Origin> origins = std::vector<Origin>(1 << 15);
  int threads = 0;
  double began = Selector::steady_seconds();
  double looking = 0;  // seconds spent on the stack
};

// One thread's recorder.
class Recorder {
 public:
  explicit Recorder(std::shared_ptr<Session> session);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void enter(const at::RecordFunction& function);
  void leave(const at::RecordFunction& function);

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Frame {
    const at::RecordFunction* function;
    double start;
    bool counted;
    bool is_operator = false;
    bool timed_copy = false;
    int64_t sequence = -1;  // of the autograd node that it runs, or lies in
  };
  // The outermost call under way.
  struct Current {
    Session::SiteFacts* facts = nullptr;
    bool is_view = false;
    c10::Device device = c10::kCPU;
    Session::Device* timed = nullptr;
    std::optional<DeviceSpan> span;
    std::vector<DeviceSpan> copies;
    std::vector<const c10::StorageImpl*> storages;  // of its arguments
    std::optional<Verification> check;
    int64_t sequence = 0;
    int64_t faults = -1;
    int exceptions = 0;
  };

  void scope(const at::RecordFunction& function, bool entering);
  void optimizer_scope(const at::RecordFunction& function, bool entering);
  void start_call(const at::RecordFunction& function, doctor::Op& op, int64_t node, Lock& lock);
  size_t place_of(doctor::Site& site, Session::SiteFacts& facts, int64_t node, Lock& lock);
  doctor::Location locate(Lock& lock);
  void watch_device(Lock& lock);
  bool inspect_copy(Values arguments);
  double drain(Lock& lock);
  void finish_call(const at::RecordFunction& function, doctor::Op& op, doctor::Call call,
                   Lock& lock);

  std::shared_ptr<Session> session_;
  std::list<Session::Activity>::iterator activity_;
  int thread_;
  std::vector<Frame> frames_;
  std::vector<Frame> loaders_;
  Frame step_{};  // of an optimiser
  doctor::Nesting nesting_;
  Current current_;
  uint64_t random_ = 1;
};

}  // namespace cliffless::adapter
