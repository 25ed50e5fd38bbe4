#include "core/element.h"

#include <bit>
#include <cmath>

namespace cliffless {

const char* name_of(DType dtype) {
  constexpr const char* kNames[] = {"f32", "f64", "f16", "bf16", "bool",
                                    "u8",  "i8",  "i16", "i32",  "i64"};
  return kNames[static_cast<int>(dtype)];
}

int64_t read_integer(const View& view, int64_t offset) {
  switch (view.dtype) {
    case DType::kInt8:
      return view.as<int8_t>()[offset];
    case DType::kInt16:
      return view.as<int16_t>()[offset];
    case DType::kInt32:
      return view.as<int32_t>()[offset];
    case DType::kInt64:
      return view.as<int64_t>()[offset];
    default:
      return view.as<uint8_t>()[offset];
  }
}

void write_integer(const View& view, int64_t offset, int64_t value) {
  with_word(view.dtype,
            [&]<class Word>(Word) { view.as<Word>()[offset] = static_cast<Word>(value); });
}

float half_to_float(uint16_t bits, DType dtype) {
  const uint32_t wide = bits;
  if (dtype == DType::kBFloat16) return std::bit_cast<float>(wide << 16);
  const uint32_t sign = (wide & 0x8000) << 16;
  const uint32_t rest = wide & 0x7FFF;
  if (rest >= 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | rest << 13);
  const float magnitude = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                                       : std::bit_cast<float>((rest << 13) + (112U << 23));
  return sign != 0 ? -magnitude : magnitude;
}

uint16_t float_to_half(float value, DType dtype) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (dtype == DType::kBFloat16) {
    return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
  if (std::isnan(value)) return 0x7E00;
  const uint32_t sign = bits >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (magnitude >= 65520.0F) return sign | 0x7C00;
  if (magnitude < 0x1p-14F) return sign | static_cast<uint32_t>(std::rint(magnitude * 0x1p24F));
  const uint32_t rebased = (bits & 0x7FFFFFFF) - (112U << 23);
  return sign | (rebased + 0xFFF + (rebased >> 13 & 1)) >> 13;
}

}  // namespace cliffless
