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

i16* pack_nonzero(const i16* pixels, size_t count, i16* end) {
  u16* next = reinterpret_cast<u16*>(end);
  for (; count % kHalf; --count) {
    if (pixels[count - 1]) *--next = pixels[count - 1];
  }
  for (; count > 0; count -= kHalf) spill(widen(pixels + count - kHalf), U32{}, next);
  return reinterpret_cast<i16*>(next);
}

void find_zero_runs(const i16* pixels, size_t count, u32* ends) {
  u64 was_set = 0;
  for (size_t first = 0; first < count; first += 64) {
    i16 is_set[64] = {};
    for (size_t at = 0; at < min<size_t>(64, count - first); ++at)
      is_set[at] = pixels[first + at] != 0;
    const u64 set = lanes_above_64(is_set, 0);
    ends = list_bits(set ^ (set << 1 | was_set), first, ends);
    was_set = set >> 63;
  }
  ends[0] = ends[1] = u32(count);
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
