#include "select/observers.h"

#include "select/explain.h"

namespace cliffless {
namespace {

constexpr int64_t kAuditedValues = 1 << 16;

}  // namespace

void Auditor::audit(const Key& key, Call& call, int server, FunctionRef<void()> run) {
  bool rehearsed = !call.is_queued() && call.estimate(kStock) < kNever;
  try {
    if (rehearsed) {
      call.begin_rehearsal();
      call.rehearse(kStock);
      call.end_rehearsal(kAuditedValues);
    }
  } catch (const std::exception&) {
    rehearsed = false;  // the program must not hear of this
  }
  if (rehearsed && call.in_place()) compare(key, call, server);
  run();
  if (rehearsed && !call.in_place()) compare(key, call, server);
}

void Auditor::compare(const Key& key, Call& call, int server) {
  try {
    const double difference = call.compare(server).difference;
    ++calls_;
    if (difference > worst_.get()->difference) worst_.set({difference, key.text()});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call goes uncounted
  }
}

Auditor::Findings Auditor::findings() const {
  Findings findings = *worst_.get();
  findings.calls = calls_;
  return findings;
}

void Auditor::reset() {
  worst_.set({});
  calls_ = 0;
}

void Surveyor::start() {
  last_.set({});
  on_ = true;
}

Surveyor::Survey Surveyor::finish() {
  on_ = false;
  Survey survey = *last_.get();
  last_.set({});
  return survey;
}

void Surveyor::see(const OpInfo& op, const Key& key, Call& call, Candidates barred,
                   const Pace& pace) {
  const Estimates estimates(op, call, barred, pace);
  Survey survey{key.text(), {}};
  for (int i = 0; i < std::ssize(op.candidates); ++i) {
    if (const Refusal reason = refusal_of(call, i, barred); is_listed(reason))
      survey.candidates.push_back({op.candidates[i], estimates.all()[i], reason});
  }
  last_.set(std::move(survey));
}

}  // namespace cliffless
