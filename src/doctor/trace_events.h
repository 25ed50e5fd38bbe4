// Sorts a trace's events by what they mean, and keeps those that matter in a compact form.
#pragma once

#include <cmath>
#include <optional>

#include "doctor/trace.h"

namespace cliffless::doctor {

// The fields of one event.
struct Fields {
  static constexpr size_t kMostArguments = 16;

  std::string phase, category, name, collective, thread[2];
  double start = NAN, duration = NAN, correlation = -1, bytes = 0;
  std::vector<Argument> arguments;

  Argument* argument(size_t index) {
    if (index >= kMostArguments) return nullptr;
    if (index >= arguments.size()) arguments.resize(index + 1);
    return &arguments[index];
  }
};

class Events {
 public:
  explicit Events(const Libraries& libraries) : libraries_(libraries) {}

  void add(Fields& fields);
  size_t count() const { return trace_.host.size() + trace_.device.size(); }
  Trace finish();

 private:
  std::optional<Trace::Kind> kind_of(const Fields& fields);
  bool is_telling(std::string_view frame) const;
  uint32_t name(const std::string& text);
  int64_t signature(std::vector<Argument>& arguments);

  const Libraries& libraries_;
  Trace trace_{.names = {"(other names)"}, .signatures = {{}}};
  std::map<std::string, int64_t> skipped_;  // by category
  std::unordered_map<std::string, uint32_t> names_;
  std::unordered_map<std::string, uint16_t> threads_;
  std::unordered_map<uint64_t, int64_t> signatures_;
};

}  // namespace cliffless::doctor
