#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "core/platform.h"

// A fuzzer's input as the only file in a folder.
inline std::filesystem::path input_file(const uint8_t* data, size_t size) {
  static const std::filesystem::path folder = cliffless::platform::make_temporary_folder();
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    std::filesystem::remove(entry);
  std::ofstream(folder / "input")
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  return folder / "input";
}
