// An RVL block is a list of numbers: a count of zeros, a count of other pixels, each of those as
// its difference from the one before, and so on. A number is written three bits to a nibble, low
// bits first, with the fourth bit set while more follow. Nibbles fill 32-bit words from the top.
//
// Runs in real depth are short and unpredictable, so each direction is a few passes with almost no
// branches, not one loop that follows the runs.
#include "rvl.h"

#include <algorithm>
#include <memory>

namespace fdcomp {
namespace {

template <typename T>
std::unique_ptr<T[]> uninitialised(size_t count) {
  return std::unique_ptr<T[]>(new T[count]);
}

// Swaps between RVL's order and first-nibble-lowest.
u32 reverse_nibbles(u32 word) {
  word = __builtin_bswap32(word);
  return (word & 0x0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F);
}

// A number below 2^18 as nibbles, first lowest, with their length in bits in the top byte.
u32 spell(u32 number) {
  u32 code = 4 << 24;
  for (int digit = 0; digit < 6; ++digit) {
    const bool more = i32(number) >= 8 << 3 * digit;
    code += ((number & 7 << 3 * digit) << digit) + (more ? (8 << 4 * digit) + (4 << 24) : 0);
  }
  return code;
}

class NibbleWriter {
 public:
  explicit NibbleWriter(u8* start) : start_(start), next_(start) {}

  void put_spelled(u32 code) { put_bits(code & 0xFFFFFF, code >> 24); }

  void put_number(u32 number) {
    for (; number >= 512; number >>= 3) put_bits(8 | (number & 7), 4);
    const u32 two = number >= 8, three = number >= 64;
    const u32 digits = (number & 7) | (number & 070) << 1 | (number & 0700) << 2;
    put_bits(digits | two << 3 | three << 7, 4 + 4 * (two + three));
  }

  std::vector<u8> finish() {
    std::memcpy(next_, &pending_, 8);
    std::vector<u8> block((next_ - start_ + (pending_bits_ > 0) + 3) / 4 * 4);
    for (size_t at = 0; at < block.size(); at += 4) {
      u32 word;
      std::memcpy(&word, start_ + at, 4);
      word = reverse_nibbles(word);
      std::memcpy(&block[at], &word, 4);
    }
    return block;
  }

 private:
  void put_bits(u64 bits, u32 length) {
    pending_ |= bits << pending_bits_;
    pending_bits_ += length;
    std::memcpy(next_, &pending_, 8);
    next_ += pending_bits_ >> 3;
    pending_ >>= pending_bits_ & ~7u;
    pending_bits_ &= 7;
  }

  u8* start_;
  u8* next_;
  u64 pending_ = 0;
  u32 pending_bits_ = 0;
};

// Returns how many numbers the block holds. Overlong ones wrap around, which is harmless.
size_t read_numbers(ByteView block, u32* numbers) {
  size_t count = 0;
  u32 number = 0, shift = 0;
  for (size_t at = 0; at < block.size; at += 4) {
    u32 word;
    std::memcpy(&word, block.data + at, 4);
#pragma GCC unroll 8
    for (int top = 28; top >= 0; top -= 4) {
      const u32 more = -(word >> (top + 3) & 1);
      number |= (word >> top & 7) << (shift & 31);
      numbers[count] = number;
      count += 1 + more;
      number &= more;
      shift = (shift + 3) & more;
    }
  }
  return count;
}

}  // namespace

std::vector<u8> encode_rvl(const i16* pixels, size_t count) {
  // Pack the pixels that are not zero, and note where each run ends.
  const auto values = uninitialised<i16>(count + 2);
  const auto run_ends = uninitialised<u32>(count + 3);
  values[0] = 0;
  size_t value_count = 0, run_count = 0;
  bool was_set = false;
  for (size_t at = 0; at < count; ++at) {
    const bool is_set = pixels[at] != 0;
    values[value_count + 1] = pixels[at];
    value_count += is_set;
    run_ends[run_count] = u32(at);
    run_count += is_set != was_set;
    was_set = is_set;
  }
  run_ends[run_count] = run_ends[run_count + 1] = u32(count);

  const auto codes = uninitialised<u32>(value_count);
  for (size_t at = 0; at < value_count; ++at) {
    const i32 step = values[at + 1] - values[at];
    codes[at] = spell(u32(step) << 1 ^ u32(step >> 31));
  }

  // At worst a pixel takes six nibbles and a run's count one for each of its pixels.
  const auto nibbles = uninitialised<u8>(4 * count + 16);
  NibbleWriter writer(nibbles.get());
  const u32* code = codes.get();
  for (size_t run = 0, at = 0; at < count; run += 2) {
    const u32 set_count = run_ends[run + 1] - run_ends[run];
    writer.put_number(u32(run_ends[run] - at));
    writer.put_number(set_count);
    for (const u32* end = code + set_count; code < end; ++code) writer.put_spelled(*code);
    at = run_ends[run + 1];
  }
  return writer.finish();
}

void decode_rvl(ByteView block, i16* pixels, size_t count) {
  if (block.size % 4 != 0 || block.size > 4 * count + 4) throw FormatError("its size is impossible");
  const auto numbers = uninitialised<u32>(2 * block.size + 1);
  const size_t number_count = read_numbers(block, numbers.get());

  std::fill_n(pixels, count, 0);
  size_t next = 0, at = 0;
  u32 value = 0;
  while (at < count) {
    if (number_count - next < 2) throw FormatError("it ends too soon");
    const size_t zero_count = numbers[next], set_count = numbers[next + 1];
    next += 2;
    if (zero_count + set_count > count - at || set_count > number_count - next) {
      throw FormatError("a run is too long");
    }
    at += zero_count;
    for (const size_t end = at + set_count; at < end; ++at, ++next) {
      value += numbers[next] >> 1 ^ -(numbers[next] & 1);
      pixels[at] = i16(value);
    }
  }
  if (number_count - next >= 8) throw FormatError("it holds too many pixels");
}

std::vector<u8> encode_trvl(const i16* pixels, size_t count, const TrvlState& state) {
  const auto changes = uninitialised<i16>(count);
  i16* __restrict const held = state.held;
  i16* __restrict const hole_counts = state.hole_counts;
  const i16 change_threshold = state.change_threshold, patience = state.invalidation_threshold;
  for (size_t at = 0; at < count; ++at) {
    const i16 pixel = pixels[at], old = held[at], old_holes = hole_counts[at];
    const i16 holes = pixel == 0 ? i16(old_holes + 1) : i16(0);
    const bool moved = u16(std::max(pixel, old) - std::min(pixel, old)) > u16(change_threshold);
    const bool expired = holes >= patience;
    const bool follows = (old == 0) | ((pixel == 0) & expired) | ((pixel != 0) & moved);
    const i16 now = follows ? pixel : old;
    held[at] = now;
    hole_counts[at] = old == 0 ? old_holes : (expired ? i16(0) : holes);
    changes[at] = i16(now - old);
  }
  return encode_rvl(changes.get(), count);
}

}  // namespace fdcomp
