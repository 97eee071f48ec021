// RVL (Wilson, 2017) and the temporal filter of TRVL (Jun and Bailenson, 2020).
#pragma once

#include <vector>

#include "common.h"

namespace fdcomp {

std::vector<u8> encode_rvl(const i16* pixels, size_t count);

// Throws FormatError unless `block` holds exactly `count` pixels.
void decode_rvl(ByteView block, i16* pixels, size_t count);

struct TrvlState {
  i16* held;         // each pixel as the decoder has it
  i16* hole_counts;  // for how many frames in a row a held pixel has been missing
  i16 change_threshold;
  i16 invalidation_threshold;
};

// Moves `state` on by one frame and returns the RVL of the change.
std::vector<u8> encode_trvl(const i16* pixels, size_t count, const TrvlState& state);

}  // namespace fdcomp
