#include "doctor/trace_events.h"

namespace cliffless::doctor {
namespace {

using Kind = Trace::Kind;

constexpr size_t kLongestName = 512, kMostNames = 100'000, kMostSignatures = 8192,
                 kMostCategories = 16;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// Traces name dtypes as C++ does.
std::string dtype_of(const std::string& type) {
  static const std::map<std::string, std::string> kNames = {
      {"float", "float32"},     {"double", "float64"},
      {"c10::Half", "float16"}, {"c10::BFloat16", "bfloat16"},
      {"long int", "int64"},    {"long", "int64"},
      {"int", "int32"},         {"unsigned char", "uint8"},
      {"Scalar", ""},           {"ScalarList", ""},
      {"TensorList", ""},       {"GenericList", ""}};
  const auto found = kNames.find(type);
  return found == kNames.end() ? type.substr(0, 32) : found->second;
}

}  // namespace

// The categories are Kineto's kinds of activity, and their older names.
std::optional<Kind> Events::kind_of(const Fields& f) {
  const std::string& category = f.category;
  if (category == "cpu_op" || category == "Operator" || category == "collective_comm")
    return is_loader_scope(f.name) ? Kind::kLoader : Kind::kOp;
  if (category == "python_function")
    return is_telling(f.name) ? std::optional(Kind::kPython) : std::nullopt;
  if (matches(category, "kernel Kernel gpu_memset Memset mtia_ccp_events")) return Kind::kKernel;
  if (matches(category, "*_runtime *_driver Runtime hpu_op")) {
    if (matches(f.name, "*GraphLaunch*")) return Kind::kGraphLaunch;
    return matches(f.name, "*ynchronize* *emcpy*") ? Kind::kWait : Kind::kLaunch;
  }
  if (matches(category, "gpu_memcpy Memcpy")) {
    if (matches(f.name, "*HtoD* *H2D* *M2D*")) return Kind::kUpload;
    return matches(f.name, "*DtoH* *D2H* *D2M*") ? Kind::kDownload : Kind::kKernel;
  }
  // These repeat what other events say.
  if (matches(category, "gpu_user_annotation *_sync cuda_event external_correlation Trace"))
    return std::nullopt;
  if (is_loader_scope(f.name)) return Kind::kLoader;
  if (category == "user_annotation")
    return matches(f.name, kCollectives) ? std::optional(Kind::kOp) : std::nullopt;
  const std::string label = category.empty() ? "(none)" : category.substr(0, 32);
  ++skipped_[skipped_.size() < kMostCategories || skipped_.contains(label) ? label : "others"];
  return std::nullopt;
}

void Events::add(Fields& f) {
  if (f.phase != "X" || !(std::abs(f.start) < 1e19) || !(f.duration >= 0 && f.duration < 1e15))
    return;
  if (f.name == "record_param_comms" && !f.collective.empty()) f.name = "c10d::" + f.collective;
  if (f.category == "collective_comm" && !matches(f.name, kCollectives)) f.name = "c10d::" + f.name;
  f.name.resize(std::min(f.name.size(), kLongestName));
  const std::optional<Kind> kind = kind_of(f);
  if (!kind) return;
  Trace::Event event{
      f.start, f.duration, static_cast<int64_t>(std::clamp(f.correlation, -1.0, 9e18)),
      0,       0,          *kind};
  if (*kind == Kind::kOp || *kind == Kind::kPython || *kind == Kind::kKernel) {
    event.value = name(f.name);
  } else {
    event.value = static_cast<uint32_t>(std::clamp(f.bytes, 0.0, 4e9));
  }
  if (*kind == Kind::kOp) event.detail = signature(f.arguments);
  if (*kind >= Kind::kKernel) return trace_.device.push_back(event);
  const std::string thread = f.thread[0].substr(0, 64) + '/' + f.thread[1].substr(0, 64);
  event.thread = threads_.size() < UINT16_MAX
                     ? threads_.try_emplace(thread, threads_.size()).first->second
                 : threads_.contains(thread) ? threads_[thread]
                                             : UINT16_MAX;
  trace_.host.push_back(event);
}

Trace Events::finish() {
  std::string kinds;
  for (const auto& [category, count] : skipped_)
    kinds += (kinds.empty() ? "" : ", ") + category + " (" + std::to_string(count) + ")";
  if (!kinds.empty()) trace_.notes.push_back("Events of these kinds were skipped: " + kinds + ".");
  return std::move(trace_);
}

// A module, or a function of the user's. The profiler cuts Python's search path off a file's name,
// so only the first part of what is left can show that it is a library's.
bool Events::is_telling(std::string_view frame) const {
  if (frame.starts_with("nn.Module: ")) return true;
  const std::string_view top = frame.substr(0, frame.find_first_of("/."));
  return contains(frame, ".py(") && top != "torch" && !libraries_.contains(top) &&
         !matches(frame, "<* *site-packages/* *dist-packages/* */lib/python*");
}

uint32_t Events::name(const std::string& text) {
  if (const auto found = names_.find(text); found != names_.end()) return found->second;
  if (names_.size() >= kMostNames) return 0;
  trace_.names.push_back(text);
  return names_[text] = static_cast<uint32_t>(trace_.names.size() - 1);
}

int64_t Events::signature(std::vector<Argument>& arguments) {
  if (arguments.empty()) return 0;
  uint64_t hash = 0;
  for (const Argument& a : arguments) {
    hash = mix(hash, std::hash<std::string>()(a.dtype));
    for (const auto* values : {&a.sizes, &a.strides}) {
      for (const int64_t value : *values) hash = mix(hash, value);
    }
  }
  if (const auto found = signatures_.find(hash); found != signatures_.end()) return found->second;
  if (signatures_.size() >= kMostSignatures) return 0;
  for (Argument& a : arguments)
    a.dtype = a.dtype.empty() && !a.sizes.empty() ? "tensor" : dtype_of(a.dtype);
  trace_.signatures.push_back(arguments);
  return signatures_[hash] = std::ssize(trace_.signatures) - 1;
}

}  // namespace cliffless::doctor
