// One frame of the fdc codec (docs/reference/fdc.md).
#pragma once

#include <vector>

#include "pixels.h"

namespace fdcomp {

// A `max_rel_error` of 0 keeps every bit.
std::vector<u8> encode_frame(const Frame& frame, double max_rel_error);

// Throws FormatError if `block` is not a frame of this shape and type.
void decode_frame(ByteView block, const MutableFrame& frame);

}  // namespace fdcomp
