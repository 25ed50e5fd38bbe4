// Compiles a GPU source for the host, with a launcher for each kernel.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <regex>
#include <string>
#include <vector>

void toy_enqueue(std::function<void()> job);

using Launcher = std::function<void()> (*)(unsigned groups, void** parameters);

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline std::vector<std::string> kernels_in(const std::string& source) {
  const std::regex kernel(R"(\nKERNEL (\w+)\()");
  std::vector<std::string> names;
  for (std::sregex_iterator at(source.begin(), source.end(), kernel), end; at != end; ++at)
    names.push_back((*at)[1]);
  return names;
}

// Returns the library, or nothing. `dialect` is a header beside this one. With TOY_GPU_FAULT=wrong,
// results have the wrong sign.
inline std::string compile_for_host(std::string text, const std::string& dialect) {
  if (setting("TOY_GPU_FAULT") == "compile") return "";
  if (setting("TOY_GPU_FAULT") == "wrong")
    text = std::regex_replace(text, std::regex(R"(= \(Data\)value;)"), "= -value;");
  for (const std::string& name : kernels_in(text)) text += "LAUNCHER(" + name + ")\n";

  const std::string stem =
      setting("TOY_GPU_FOLDER") + "/" + std::to_string(std::hash<std::string>()(text));
  if (std::filesystem::exists(stem + ".so")) return stem + ".so";
  // Tests run side by side.
  const std::string draft = stem + "-" + std::to_string(getpid());
  std::ofstream(draft + ".cc") << text;
  const std::string command =
      "c++ -std=c++20 -w -ffp-contract=off -fPIC -shared -Wl,-Bsymbolic -include '" +
      (std::filesystem::path(__FILE__).parent_path() / dialect).string() + "' '" + draft +
      ".cc' -o '" + draft + "'";
  if (std::system(command.c_str()) != 0) return "";
  std::filesystem::rename(draft, stem + ".so");
  return stem + ".so";
}
