// Chooses how a frame's pixels become levels, and lays out the frame's bytes.
#include "frame.h"

#include <algorithm>
#include <cmath>

#include "log_scale.h"
#include "palette.h"
#include "plane.h"
#include "scratch.h"

namespace fdcomp {
namespace {

enum Mode : u8 { kStored, kPalette, kLogScale };
constexpr size_t kPrefixBytes = 5;  // the mode and the size of the bit stream

constexpr size_t kSamples = 256;
constexpr size_t kMaxValues = 1 << 16;
// A step between neighbours is fine if it is below this share of the bound.
constexpr double kFineStep = 0.4;
// A palette holds a float32's top 19 bits, which is about where prediction stops helping. Any
// frame has few enough values in its top 14.
constexpr int kUsualLowBits = 13, kSafeHighBits = 14;
constexpr size_t kMaxSensorValues = 1 << 11;  // a Kinect has fewer
constexpr size_t kPixelsPerSensorValue = 16;
// Stays inside the bound even when a user checks it in float32.
constexpr double kBoundSafety = 1 - 0x1p-16;

size_t sample_position(const Frame& frame, size_t sample) {
  return u32(sample * kGoldenRatio) * frame.count() >> 32;
}

// The usual mark for "no depth": 0, or else NaN, infinity or a negative number. By majority vote.
u32 find_hole(const Frame& frame) {
  u32 hole = 0;
  for (size_t sample = 0, votes = 0; sample < kSamples; ++sample) {
    const u32 pixel = frame[sample_position(frame, sample)];
    const double value = value_of(pixel, frame.type);
    if (value > 0 && std::isfinite(value)) continue;
    if (votes == 0) hole = pixel;
    votes += pixel == hole ? 1 : -1;
  }
  return hole;
}

// Whether neighbours often differ by much less than the bound. A sensor's coarse values do not.
bool varies_finely(const Frame& frame, double max_rel_error) {
  size_t different = 0, close = 0;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    const size_t at = sample_position(frame, sample);
    const double value = value_of(frame[at], frame.type);
    const double step =
        std::abs(value_of(frame[std::min(at + 1, frame.count() - 1)], frame.type) - value);
    different += step > 0;
    close += step > 0 && step < kFineStep * max_rel_error * value;
  }
  return 4 * close > different;
}

// Clears the mantissa bits of a float32 that the bound does not need.
u32 round_mantissa(u32 pixel, int spare_bits) {
  const u32 exponent = pixel >> 23 & 0xFF;
  if (exponent == 0 || exponent >= 0xFE) return pixel;
  return (pixel + (1u << spare_bits >> 1)) >> spare_bits << spare_bits;
}

class FrameEncoder {
 public:
  explicit FrameEncoder(const Frame& frame)
      : frame_(frame),
        hole_(find_hole(frame)),
        levels_(frame.count() + kOverrun),
        // A pixel's plain and low bits, then the largest palette and tables.
        bytes_(5 * frame.count() + (1 << 19)),
        bits_(bytes_.data()) {
    bits_.put(hole_, frame.bits());
  }

  std::vector<u8> within(double bound) {
    const size_t few = std::min(kMaxSensorValues, frame_.count() / kPixelsPerSensorValue);
    if ((!varies_finely(frame_, bound) && try_palette({hole_, few, bound, 0})) ||
        try_log_scale(bound) || try_palette({hole_, kMaxValues, bound, 0})) {
      return block();
    }
    if (frame_.type != PixelType::kFloat32) return exactly();
    const int spare_bits = std::clamp(24 + std::ilogb(bound), 0, 23);
    const Scratch<u32> rounded(frame_.count());
    for (size_t at = 0; at < frame_.count(); ++at)
      rounded[at] = round_mantissa(frame_[at], spare_bits);
    return FrameEncoder({frame_, rounded.data()}).exactly();
  }

  std::vector<u8> exactly() {
    // A palette must be much shorter than the frame to pay for itself.
    const size_t max_values = std::min<size_t>(kMaxLevel, frame_.count() / 4);
    const bool is_wide = frame_.bits() == 32;
    if (!try_palette({hole_, max_values, 0, 0}) &&
        !(is_wide && try_palette({hole_, max_values, 0, kUsualLowBits}))) {
      try_palette({hole_, kMaxLevel, 0, frame_.bits() - kSafeHighBits});
    }
    return block();
  }

 private:
  bool try_palette(const PaletteRequest& request) {
    const auto palette = to_palette_levels(frame_, request, levels_.data());
    if (!palette) return false;
    mode_ = kPalette;
    write_palette(*palette, bits_);
    words_ = encode_plane({levels_.data(), frame_.height, frame_.width, palette->top(), 0}, bits_);
    write_low_bits(frame_, levels_.data(), palette->low_bits, bits_);
    return true;
  }

  bool try_log_scale(double bound) {
    const auto plan = plan_log_scale(frame_, hole_, bound);
    if (!plan) return false;
    mode_ = kLogScale;
    const LogScale& scale = plan->scale;
    kernels().to_log_levels(frame_.type, frame_.pixels, frame_.count(), scale, levels_.data());
    write_log_scale(scale, frame_, bits_);
    words_ =
        encode_plane({levels_.data(), frame_.height, frame_.width, scale.top, scale.shift}, bits_);
    write_outliers(frame_, *plan, bits_);
    return true;
  }

  std::vector<u8> block() const {
    const ByteView bits = bits_.bytes();
    const size_t word_bytes = words_.size() * sizeof(u16);
    const size_t coded_size = kPrefixBytes + bits.size + word_bytes;
    std::vector<u8> block(std::min(coded_size, 1 + frame_.bytes()));
    if (coded_size > frame_.bytes()) {
      block[0] = kStored;
      std::memcpy(&block[1], frame_.pixels, frame_.bytes());
    } else {
      block[0] = mode_;
      store(&block[1], u32(bits.size));
      std::memcpy(&block[kPrefixBytes], bits.data, bits.size);
      std::memcpy(&block[kPrefixBytes + bits.size], words_.data(), word_bytes);
    }
    return block;
  }

  const Frame frame_;
  const u32 hole_;
  const Scratch<i16> levels_;
  const Scratch<u8> bytes_;
  BitWriter bits_;
  Mode mode_ = kStored;
  std::vector<u16> words_;
};

// An aligned copy followed by zeros, so that the loops over it need no checks of their own.
template <typename T>
Scratch<T> padded_copy(const u8* bytes, size_t size) {
  const size_t padding = std::max(kBitPadding, kOverrun * sizeof(T));
  Scratch<T> copy((size + padding) / sizeof(T));
  std::memcpy(copy.data(), bytes, size);
  std::memset(copy.data() + size / sizeof(T), 0, padding);
  return copy;
}

}  // namespace

std::vector<u8> encode_frame(const Frame& frame, double max_rel_error) {
  FrameEncoder encoder(frame);
  return max_rel_error > 0 ? encoder.within(max_rel_error * kBoundSafety) : encoder.exactly();
}

void decode_frame(ByteView block, const MutableFrame& frame) {
  if (block.size == 1 + frame.bytes() && block.data[0] == kStored) {
    std::memcpy(frame.pixels, block.data + 1, frame.bytes());
    return;
  }
  if (block.size < kPrefixBytes || block.size > frame.bytes())
    throw FormatError("its size is impossible");
  const u8 mode = block.data[0];
  const size_t bit_bytes = load<u32>(block.data + 1), rest = block.size - kPrefixBytes;
  if (bit_bytes > rest || (rest - bit_bytes) % 2) throw FormatError("its parts do not add up");
  const size_t word_count = (rest - bit_bytes) / 2;
  const auto bytes = padded_copy<u8>(block.data + kPrefixBytes, bit_bytes);
  const auto words = padded_copy<u16>(block.data + kPrefixBytes + bit_bytes, 2 * word_count);

  BitReader bits({bytes.data(), bit_bytes});
  const u32 hole = u32(bits.get(frame.bits()));
  const Scratch<i16> levels(frame.count());
  const auto decode_levels = [&](int top, int shift) {
    decode_plane({levels.data(), frame.height, frame.width, top, shift}, bits, words.data(),
                 word_count);
  };
  if (mode == kPalette) {
    const Palette palette = read_palette(frame, bits);
    decode_levels(palette.top(), 0);
    from_palette_levels(levels.data(), palette, hole, frame);
    read_low_bits(frame, levels.data(), palette.low_bits, bits);
  } else if (mode == kLogScale) {
    const LogScale scale = read_log_scale(frame, hole, bits);
    decode_levels(scale.top, scale.shift);
    kernels().from_log_levels(frame.type, levels.data(), frame.count(), scale, frame.pixels);
    read_outliers(frame, bits);
  } else {
    throw FormatError("its mode is unknown");
  }
  if (!bits.at_end()) throw FormatError("its bits do not match its size");
}

}  // namespace fdcomp
