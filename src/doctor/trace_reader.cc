// From JSON tokens to the fields of each event. No event is ever held as JSON.
#include <cmath>

#include "cliffless/error.h"
#include "doctor/json.h"
#include "doctor/trace_events.h"
#include "doctor/trace_file.h"

namespace cliffless::doctor {
namespace {

constexpr size_t kMostSizes = 16;

// nlohmann's SAX interface. Levels count from the list of events: 1 is an event, and 2 its `args`.
class Handler {
 public:
  Handler(TraceFile& file, const Libraries& libraries) : events(libraries), file_(file) {}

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
    } else if (level() == 2 && key_ == "Collective name") {
      event_.collective = text;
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
      event_.collective.clear(), event_.thread[0].clear(), event_.thread[1].clear();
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

Trace read_trace(const std::filesystem::path& path, const Libraries& libraries) {
  TraceFile file(path);
  Handler handler(file, libraries);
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
  Trace trace = handler.events.finish();
  if (!handler.fault.empty()) {
    trace.notes.push_back("warning: only the first " +
                          std::to_string(trace.host.size() + trace.device.size()) +
                          " events of the trace were read: " + handler.fault + ".");
  }
  return trace;
}

}  // namespace cliffless::doctor
