#include "pixels.h"

#include <limits>

namespace fdcomp {
namespace {

// Built from bits because a process may have set its CPU to read subnormal floats as zero.
double float_value(u32 pixel, int exponent_bits, int mantissa_bits) {
  const u32 largest_exponent = (1 << exponent_bits) - 1;
  const u32 exponent = pixel >> mantissa_bits & largest_exponent;
  const u32 mantissa = pixel & ((1 << mantissa_bits) - 1);
  const double sign = pixel >> (exponent_bits + mantissa_bits) ? -1 : 1;
  if (exponent == largest_exponent) {
    return mantissa ? std::numeric_limits<double>::quiet_NaN()
                    : sign * std::numeric_limits<double>::infinity();
  }
  const int power = int(exponent ? exponent : 1) - int(largest_exponent / 2) - mantissa_bits;
  const double last_place = bit_cast<double>(u64(1023 + power) << 52);
  return sign * last_place * (exponent ? mantissa + (1 << mantissa_bits) : mantissa);
}

}  // namespace

double value_of(u32 pixel, PixelType type) {
  switch (type) {
    case PixelType::kUint16: return pixel;
    case PixelType::kInt16: return i16(pixel);
    case PixelType::kFloat16: return float_value(pixel, 5, 10);
    default: return float_value(pixel, 8, 23);
  }
}

u32 key_of(u32 pixel, PixelType type) {
  switch (type) {
    case PixelType::kUint16: return pixel;
    case PixelType::kInt16: return pixel ^ 0x8000;
    case PixelType::kFloat16: return pixel ^ (pixel >> 15 ? 0xFFFF : 0x8000);
    default: return pixel ^ (pixel >> 31 ? 0xFFFFFFFF : 0x80000000);
  }
}

u32 pixel_of(u32 key, PixelType type) {
  switch (type) {
    case PixelType::kFloat16: return key ^ (key >> 15 ? 0x8000 : 0xFFFF);
    case PixelType::kFloat32: return key ^ (key >> 31 ? 0x80000000 : 0xFFFFFFFF);
    default: return key_of(key, type);
  }
}

}  // namespace fdcomp
