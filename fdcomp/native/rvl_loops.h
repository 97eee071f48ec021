// The parts of RVL and TRVL that treat every pixel alike. Part of kernels.cpp.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace fdcomp {
namespace {

// Handles `lanes` pixels from `at` on.
FDCOMP_INLINE void filter_vector(const i16* pixels, const TrvlState& state, i16* changes, size_t at,
                                 size_t lanes) {
  I16 pixel{}, held{}, old_holes{};
  std::memcpy(&pixel, pixels + at, 2 * lanes);
  std::memcpy(&held, state.held + at, 2 * lanes);
  std::memcpy(&old_holes, state.hole_counts + at, 2 * lanes);

  const I16 holes = pixel == 0 ? old_holes + 1 : all(0);
  const I16 expired = holes >= state.invalidation_threshold;
  const I16 moved = U16(max(pixel, held) - min(pixel, held)) > u16(state.change_threshold);
  const I16 now = ((held == 0) | (pixel == 0 ? expired : moved)) ? pixel : held;
  const I16 new_holes = held == 0 ? old_holes : holes & ~expired, change = now - held;

  std::memcpy(state.held + at, &now, 2 * lanes);
  std::memcpy(state.hole_counts + at, &new_holes, 2 * lanes);
  std::memcpy(changes + at, &change, 2 * lanes);
}

void filter_trvl(const i16* pixels, size_t count, const TrvlState& shared_state, i16* changes) {
  const TrvlState state = shared_state;
  size_t at = 0;
  for (; at + kWidth <= count; at += kWidth) filter_vector(pixels, state, changes, at, kWidth);
  if (at < count) filter_vector(pixels, state, changes, at, count - at);
}

void spell_steps(const i16* values, size_t count, u32* codes) {
  constexpr int kMaxNibbles = 6;  // a step between 16-bit values takes 17 bits
  for (size_t at = 0; at < count; ++at) {
    const i32 step = values[at] - values[i64(at) - 1];
    const i32 number = step * 2 ^ step >> 31;
    u32 code = 4 << 24;
    for (int nibble = 0; nibble < kMaxNibbles; ++nibble) {
      const u32 more = -u32(number >= 8 << 3 * nibble);
      code += ((number & 7 << 3 * nibble) << nibble) + (more & ((8 << 4 * nibble) + (4 << 24)));
    }
    codes[at] = code;
  }
}

}  // namespace
}  // namespace fdcomp
