// The four pixel types. Pixels are handled as their bits, so that a NaN keeps its payload.
#pragma once

#include "common.h"

namespace fdcomp {

enum class PixelType { kUint16, kInt16, kFloat16, kFloat32 };

struct FrameFormat {
  PixelType type;
  size_t height;
  size_t width;

  size_t count() const { return height * width; }
  int bits() const { return type == PixelType::kFloat32 ? 32 : 16; }
  size_t bytes() const { return count() * bits() / 8; }
};

// A frame in C order.
struct Frame : FrameFormat {
  const void* pixels;

  u32 operator[](size_t index) const {
    return bits() == 32 ? static_cast<const u32*>(pixels)[index]
                        : static_cast<const u16*>(pixels)[index];
  }
};

struct MutableFrame : FrameFormat {
  void* pixels;

  void set(size_t index, u32 pixel) const {
    if (bits() == 32) {
      static_cast<u32*>(pixels)[index] = pixel;
    } else {
      static_cast<u16*>(pixels)[index] = u16(pixel);
    }
  }
};

// The number that a pixel stands for.
double value_of(u32 pixel, PixelType type);

// Keys are unsigned numbers that sort as their pixels' values do.
u32 key_of(u32 pixel, PixelType type);
u32 pixel_of(u32 key, PixelType type);

}  // namespace fdcomp
