#include <map>
#include <sstream>

#include "gpu/queue.h"

namespace cliffless::gpu {
namespace {

void append_file(const std::string& name, std::string& source) {
  static const std::map<std::string, const char*> kFiles = {
#include "gpu_sources.inc"
  };
  constexpr std::string_view kInclude = "#include \"";
  std::istringstream text(kFiles.at(name));
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(kInclude)) {
      append_file(line.substr(kInclude.size(), line.find('.') - kInclude.size()), source);
    } else {
      source += line + '\n';
    }
  }
}

}  // namespace

Program::Program(const char* file, DType dtype,
                 std::initializer_list<std::pair<const char*, int64_t>> macros)
    : name_(file) {
  name_.append(" DTYPE=").append(std::to_string(static_cast<int>(dtype)));
  for (const auto& [macro, value] : macros)
    name_.append(" ").append(macro).append("=").append(std::to_string(value));
}

std::string source_of(const std::string& program_name) {
  std::istringstream words(program_name);
  std::string file, source;
  words >> file;
  for (std::string macro; words >> macro;)
    source += "#define " + macro.replace(macro.find('='), 1, 1, ' ') + '\n';
  append_file("prelude", source);
  append_file(file, source);
  return source;
}

}  // namespace cliffless::gpu
