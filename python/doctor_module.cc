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

// Guarded by the GIL.
std::vector<std::string> library_folders;
std::string torch_folder;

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
  const nb::handle children = fields ? PyDict_GetItemString(fields.ptr(), "_modules") : nullptr;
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
  std::string path;
  for (size_t i = modules.size(); i-- > 0;) {
    bool named = false;
    for (int depth = 0; depth < 3 && !named && i + 1 < modules.size(); ++depth)
      named = find_child(modules[i + 1], modules[i], depth, path);
    if (!named) path += (path.empty() ? "" : "/") + std::string(Py_TYPE(modules[i].ptr())->tp_name);
  }
  return path;
}

doctor::Location read_stack() {
  doctor::Location location;
  std::string in_library;  // for a program that is itself installed
  std::vector<nb::object> modules;
  for (nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame;) {
    auto* const raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    PyCodeObject* const code = PyFrame_GetCode(raw);
    const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(code));
    const auto is = [&](const char* name) {
      return PyUnicode_CompareWithASCIIString(code->co_name, name) == 0;
    };
    if (is("_call_impl")) modules.push_back(frame.attr("f_locals")["self"]);
    location.in_worker |= is("_worker_loop");
    if (location.where.empty()) {
      const std::string file = text_of(code->co_filename);
      const bool generated = file.starts_with('<') && file != "<string>" && file != "<stdin>";
      const bool installed =
          std::any_of(library_folders.begin(), library_folders.end(),
                      [&](const std::string& folder) { return file.starts_with(folder); });
      std::string& line = installed ? in_library : location.where;
      if (!generated && !file.starts_with(torch_folder) && line.empty())
        line = file + ':' + std::to_string(PyFrame_GetLineNumber(raw));
    }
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
    library_folders = std::move(libraries);
    torch_folder = std::move(torch);
    doctor::locator = &locate;
  });
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  m.def(
      "gather", [](const std::filesystem::path& folder) { return to_text(doctor::gather(folder)); },
      without_gil);
  m.def(
      "read_trace",
      [](const std::filesystem::path& path, double skip, double duration) {
        return to_text(profile_of(doctor::read_trace(path), {skip, duration}));
      },
      without_gil);
  m.def("report_of",
        [](const std::string& profile) { return report_of(doctor::from_text(profile)); });
}

}  // namespace cliffless
