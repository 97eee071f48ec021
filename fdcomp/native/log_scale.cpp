#include "log_scale.h"

#include <algorithm>
#include <cmath>

namespace fdcomp {
namespace {

constexpr int kShiftBits = 3, kTopBits = 15;
constexpr size_t kPixelsPerOutlier = 256;
constexpr double kPolynomialError = 0x1p-16;  // of log_of and power_of together, with room to spare
constexpr double kLevelError = 0.01;          // in levels, of finding a level in float32
constexpr double kRoundingShare = 0.25;       // the most of the bound that rounding may take

struct Range {
  u32 low, high;
};

// The positive, normal pixels of a type. For float32, those whose logarithms' sums cannot overflow.
Range usable_range(PixelType type) {
  switch (type) {
    case PixelType::kUint16: return {1, 0xFFFF};
    case PixelType::kInt16: return {1, 0x7FFF};
    case PixelType::kFloat16: return {0x0400, 0x7BFF};
    default: return {0x08000000, 0x77FFFFFF};
  }
}

bool is_integer(PixelType type) { return type == PixelType::kUint16 || type == PixelType::kInt16; }

// The relative error of rounding a value to the type.
double rounding_error(PixelType type, u32 smallest) {
  return is_integer(type) ? 0.5 / smallest : type == PixelType::kFloat16 ? 0x1p-11 : 0;
}

}  // namespace

std::optional<LogPlan> plan_log_scale(const Frame& frame, u32 hole, double max_rel_error) {
  Range range = usable_range(frame.type);
  if (is_integer(frame.type))
    range.low = u32(std::min(0.5 / (kRoundingShare * max_rel_error) + 1, 1e9));
  if (range.low > range.high) return std::nullopt;
  const Survey survey =
      kernels().survey(frame.type, frame.pixels, frame.count(), hole, range.low, range.high);
  if (survey.smallest > survey.largest || survey.outliers > frame.count() / kPixelsPerOutlier)
    return std::nullopt;
  const double lost = rounding_error(frame.type, survey.smallest) + kPolynomialError;
  if (lost > kRoundingShare * max_rel_error + kPolynomialError / 2) return std::nullopt;

  const double half_step = std::log2((1 + max_rel_error) / (1 + lost)) * 0x1p23;
  const i32 lowest = kernels().logarithm(frame.type, survey.smallest);
  const i32 span = kernels().logarithm(frame.type, survey.largest) - lowest;
  for (int shift = kMaxShift; shift >= 0; --shift) {
    const i32 unit = i32(half_step / (0.5 * (1 << shift) + kLevelError));
    if (unit < 2 || span / unit + 2 > kMaxLevel) continue;
    const LogScale scale{hole, survey.smallest, survey.largest, lowest - unit,
                         unit, shift,           span / unit + 2};
    return LogPlan{scale, survey.outliers};
  }
  return std::nullopt;
}

void write_log_scale(const LogScale& scale, const FrameFormat& format, BitWriter& bits) {
  bits.put(scale.smallest, format.bits());
  bits.put(scale.largest, format.bits());
  bits.put(u32(scale.origin), 32);
  bits.put(u32(scale.unit), 32);
  bits.put(scale.shift, kShiftBits);
  bits.put(scale.top, kTopBits);
}

LogScale read_log_scale(const FrameFormat& format, u32 hole, BitReader& bits) {
  const LogScale scale{hole,
                       u32(bits.get(format.bits())),
                       u32(bits.get(format.bits())),
                       i32(bits.get(32)),
                       i32(bits.get(32)),
                       int(bits.get(kShiftBits)),
                       int(bits.get(kTopBits))};
  const Range range = usable_range(format.type);
  if (scale.smallest < range.low || scale.smallest > scale.largest || scale.largest > range.high ||
      scale.shift > kMaxShift || scale.top < 1 || scale.top > kMaxLevel) {
    throw FormatError("its scale is out of range");
  }
  return scale;
}

void write_outliers(const Frame& frame, const LogPlan& plan, BitWriter& bits) {
  bits.put_golomb(u32(plan.outliers), 0);
  const LogScale& scale = plan.scale;
  for (size_t at = 0, next = 0, left = plan.outliers; left > 0 && at < frame.count(); ++at) {
    const u32 pixel = frame[at];
    if (pixel == scale.hole || (pixel >= scale.smallest && pixel <= scale.largest)) continue;
    bits.put_golomb(u32(at - next), 0);
    bits.put(pixel, frame.bits());
    next = at + 1, --left;
  }
}

void read_outliers(const MutableFrame& frame, BitReader& bits) {
  size_t at = 0;
  for (u64 left = bits.get_golomb(0); left > 0; --left, ++at) {
    at += bits.get_golomb(0);
    if (at >= frame.count()) throw FormatError("an outlier lies outside it");
    frame.set(at, u32(bits.get(frame.bits())));
  }
}

}  // namespace fdcomp
