// cliffless._core: the core's settings and statistics, for the Python API. No op passes through it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/log.h"
#include "core/platform.h"
#include "core/pool.h"
#include "gpu/cuda.h"
#include "gpu/nvrtc.h"
#include "gpu/opencl.h"
#include "gpu/runtime.h"
#include "ops/ops.h"
#include "select/selector.h"
#include "settings.h"
#include "simd/limits.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

namespace nb = nanobind;

std::map<std::string, std::vector<std::string>> algorithms() {
  std::map<std::string, std::vector<std::string>> result;
  for (const OpInfo* op : all_ops())
    result[op->name] = {op->candidates.begin(), op->candidates.end()};
  return result;
}

auto coverage() {
  std::map<std::string, std::tuple<std::string, std::string, std::vector<std::string>>> result;
  for (const OpInfo* op : all_ops()) {
    const Coverage& c = op->coverage;
    result[op->name] = {c.serves, c.serves_in_part, {c.functions.begin(), c.functions.end()}};
  }
  return result;
}

// Returns what was forced before.
std::optional<std::string> force_by_name(const std::string& op_name,
                                         const std::optional<std::string>& name) {
  OpInfo& op = find_op(op_name);
  const int candidate = name ? op.find(*name) : kNoCandidate;
  if (name && candidate == kNoCandidate) {
    std::string known;
    for (const char* other : op.candidates)
      known += (known.empty() ? "" : ", ") + std::string(other);
    throw Error(op_name + " has no algorithm '" + *name + "'; it has " + known);
  }
  const int before = force(op, candidate);
  return before == kNoCandidate ? std::nullopt : std::optional<std::string>(op.candidates[before]);
}

auto stats() {
  std::vector<std::tuple<std::string, std::string, std::string, int64_t, double>> rows;
  for (const auto& [op, problem, algorithm, calls, seconds] :
       Selector::global().statistics().rows()) {
    rows.emplace_back(op, problem, algorithm, calls, seconds);
  }
  return rows;
}

auto finish_survey() {
  const Surveyor::Survey survey = Selector::global().surveyor().finish();
  std::vector<std::tuple<std::string, double, std::optional<std::string>>> candidates;
  candidates.reserve(survey.candidates.size());
  for (const auto& [name, estimate, refusal] : survey.candidates) {
    candidates.emplace_back(name, estimate,
                            refusal ? std::optional<std::string>(refusal) : std::nullopt);
  }
  return std::tuple(survey.problem, candidates);
}

}  // namespace

void add_doctor(nb::module_& m);

NB_MODULE(_core, m) {
  add_doctor(m);
  nb::set_leak_warnings(false);
  m.attr("version") = CLIFFLESS_VERSION;

  nb::class_<Settings>(m, "Settings")
      .def_rw("enabled", &Settings::enabled)
      .def_rw("exclude", &Settings::exclude)
      .def_rw("gpu", &Settings::gpu)
      .def_rw("pool_bytes", &Settings::pool_bytes);
  m.def("default_settings", [] { return Settings::defaults(); });
  m.def("settings", &settings);
  m.def("configure", &configure);
  m.def("parse_size", &parse_size);

  m.def("verbose", &verbose);

  m.def("algorithms", &algorithms);
  m.def("coverage", &coverage);
  m.def("force", &force_by_name, nb::arg("op"), nb::arg("algorithm").none());
  m.def("stats", &stats);
  m.def("reset_stats", [] {
    Selector::global().statistics().reset();
    Selector::global().auditor().reset();
  });

  m.def("set_auditing", [](bool on) { Selector::global().auditor().set_on(on); });
  m.def("audit", [] {
    const auto [difference, problem, calls] = Selector::global().auditor().findings();
    return std::tuple(difference, problem, calls);
  });
  m.def("start_survey", [] { Selector::global().surveyor().start(); });
  m.def("finish_survey", &finish_survey);
  m.def("peak_flops",
        [](bool float64) { return peak_flops(float64 ? DType::kFloat64 : DType::kFloat32); });
  m.def("reading_seconds", &reading_seconds);

  m.def("empty_pool", [] { Pool::global().empty(); });
  m.def("pool_usage", [] {
    const Pool::Usage usage = Pool::global().usage();
    return std::tuple(usage.live, usage.peak, usage.kept, usage.cap);
  });

  m.def("opencl_devices", &gpu::opencl::describe_devices);
  m.def("cuda_devices", &gpu::cuda::describe_devices);
  m.def("look_for_nvrtc_near", &gpu::nvrtc::look_near);
  m.def("stop_compiling", &gpu::stop_compiling);

  m.def("cpu_name", &platform::cpu_name);
  m.def("memory_limit", &platform::memory_limit);
  m.def("simd_target", [] { return machine().simd; });
  m.def("simd_targets", &simd_targets);
  m.def("cache_folder", &platform::cache_folder);
  m.def("plans_path", &PlanStore::default_path);
}

}  // namespace cliffless
