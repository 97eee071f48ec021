// One frame of the fdc codec (docs/fdcomp-format.md).
#pragma once

#include <vector>

#include "common.h"

namespace fdcomp {

enum class PixelType { kUint16, kInt16, kFloat16, kFloat32 };

struct FrameFormat {
  PixelType type;
  size_t height;
  size_t width;
};

// `pixels` is in C order. A `max_rel_error` of 0 keeps every bit.
std::vector<u8> encode_frame(const void* pixels, const FrameFormat& format, double max_rel_error);

// Throws FormatError if `block` is not a frame of this format.
void decode_frame(ByteView block, void* pixels, const FrameFormat& format);

}  // namespace fdcomp
