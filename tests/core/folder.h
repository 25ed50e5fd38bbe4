#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "core/platform.h"

namespace cliffless::test {

// A temporary folder.
class Folder {
 public:
  Folder() : path_(platform::make_temporary_folder()) {}
  ~Folder() { std::filesystem::remove_all(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name) << content;
  }

  std::string read(const std::string& name) const {
    std::ostringstream content;
    content << std::ifstream(path_ / name).rdbuf();
    return content.str();
  }

 private:
  std::filesystem::path path_;
};

}  // namespace cliffless::test
