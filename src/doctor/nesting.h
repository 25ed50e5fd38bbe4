// Follows one thread's nested ops, and works out what each outermost call did inside.
#pragma once

#include <optional>
#include <vector>

#include "doctor/profile.h"

namespace cliffless::doctor {

// One outermost call that has returned.
struct Call {
  Site* site = nullptr;
  size_t place = 0;
  double start = 0;
  double host = 0;
  double on_device = 0;
  double computing = 0;  // the part of that which is known to be kernels, and no transfers
  double lead_in = 0;
  bool syncs = false;
  bool reads_values = false;  // so it would sync on a device
  const Op* fell_back = nullptr;
  Tally copies, uploads, downloads;

  // Adds this call to its site's totals. `waited` is the host time that it spent waiting for other
  // calls' device work, which the caller has already added to Site::waits.
  void file(double waited = 0) const;
};

class Nesting {
 public:
  bool empty() const { return frames_.empty(); }
  // Whether an op entered now would be part of another's call.
  bool in_call() const { return call_.site != nullptr; }
  Call& call() { return call_; }
  Op& innermost() { return *frames_.back().op; }

  // With a site, this starts an outermost call.
  void enter(Op& op, double now, Site* site = nullptr, size_t place = 0);
  std::optional<Call> leave(double now);

  // The next three apply when the innermost op is a copy.
  void transfer(bool upload, double bytes);
  // Whether the outermost op makes this copy for its own needs, unlike clone() or to(). `of_view`
  // says that the source is known to be a view among that op's arguments.
  bool copy_is_hidden(bool of_view) const;
  void hidden_copy(double bytes, const char* reason);

  // Device work that the innermost op launched.
  void device_work(double seconds);
  // Leaves time out of all open ops, such as the recorder's own overhead.
  void exclude(double seconds);

 private:
  struct Frame {
    Op* op;
    double start;
    double inside = 0;  // host seconds of the ops in it
    double on_device = 0;
    Tally* tally = nullptr;  // if set, the op's time is added to it
  };

  std::vector<Frame> frames_;
  size_t outermost_ = 0;
  double last_end_ = -1;  // of an outermost call
  Call call_;
};

}  // namespace cliffless::doctor
