// From JSON tokens to compact events. No event is ever held as JSON.
#include <cmath>

#include "cliffless/error.h"
#include "doctor/json.h"
#include "doctor/trace.h"
#include "doctor/trace_file.h"

namespace cliffless::doctor {
namespace {

using Kind = Trace::Kind;

constexpr size_t kLongestName = 512;
constexpr size_t kMostNames = 100'000, kMostSignatures = 8192, kMostArguments = 16, kMostSizes = 16;

// The fields of one event.
struct Fields {
  std::string phase, category, name, thread[2];
  double start = NAN, duration = NAN, correlation = -1, bytes = 0;
  std::vector<Argument> arguments;

  Argument* argument(size_t index) {
    if (index >= kMostArguments) return nullptr;
    if (index >= arguments.size()) arguments.resize(index + 1);
    return &arguments[index];
  }
};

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

class Events {
 public:
  void add(Fields& f) {
    if (f.phase != "X" || !(std::abs(f.start) < 1e19) || !(f.duration >= 0 && f.duration < 1e15))
      return;
    Trace::Event event{f.start, f.duration,
                       static_cast<int64_t>(std::clamp(f.correlation, -1.0, 9e18))};
    const std::string& category = f.category;
    f.name.resize(std::min(f.name.size(), kLongestName));
    if (category == "kernel" || category == "Kernel" || category == "gpu_memset" ||
        category == "Memset" || category == "gpu_memcpy" || category == "Memcpy") {
      const bool copies = contains(category, "emcpy");
      event.kind = copies && contains(f.name, "HtoD")   ? Kind::kUpload
                   : copies && contains(f.name, "DtoH") ? Kind::kDownload
                                                        : Kind::kKernel;
      event.value = static_cast<uint32_t>(std::clamp(f.bytes, 0.0, 4e9));
      trace.device.push_back(event);
      return;
    }
    if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime" ||
        category == "xpu_runtime") {
      event.kind = contains(f.name, "Synchronize") || contains(f.name, "Memcpy") ? Kind::kWait
                                                                                 : Kind::kLaunch;
    } else if (is_loader_scope(f.name)) {
      if (category == "gpu_user_annotation") return;
      event.kind = Kind::kLoader;
    } else if (category == "cpu_op" || category == "Operator") {
      event.kind = Kind::kOp;
      event.value = name(f.name);
      event.detail = signature(f.arguments);
    } else if (category == "python_function" && is_telling(f.name)) {
      event.kind = Kind::kPython;
      event.value = name(f.name);
    } else {
      return;
    }
    const std::string thread = f.thread[0].substr(0, 64) + '/' + f.thread[1].substr(0, 64);
    event.thread = threads_.size() < UINT16_MAX
                       ? threads_.try_emplace(thread, threads_.size()).first->second
                   : threads_.contains(thread) ? threads_[thread]
                                               : UINT16_MAX;
    trace.host.push_back(event);
  }

  size_t count() const { return trace.host.size() + trace.device.size(); }

  Trace trace{.names = {"(other names)"}, .signatures = {{}}};

 private:
  // A module, or a function of the user's.
  static bool is_telling(std::string_view name) {
    if (name.starts_with("nn.Module: ")) return true;
    return contains(name, ".py(") && !name.starts_with("torch") && !name.starts_with('<') &&
           !contains(name, "site-packages/") && !contains(name, "/lib/python");
  }

  uint32_t name(const std::string& text) {
    if (const auto found = names_.find(text); found != names_.end()) return found->second;
    if (names_.size() >= kMostNames) return 0;
    trace.names.push_back(text);
    return names_[text] = static_cast<uint32_t>(trace.names.size() - 1);
  }

  int64_t signature(std::vector<Argument>& arguments) {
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
    trace.signatures.push_back(arguments);
    return signatures_[hash] = std::ssize(trace.signatures) - 1;
  }

  std::unordered_map<std::string, uint32_t> names_;
  std::unordered_map<std::string, uint16_t> threads_;
  std::unordered_map<uint64_t, int64_t> signatures_;
};

// nlohmann's SAX interface. Levels count from the list of events: 1 is an event, and 2 its `args`.
class Handler {
 public:
  explicit Handler(TraceFile& file) : file_(file) {}

  bool null() { return value(); }
  bool boolean(bool /*value*/) { return value(); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return value(); }
  bool number_integer(int64_t number) { return number_float(static_cast<double>(number), {}); }
  bool number_unsigned(uint64_t number) { return number_float(static_cast<double>(number), {}); }
  bool number_float(double number, const std::string& /*text*/) {
    if (std::isnan(number)) return value();
    const auto whole = [&] { return static_cast<int64_t>(std::clamp(number, -9e18, 9e18)); };
    if (level() == 1) {
      if (key_ == "ts") event_.start = number;
      if (key_ == "dur") event_.duration = number;
      if (key_ == "pid" || key_ == "tid")
        event_.thread[key_ == "tid" ? 1 : 0] = std::to_string(whole());
    } else if (level() == 2) {
      if (key_ == "correlation") event_.correlation = number;
      if (key_ == "bytes") event_.bytes = number;
    } else if (level() == 4 &&
               (key_ == "Input Dims" || key_ == "Input dims" || key_ == "Input Strides")) {
      if (Argument* a = event_.argument(item_); a != nullptr) {
        auto& values = key_ == "Input Strides" ? a->strides : a->sizes;
        if (values.size() < kMostSizes) values.push_back(whole());
      }
    }
    return value();
  }
  bool string(std::string& text) {
    if (level() == 1) {
      std::string* field = key_ == "ph"     ? &event_.phase
                           : key_ == "cat"  ? &event_.category
                           : key_ == "name" ? &event_.name
                           : key_ == "pid"  ? &event_.thread[0]
                           : key_ == "tid"  ? &event_.thread[1]
                                            : nullptr;
      if (field != nullptr) *field = text;
      if (key_ == "ts" || key_ == "dur")
        return number_float(std::strtod(text.c_str(), nullptr), text);
    } else if (level() == 2 && (key_ == "correlation" || key_ == "bytes")) {
      return number_float(std::strtod(text.c_str(), nullptr), text);
    } else if (level() == 3 && key_ == "Input type") {
      if (Argument* a = event_.argument(item_); a != nullptr) a->dtype = text.substr(0, 32);
    }
    return value();
  }
  bool key(std::string& text) {
    key_ = text;
    return true;
  }

  bool start_object(size_t /*count*/) { return open(); }
  bool start_array(size_t /*count*/) {
    if (depth_ == 0 || (depth_ == 1 && list_depth_ == 0 && key_ == "traceEvents"))
      list_depth_ = depth_ + 1, found_list = true;
    if (level() == 2) item_ = 0;
    return open();
  }
  bool end_object() {
    if (level() == 1) {
      if (!event_.phase.empty()) found_event = true;
      events.add(event_);
      event_.phase.clear(), event_.category.clear(), event_.name.clear(), event_.arguments.clear();
      event_.thread[0].clear(), event_.thread[1].clear();
      event_.start = event_.duration = NAN, event_.correlation = -1, event_.bytes = 0;
      if (events.count() >= Trace::kMostEvents)
        return stop("it has more than the limit of " + std::to_string(Trace::kMostEvents) +
                    " events");
    }
    --depth_;
    return value();
  }
  bool end_array() {
    if (level() == 0) list_depth_ = 0;
    --depth_;
    return value();
  }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    if (!file_.fault().empty()) return stop(file_.fault());
    return stop(file_.ended() ? position <= 1 ? "it is empty" : "it is cut off"
                              : "it is not valid JSON at byte " + std::to_string(position));
  }

  Events events;
  bool found_list = false, found_event = false;
  std::string fault;

 private:
  int64_t level() const { return list_depth_ == 0 ? -1 : depth_ - list_depth_; }
  bool value() {
    if (level() == 3) ++item_;
    file_.progress();
    return true;
  }
  bool open() {
    return ++depth_ <= static_cast<int64_t>(Trace::kMostDepth) ||
           stop("it nests deeper than the limit of " + std::to_string(Trace::kMostDepth));
  }
  bool stop(std::string reason) {
    fault = std::move(reason);
    return false;
  }

  TraceFile& file_;
  int64_t depth_ = 0, list_depth_ = 0;
  std::string key_;
  size_t item_ = 0;  // in a list among the `args`
  Fields event_;
};

}  // namespace

Trace read_trace(const std::filesystem::path& path) {
  TraceFile file(path);
  Handler handler(file);
  nlohmann::json::sax_parse(TraceFile::Iterator{&file}, TraceFile::Iterator{&file}, &handler);
  if (handler.fault.empty()) handler.fault = file.fault();
  if (handler.events.count() == 0) {
    const std::string reason = !handler.fault.empty() ? handler.fault
                               : handler.found_event
                                   ? "none of its events is a PyTorch op or device work"
                               : handler.found_list ? "it has no events"
                                                    : "it has no traceEvents list";
    throw Error(path.string() + " is not a PyTorch profiler trace: " + reason);
  }
  Trace& trace = handler.events.trace;
  if (!handler.fault.empty()) {
    trace.notes.push_back("warning: only the first " + std::to_string(handler.events.count()) +
                          " events of the trace were read: " + handler.fault + ".");
  }
  return std::move(trace);
}

}  // namespace cliffless::doctor
