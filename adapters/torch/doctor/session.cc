// Starts and stops the doctor's recording. Like the hooks, the callback is never removed: PyTorch
// cannot do that safely while other threads compute. Between recordings it is switched off.
#include <ATen/record_function.h>

#include <cstdlib>

#include "core/log.h"
#include "core/platform.h"
#include "doctor/recorder.h"
#include "entry.h"

namespace cliffless::adapter {
namespace {

struct DoctorState {
  std::mutex mutex;
  std::optional<doctor::Recording::Options> options;  // while recording
  std::shared_ptr<Session> session;  // a forked child makes its own at its first op
  std::atomic<uint64_t> generation{1};
  at::CallbackHandle callback = at::INVALID_CALLBACK_HANDLE;
};

// Never destroyed, as ops may run while the process exits.
DoctorState& doctor_state() {
  static auto* const state = new DoctorState;
  return *state;
}

struct DoctorThread {
  uint64_t generation = 0;
  int64_t process = 0;
  std::unique_ptr<Recorder> recorder;
  std::shared_ptr<Session> session;
  bool busy = false;  // in the recorder, whose own ops do not count

  ~DoctorThread() {
    busy = true;
    drop();
  }

  void drop() {
    // A forked child has its parent's session, perhaps locked, and without its thread.
    if (process != platform::process_id())
      static_cast<void>(recorder.release());  // NOLINT(bugprone-unused-return-value)
    recorder.reset();
    session.reset();
  }

  void renew() {
    DoctorState& state = doctor_state();
    drop();
    const std::lock_guard lock(state.mutex);
    generation = state.generation;
    process = platform::process_id();
    if (!state.options) return;
    if (!state.session) state.session = std::make_shared<Session>(*state.options);
    session = state.session;
    recorder = std::make_unique<Recorder>(session);
  }
};

DoctorThread& doctor_thread() {
  thread_local DoctorThread thread;
  return thread;
}

template <void (Recorder::*kStep)(const at::RecordFunction&)>
void record(const at::RecordFunction& function) {
  DoctorThread& thread = doctor_thread();
  if (thread.busy) return;
  thread.busy = true;
  try {
    if (thread.generation != doctor_state().generation.load(std::memory_order_relaxed))
      thread.renew();
    if (thread.recorder && !thread.session->stopped()) ((*thread.recorder).*kStep)(function);
  } catch (const std::exception& error) {
    // The call under way is lost, and the program goes on.
    if (thread.session) {
      const std::lock_guard lock(thread.session->mutex);
      const std::string_view reason = error.what();
      if (thread.session->profile.notes.size() < 8) {
        thread.session->profile.note("warning: some calls were not recorded: " +
                                     std::string(reason.substr(0, reason.find('\n'))));
      }
    }
    thread.generation = 0;
  }
  thread.busy = false;
}

// `settle` waits for the devices, which may be gone at exit.
void stop_recording(bool settle) {
  DoctorState& state = doctor_state();
  std::unique_lock lock(state.mutex);
  if (state.options) at::disableCallback(state.callback);
  state.options.reset();
  const std::shared_ptr<Session> session = std::move(state.session);
  ++state.generation;
  lock.unlock();
  if (!session) return;
  try {
    const std::lock_guard session_lock(session->mutex);
    for (auto& [name, device] : session->devices) {
      if (settle) session->settle(device, 0);
    }
  } catch (const std::exception& error) {
    warn(std::string("the last calls on a device were not timed: ") + error.what());
  }
  session->finish();
}

void install_callback(DoctorState& state) {
  using enum at::RecordScope;
  const auto start =
      [](const at::RecordFunction& function) -> std::unique_ptr<at::ObserverContext> {
    record<&Recorder::enter>(function);
    return nullptr;
  };
  const auto end = [](const at::RecordFunction& function, at::ObserverContext*) {
    record<&Recorder::leave>(function);
  };
  state.callback = at::addGlobalCallback(at::RecordFunctionCallback(start, end)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({FUNCTION, BACKWARD_FUNCTION, USER_SCOPE}));
  platform::at_fork(
      [] { doctor_state().mutex.lock(); }, [] { doctor_state().mutex.unlock(); },
      [] {
        DoctorState& child = doctor_state();
        new std::shared_ptr<Session>(std::move(child.session));  // leaked on purpose; see drop()
        ++child.generation;
        child.mutex.unlock();
      });
  std::atexit([] { stop_recording(false); });
}

}  // namespace
}  // namespace cliffless::adapter

bool cliffless_start_recording(const char* folder, double skip, double duration, bool verify,
                               bool trace) {
  using namespace cliffless::adapter;
  DoctorState& state = doctor_state();
  const std::lock_guard lock(state.mutex);
  if (state.options) return false;
  state.options = {folder, {skip, duration}, verify, trace};
  ++state.generation;
  state.callback == at::INVALID_CALLBACK_HANDLE ? install_callback(state)
                                                : at::reenableCallback(state.callback);
  return true;
}

void cliffless_stop_recording() { cliffless::adapter::stop_recording(true); }
