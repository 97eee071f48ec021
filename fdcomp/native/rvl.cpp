// An RVL block is a list of numbers: a count of zeros, a count of other pixels, each of those as
// its difference from the one before, and so on. A number is written three bits to a nibble, low
// bits first, with the fourth bit set while more follow. Nibbles fill 32-bit words from the top.
//
// Runs in real depth are short and unpredictable, so each direction is a few passes with almost no
// branches, not one loop that follows the runs.
#include "rvl.h"

#include <algorithm>

#include "kernels.h"
#include "scratch.h"

namespace fdcomp {
namespace {

// Swaps between RVL's order and first-nibble-lowest.
u32 reverse_nibbles(u32 word) {
  word = __builtin_bswap32(word);
  return (word & 0x0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F);
}

FDCOMP_INLINE void put_count(u32 count, BitWriter& nibbles) {
  for (; count >= 512; count >>= 3) nibbles.put(8 | (count & 7), 4);
  const u32 two = count >= 8, three = count >= 64;
  const u32 digits = (count & 7) | (count & 070) << 1 | (count & 0700) << 2;
  nibbles.put(digits | two << 3 | three << 7, 4 + 4 * (two + three));
}

// Two at a time, since each `put` waits for the last. May read one code too many.
FDCOMP_INLINE void put_codes(const u32* codes, size_t count, BitWriter& nibbles) {
  for (size_t at = 0; at < count; at += 2) {
    const u32 first = codes[at], second = codes[at + 1] & -u32(at + 1 < count);
    nibbles.put((first & 0xFFFFFF) | u64(second & 0xFFFFFF) << (first >> 24),
                (first >> 24) + (second >> 24));
  }
}

std::vector<u8> as_words(BitWriter nibbles) {
  std::vector<u8> block((nibbles.bytes().size + 3) / 4 * 4);
  nibbles.put(0, 32);
  for (size_t at = 0; at < block.size(); at += 4) {
    store(&block[at], reverse_nibbles(load<u32>(nibbles.bytes().data + at)));
  }
  return block;
}

// Returns how many numbers the block holds. Overlong ones wrap around, which is harmless.
size_t read_numbers(ByteView block, u32* numbers) {
  size_t count = 0;
  u32 number = 0, shift = 0;
  for (size_t at = 0; at < block.size; at += 4) {
    const u32 word = load<u32>(block.data + at);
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
  const Scratch<u32> run_ends(count + kOverrun);
  kernels().find_zero_runs(pixels, count, run_ends.data());
  const Scratch<i16> storage(kOverrun + count);
  i16* const values_end = storage.data() + kOverrun + count;
  i16* const values = kernels().pack_nonzero(pixels, count, values_end);
  values[-1] = 0;
  const size_t value_count = values_end - values;
  const Scratch<u32> codes(value_count + 1);
  kernels().spell_steps(values, value_count, codes.data());

  // At worst a pixel takes six nibbles and a run's count one for each of its pixels.
  const Scratch<u8> bytes(4 * count + 8 + kBitPadding);
  BitWriter nibbles(bytes.data());
  const u32* code = codes.data();
  for (size_t run = 0, at = 0; at < count; run += 2) {
    const u32 set_count = run_ends[run + 1] - run_ends[run];
    put_count(u32(run_ends[run] - at), nibbles);
    put_count(set_count, nibbles);
    put_codes(code, set_count, nibbles);
    code += set_count;
    at = run_ends[run + 1];
  }
  return as_words(nibbles);
}

void decode_rvl(ByteView block, i16* pixels, size_t count) {
  if (block.size % 4 != 0 || block.size > 4 * count + 4)
    throw FormatError("its size is impossible");
  const Scratch<u32> numbers(2 * block.size + 1);
  const size_t number_count = read_numbers(block, numbers.data());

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
  const Scratch<i16> changes(count);
  kernels().filter_trvl(pixels, count, state, changes.data());
  return encode_rvl(changes.data(), count);
}

}  // namespace fdcomp
