// Frames as RVL of each 16-bit half, after rounding away the mantissa bits that the bound frees.
#include "frame.h"

#include <cmath>

#include "rvl.h"

namespace fdcomp {

std::vector<u8> encode_frame(const void* pixels, const FrameFormat& format, double max_rel_error) {
  const size_t count = format.height * format.width;
  if (format.type != PixelType::kFloat32) return encode_rvl(static_cast<const i16*>(pixels), count);
  int dropped = 0;
  while (dropped < 22 && std::ldexp(1.0, dropped - 23) <= max_rel_error) ++dropped;
  std::vector<i16> halves(2 * count);
  for (size_t at = 0; at < count; ++at) {
    u32 bits = static_cast<const u32*>(pixels)[at];
    const u32 exponent = bits >> 23 & 255;
    if (exponent > 0 && exponent < 254) bits = (bits + (1u << dropped >> 1)) >> dropped << dropped;
    halves[at] = i16(bits >> 16), halves[count + at] = i16(bits);
  }
  return encode_rvl(halves.data(), halves.size());
}

void decode_frame(ByteView block, void* pixels, const FrameFormat& format) {
  const size_t count = format.height * format.width;
  if (format.type != PixelType::kFloat32) return decode_rvl(block, static_cast<i16*>(pixels), count);
  std::vector<i16> halves(2 * count);
  decode_rvl(block, halves.data(), halves.size());
  for (size_t at = 0; at < count; ++at) {
    static_cast<u32*>(pixels)[at] = u32(u16(halves[at])) << 16 | u16(halves[count + at]);
  }
}

}  // namespace fdcomp
