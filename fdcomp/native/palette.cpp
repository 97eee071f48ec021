#include "palette.h"

#include <algorithm>
#include <cmath>

#include "census.h"
#include "kernels.h"

namespace fdcomp {
namespace {

constexpr int kCountBits = 15;
constexpr int kBitCountBits = 5;

bool is_within(u32 stand_in, u32 key, PixelType type, double max_rel_error) {
  const double value = value_of(pixel_of(key, type), type);
  const double error = std::abs(value_of(pixel_of(stand_in, type), type) - value);
  return stand_in == key ||
         (std::isfinite(value) && value != 0 && error <= max_rel_error * std::abs(value));
}

// The highest key that may stand in for `key`.
u32 reach_of(u32 key, const FrameFormat& format, double max_rel_error) {
  const u64 key_count = u64(1) << format.bits();
  const auto can_rise = [&](u64 by) {
    return key + by < key_count && is_within(u32(key + by), key, format.type, max_rel_error);
  };
  u64 stride = 1, rise = 0;
  while (can_rise(stride)) stride *= 2;
  while (stride /= 2) rise += can_rise(rise + stride) ? stride : 0;
  return u32(key + rise);
}

template <typename Census>
std::optional<Palette> rank_pixels(const Frame& frame, const PaletteRequest& request, i16* levels) {
  const Census census(frame, request.low_bits, request.max_values);
  if (census.values().size() > request.max_values) return std::nullopt;
  const std::vector<u32>& values = census.values();

  std::vector<u64> sorted;  // keys above their numbers
  for (size_t number = 0; number < values.size(); ++number) {
    const u32 value = values[number];
    if (value == request.hole && request.low_bits == 0) continue;
    sorted.push_back(u64(key_of(value, frame.type)) << 16 | number);
  }
  std::sort(sorted.begin(), sorted.end());

  // Each level takes as many values as one stand-in can serve, which gives the fewest levels.
  Palette palette{{}, request.low_bits};
  std::vector<u32> level_of(values.size());
  const auto serves = [&](u32 stand_in, size_t index) {
    return is_within(stand_in, u32(sorted[index] >> 16), frame.type, request.max_rel_error);
  };
  for (size_t first = 0, end = 1; first < sorted.size(); first = end++) {
    u32 key = u32(sorted[first] >> 16);
    if (request.max_rel_error > 0) {
      const u32 reach = reach_of(key, frame, request.max_rel_error);
      while (end < sorted.size() && serves(reach, end)) ++end;
      const u32 middle = u32((key + (sorted[end - 1] >> 16)) / 2);
      key = serves(middle, first) && serves(middle, end - 1) ? middle : reach;
    }
    palette.keys.push_back(key >> request.low_bits);
    for (size_t index = first; index < end; ++index)
      level_of[u16(sorted[index])] = u32(palette.keys.size());
  }
  if (palette.keys.size() > kMaxLevel) return std::nullopt;

  census.fill(level_of, levels);
  if (request.low_bits > 0) {  // the census could not tell holes from their neighbours in value
    for (size_t at = 0; at < frame.count(); ++at)
      levels[at] = frame[at] == request.hole ? 0 : levels[at];
  }
  return palette;
}

}  // namespace

std::optional<Palette> to_palette_levels(const Frame& frame, const PaletteRequest& request,
                                         i16* levels) {
  return frame.bits() == 16 ? rank_pixels<NarrowCensus>(frame, request, levels)
                            : rank_pixels<WideCensus>(frame, request, levels);
}

void from_palette_levels(const i16* levels, const Palette& palette, u32 hole,
                         const MutableFrame& frame) {
  std::vector<u32> table(palette.top() + 1, hole);
  const u32 kept = ~0u << palette.low_bits;
  std::transform(palette.keys.begin(), palette.keys.end(), table.begin() + 1,
                 [&](u32 key) { return pixel_of(key << palette.low_bits, frame.type) & kept; });
  const u16* indices = reinterpret_cast<const u16*>(levels);
  if (frame.bits() == 32) {
    kernels().look_up_32(table.data(), indices, frame.count(), static_cast<u32*>(frame.pixels));
  } else {
    kernels().look_up_16(table.data(), indices, frame.count(), static_cast<u16*>(frame.pixels));
  }
}

void write_palette(const Palette& palette, BitWriter& bits) {
  bits.put(palette.low_bits, kBitCountBits);
  bits.put(palette.keys.size(), kCountBits);
  u32 lowest = 0, gap = 0;
  for (const u32 key : palette.keys) {
    bits.put_golomb(key - lowest, order_near(gap));
    gap = key - lowest, lowest = key + 1;
  }
}

Palette read_palette(const FrameFormat& format, BitReader& bits) {
  Palette palette;
  palette.low_bits = int(bits.get(kBitCountBits));
  const size_t count = bits.get(kCountBits);
  if (palette.low_bits >= format.bits() || count > kMaxLevel)
    throw FormatError("its palette is too large");
  u64 lowest = 0, gap = 0;
  while (palette.keys.size() < count) {
    gap = bits.get_golomb(order_near(gap));
    const u64 key = lowest + gap;
    if (key >> (format.bits() - palette.low_bits))
      throw FormatError("a palette value is too large");
    palette.keys.push_back(u32(key));
    lowest = key + 1;
  }
  return palette;
}

void write_low_bits(const Frame& frame, const i16* levels, int low_bits, BitWriter& bits) {
  if (low_bits == 0) return;
  const u32 mask = (1u << low_bits) - 1;
  u32 ever_set = 1u << low_bits;
  for (size_t at = 0; at < frame.count(); ++at) ever_set |= levels[at] ? frame[at] : 0;
  const int zeros = __builtin_ctz(ever_set);
  bits.put(zeros, kBitCountBits);
  BitWriter local = bits;  // which can live in registers
  for (size_t at = 0; at < frame.count(); ++at) {
    if (levels[at]) local.put((frame[at] & mask) >> zeros, low_bits - zeros);
  }
  bits = local;
}

void read_low_bits(const MutableFrame& frame, const i16* levels, int low_bits, BitReader& bits) {
  if (low_bits == 0) return;
  const int zeros = int(bits.get(kBitCountBits));
  if (zeros > low_bits) throw FormatError("it has more zero bits than low bits");
  const Frame high_bits{frame, frame.pixels};
  for (size_t at = 0; at < frame.count(); ++at) {
    if (levels[at]) frame.set(at, high_bits[at] | u32(bits.get(low_bits - zeros)) << zeros);
  }
}

}  // namespace fdcomp
