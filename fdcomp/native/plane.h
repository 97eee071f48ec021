// Codes a plane of levels from coarse to fine, predicting each pixel from those around it.
#pragma once

#include <vector>

#include "bits.h"

namespace fdcomp {

struct Plane {
  i16* levels;  // in C order
  size_t height, width;
  int top;    // the highest level
  int shift;  // a decoded level is within half of 2^shift of the given one, so 0 is exact
};

// Writes tables and plain bits to `bits` and returns the rANS words.
std::vector<u16> encode_plane(const Plane& plane, BitWriter& bits);

// `words` needs kOverrun readable words after its end. Levels stay within `top`, whatever the
// input.
void decode_plane(const Plane& plane, BitReader& bits, const u16* words, size_t word_count);

}  // namespace fdcomp
