// The doctor's part of cliffless._core, and the one thing that it needs of Python: the stack.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "doctor/findings.h"
#include "doctor/recording.h"

namespace cliffless {
namespace {

namespace nb = nanobind;

struct Code {
  nb::object owner;  // which keeps its address from being reused
  std::string file;  // empty for torch's own code and for generated code
  bool installed, calls_module, runs_worker;
};

// Guarded by the GIL, and never destroyed. A look at the stack finds the caches cold, so as little
// as possible is asked of Python.
struct Known {
  static constexpr size_t kMost = 20'000;

  std::vector<std::string> library_folders;
  std::string torch_folder;
  nb::str locals{"f_locals"}, self{"self"}, modules{"_modules"};
  std::unordered_map<const void*, Code> codes;
  std::map<std::pair<const void*, const void*>, std::string> names;  // by parent and child module
};
Known* known = nullptr;

// Nothing here runs bytecode, which would deliver signals and wake torch.compile inside an op.
std::string text_of(nb::handle string) {
  const nb::object bytes = nb::steal(PyUnicode_EncodeFSDefault(string.ptr()));
  if (!bytes) throw nb::python_error();
  return PyBytes_AsString(bytes.ptr());
}

// The attribute path from a module to one that it calls, through containers that are never called.
bool find_child(nb::handle parent, nb::handle child, int depth, std::string& path) {
  const nb::object fields = nb::steal(PyObject_GenericGetDict(parent.ptr(), nullptr));
  PyErr_Clear();
  const nb::handle children = fields ? PyDict_GetItem(fields.ptr(), known->modules.ptr()) : nullptr;
  if (!children || !nb::isinstance<nb::dict>(children)) return false;
  for (const auto [name, module] : nb::borrow<nb::dict>(children)) {
    if (std::string rest;
        depth == 0 ? module.is(child) : find_child(module, child, depth - 1, rest)) {
      path += '.' + text_of(name) + rest;
      return true;
    }
  }
  return false;
}

// `modules` are those on the stack, innermost first.
std::string module_path(const std::vector<nb::object>& modules) {
  if (modules.empty()) return "";
  if (known->names.size() > Known::kMost) known->names.clear();
  std::string path = Py_TYPE(modules.back().ptr())->tp_name;
  for (size_t i = modules.size() - 1; i-- > 0;) {
    std::string& name = known->names[{modules[i + 1].ptr(), modules[i].ptr()}];
    for (int depth = 0; depth < 3 && name.empty(); ++depth)
      find_child(modules[i + 1], modules[i], depth, name);
    if (name.empty()) name = std::string("/") + Py_TYPE(modules[i].ptr())->tp_name;
    path += name;
  }
  return path;
}

const Code& code_of(PyFrameObject* frame) {
  PyCodeObject* const code = PyFrame_GetCode(frame);
  nb::object owner = nb::steal(reinterpret_cast<PyObject*>(code));
  if (const auto found = known->codes.find(code); found != known->codes.end()) return found->second;
  if (known->codes.size() > Known::kMost) known->codes.clear();
  const auto is = [&](const char* name) {
    return PyUnicode_CompareWithASCIIString(code->co_name, name) == 0;
  };
  std::string file = text_of(code->co_filename);
  const bool installed =
      std::any_of(known->library_folders.begin(), known->library_folders.end(),
                  [&](const std::string& folder) { return file.starts_with(folder); });
  if ((file.starts_with('<') && file != "<string>" && file != "<stdin>") ||
      file.starts_with(known->torch_folder))
    file.clear();
  // Of the two frames in a module's call, the outer has far fewer variables to be copied.
  return known->codes[code] = {std::move(owner), file, installed, is("_wrapped_call_impl"),
                               is("_worker_loop")};
}

doctor::Location read_stack() {
  doctor::Location location;
  std::string in_library;  // for a program that is itself installed
  std::vector<nb::object> modules;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame;) {
    auto* const raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const Code& code = code_of(raw);
    location.in_worker |= code.runs_worker;
    std::string& line = code.installed ? in_library : location.where;
    if (!code.file.empty() && line.empty())
      line = code.file + ':' + std::to_string(PyFrame_GetLineNumber(raw));
    if (code.calls_module) modules.push_back(frame.attr(known->locals)[known->self]);
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
  if (location.where.empty()) location.where = in_library;
  location.module = module_path(modules);
  return location;
}

doctor::Location locate() {
  if (!nb::is_alive() || PyGILState_GetThisThreadState() == nullptr) return {};
  const nb::gil_scoped_acquire gil;
  const nb::error_scope keep_error;
  try {
    return read_stack();
  } catch (const nb::python_error&) {
    return {};
  }
}

}  // namespace

void add_doctor(nb::module_& m) {
  std::vector<std::string> kinds;
  for (const doctor::Rule& rule : doctor::all_rules()) kinds.emplace_back(rule.kind);
  m.attr("finding_kinds") = kinds;

  m.def("locate_in_python", [](std::vector<std::string> libraries, std::string torch) {
    if (known == nullptr) known = new Known{std::move(libraries), std::move(torch)};
    known->names.clear();
    doctor::locator = &locate;
  });
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  m.def(
      "gather", [](const std::filesystem::path& folder) { return to_text(doctor::gather(folder)); },
      without_gil);
  m.def(
      "read_trace",
      [](const std::filesystem::path& path, double skip, double duration,
         const std::vector<std::string>& libraries) {
        return to_text(profile_of(doctor::read_trace(path, {libraries.begin(), libraries.end()}),
                                  {skip, duration}));
      },
      without_gil);
  m.def("report_of",
        [](const std::string& profile) { return report_of(doctor::from_text(profile)); });
}

}  // namespace cliffless
