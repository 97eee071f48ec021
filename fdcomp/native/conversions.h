// Pixels to levels and back. Part of kernels.cpp; the compiler vectorises the plain loops.
//
// Float arithmetic here is single multiplications and additions, which IEEE 754 fixes to the bit.
// The build forbids fusing them.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace fdcomp {
namespace {

constexpr i32 kOctave = 1 << 23;

// Positive, normal pixels of each type to the bits of a float32, and back.
struct Integer {
  using Pixel = u16;
  static i32 widen(i32 pixel) { return bit_cast<i32>(float(pixel)); }
  static i32 narrow(i32 bits) { return i32(bit_cast<float>(bits) + 0.5f); }
};
struct Float16 {
  using Pixel = u16;
  static i32 widen(i32 pixel) { return (pixel << 13) + (kOctave * (127 - 15)); }
  static i32 narrow(i32 bits) { return (bits - (kOctave * (127 - 15)) + (1 << 12)) >> 13; }
};
struct Float32 {
  using Pixel = u32;
  static i32 widen(i32 pixel) { return pixel; }
  static i32 narrow(i32 bits) { return bits; }
};

template <typename Function>
FDCOMP_INLINE auto with_type(PixelType type, Function function) {
  if (type == PixelType::kFloat32) return function(Float32{});
  if (type == PixelType::kFloat16) return function(Float16{});
  return function(Integer{});
}

// A float's bits are its logarithm, exact at powers of two and straight between them. These two
// add and remove the curve, with least-squares polynomials good to 4e-6 and 5e-6 of the value.
FDCOMP_INLINE i32 log_of(i32 bits) {
  const float f = float(bits & (kOctave - 1)) * (1.0f / kOctave);
  const float curve =
      0.44252727f + f * (-0.27538621f + f * (0.1811542f + f * (-0.09481475f + f * 0.02528551f)));
  return bits + i32(f * (1.0f - f) * curve * kOctave);
}

FDCOMP_INLINE i32 power_of(i32 log) {
  const float f = float(log & (kOctave - 1)) * (1.0f / kOctave);
  const float curve = 0x1.3a5ceep-2f + f * (0x1.0c1b14p-4f + f * 0x1.c0937ap-7f);
  return log - i32(f * (1.0f - f) * curve * kOctave);
}

i32 logarithm(PixelType type, u32 pixel) {
  return with_type(type, [&](auto kind) { return log_of(kind.widen(pixel)); });
}

Survey survey(PixelType type, const void* frame, size_t count, u32 hole, u32 low, u32 high) {
  return with_type(type, [=](auto kind) {
    using Pixel = typename decltype(kind)::Pixel;
    const Pixel* pixels = static_cast<const Pixel*>(frame);
    Pixel smallest = Pixel(~0), largest = 0;
    u32 outliers = 0;
    for (size_t at = 0; at < count; ++at) {
      const Pixel pixel = pixels[at];
      const Pixel outside = -Pixel(Pixel(pixel - low) > Pixel(high - low));
      smallest = min(smallest, Pixel(pixel | outside));
      largest = max(largest, Pixel(pixel & ~outside));
      outliers += outside & (pixel != Pixel(hole));
    }
    return Survey{smallest, largest, outliers};
  });
}

void to_log_levels(PixelType type, const void* frame, size_t count, const LogScale& shared_scale,
                   i16* levels) {
  with_type(type, [=, scale = shared_scale](auto kind) {
    const auto* pixels = static_cast<const typename decltype(kind)::Pixel*>(frame);
    // With steps, a level is the floor: rounding to the nearest step then centres the error.
    const i32 origin = scale.origin - (scale.shift == 0 ? scale.unit / 2 : 0);
    const float levels_per_log = 1.0f / float(scale.unit);
    for (size_t at = 0; at < count; ++at) {
      const u32 pixel = clamp<u32>(pixels[at], scale.smallest, scale.largest);
      const i32 level = i32(float(log_of(kind.widen(pixel)) - origin) * levels_per_log);
      levels[at] = i16(clamp(level, 1, scale.top) & -i32(pixel == pixels[at]));
    }
  });
}

void from_log_levels(PixelType type, const i16* levels, size_t count, const LogScale& shared_scale,
                     void* frame) {
  with_type(type, [=, scale = shared_scale](auto kind) {
    auto* pixels = static_cast<typename decltype(kind)::Pixel*>(frame);
    const i32 smallest = kind.widen(scale.smallest), largest = kind.widen(scale.largest);
    for (size_t at = 0; at < count; ++at) {
      const i32 bits = clamp(power_of(scale.origin + levels[at] * scale.unit), smallest, largest);
      const u32 is_hole = -u32(levels[at] == 0);
      pixels[at] = (scale.hole & is_hole) | (kind.narrow(bits) & ~is_hole);
    }
  });
}

size_t find_runs(const u32* pixels, size_t first, size_t end, u32* starts) {
  u32* next = starts;
  *next++ = u32(first);
  size_t at = first + 1;
  for (; at + 64 <= end; at += 64) {
    i16 changed[64];
    for (size_t lane = 0; lane < 64; ++lane)
      changed[lane] = pixels[at + lane] != pixels[at + lane - 1];
    next = list_bits(lanes_above_64(changed, 0), at, next);
  }
  for (; at < end; ++at) {
    if (pixels[at] != pixels[at - 1]) *next++ = u32(at);
  }
  *next = u32(end);
  return next - starts;
}

void fill_runs(const u32* starts, const u16* numbers, size_t count, const u32* table, i16* levels) {
  for (size_t run = 0; run < count; ++run) {
    const I16 level = all(table[numbers[run]]);
    size_t at = starts[run];
    do store(levels + at, level);
    while ((at += kWidth) < starts[run + 1]);
  }
}

// Plain loads beat a gather instruction here, and stores are the limit, so results go out eight
// bytes at a time.
template <typename Result>
void look_up(const u32* table, const u16* indices, size_t count, Result* results) {
  constexpr size_t kPerStore = sizeof(u64) / sizeof(Result);
  size_t at = 0;
#pragma GCC unroll 4
  for (; at + kPerStore <= count; at += kPerStore) {
    u64 packed = 0;
    for (size_t item = 0; item < kPerStore; ++item) {
      packed |= u64(table[indices[at + item]]) << 8 * sizeof(Result) * item;
    }
    asm("" : "+r"(packed));  // keeps the compiler from vectorising
    store(results + at, packed);
  }
  for (; at < count; ++at) results[at] = Result(table[indices[at]]);
}

}  // namespace
}  // namespace fdcomp
