// Results that stock computes as well, for `cliffless try`.
#include "select/selector.h"

namespace cliffless {

bool Selector::is_audited(const Decision& decision) {
  const std::lock_guard lock(mutex_);
  const int64_t calls = decision.site->tallies[decision.step.serve].calls;
  return decision.step.serve != kStock && (calls & (calls + 1)) == 0;
}

void Selector::run_audit(const Key& key, Call& call) {
  const std::optional<double> difference = call.audit();
  const std::lock_guard lock(mutex_);
  if (!difference) return;
  ++audit_.calls;
  if (*difference > audit_.difference) audit_ = {*difference, key.text(), audit_.calls};
}

Selector::Audit Selector::audit() const {
  const std::lock_guard lock(mutex_);
  return audit_;
}

}  // namespace cliffless
