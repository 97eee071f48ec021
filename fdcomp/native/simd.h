// Vectors as wide as the target's, and the few operations that GCC's and Clang's vector
// extensions lack. Only kernels.cpp includes this; it is the only code that names an instruction.
#pragma once

#if defined(__AVX2__)
#if !defined(__clang__)  // GCC 12 warns of its own header's undefined vectors
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#endif

#include "common.h"

namespace fdcomp {
namespace {

#if defined(__AVX512BW__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
constexpr int kWidth = kVectorBytes / 2;  // lanes of 16 bits
constexpr int kHalf = kVectorBytes / 4;   // lanes of 32 bits

// Comparisons give a mask: -1 in the lanes where they hold, else 0.
using I16 = i16 __attribute__((vector_size(kVectorBytes)));
using U16 = u16 __attribute__((vector_size(kVectorBytes)));
using I32 = i32 __attribute__((vector_size(kVectorBytes)));
using U32 = u32 __attribute__((vector_size(kVectorBytes)));
using F32 = float __attribute__((vector_size(kVectorBytes)));
using HalfU16 = u16 __attribute__((vector_size(kVectorBytes / 2)));

template <typename T>
FDCOMP_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
FDCOMP_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

template <typename T>
FDCOMP_INLINE T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

FDCOMP_INLINE I16 all(int value) { return I16{} + i16(value); }
FDCOMP_INLINE I16 abs(I16 value) { return value < 0 ? -value : value; }
FDCOMP_INLINE I16 unsigned_min(I16 a, I16 b) { return I16(min(U16(a), U16(b))); }
FDCOMP_INLINE I16 negate_where(I16 mask, I16 value) { return (value ^ mask) - mask; }

FDCOMP_INLINE I16 lane_numbers() {
  I16 numbers{};
  for (int lane = 0; lane < kWidth; ++lane) numbers[lane] = i16(lane);
  return numbers;
}

// Each target defines:
//   widen(words)                 the kHalf words at an address, as 32-bit lanes
//   narrow(values)               the low half of each lane
//   gather(table, index)         table[index] in each lane
//   lanes_above(a, b)            a bit for each lane in which a > b
//   refill(state, next)          shifts a word into each state below 2^16, lowest lane first
//   spill(state, largest, next)  shifts a word out of each state above `largest`, going backwards
// The last two may touch kHalf words, however few they move.

#if defined(__AVX512BW__)

FDCOMP_INLINE U32 widen(const void* words) {
  return U32(_mm512_cvtepu16_epi32(load<__m256i>(words)));
}
FDCOMP_INLINE HalfU16 narrow(U32 values) { return HalfU16(_mm512_cvtepi32_epi16(__m512i(values))); }

FDCOMP_INLINE U32 gather(const u32* table, U32 index) {
  return U32(_mm512_i32gather_epi32(__m512i(index), table, 4));
}

FDCOMP_INLINE u32 lanes_above(I16 a, I16 b) {
  return _mm512_cmpgt_epi16_mask(__m512i(a), __m512i(b));
}

FDCOMP_INLINE U32 refill(U32 state, const u16*& next) {
  const __mmask16 low = _mm512_cmplt_epu32_mask(__m512i(state), _mm512_set1_epi32(1 << 16));
  const __m512i words = _mm512_maskz_expand_epi32(low, __m512i(widen(next)));
  next += __builtin_popcount(low);
  return U32(_mm512_mask_or_epi32(__m512i(state), low, __m512i(state << 16), words));
}

FDCOMP_INLINE U32 spill(U32 state, U32 largest, u16*& next) {
  const __mmask16 high = _mm512_cmpgt_epu32_mask(__m512i(state), __m512i(largest));
  const int count = __builtin_popcount(high);
  const HalfU16 words = narrow(U32(_mm512_maskz_compress_epi32(high, __m512i(state))));
  next -= count;
  _mm256_mask_storeu_epi16(next, __mmask16((1 << count) - 1), __m256i(words));
  return U32(_mm512_mask_srli_epi32(__m512i(state), high, __m512i(state), 16));
}

#elif defined(__AVX2__)

// For each set of lanes, the permutations that spread words over them and pack them at the top.
struct Permutations {
  u8 spread[256][8] = {}, pack[256][8] = {};
  constexpr Permutations() {
    for (int lanes = 0; lanes < 256; ++lanes) {
      for (int lane = 0, rank = 0; lane < 8; ++lane) {
        if (!(lanes >> lane & 1)) continue;
        pack[lanes][8 - __builtin_popcount(lanes) + rank] = u8(lane);
        spread[lanes][lane] = u8(rank++);
      }
    }
  }
};
constexpr Permutations kPermutations;

FDCOMP_INLINE U32 permute(U32 values, const u8* order) {
  const __m256i index = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<i64>(order)));
  return U32(_mm256_permutevar8x32_epi32(__m256i(values), index));
}

FDCOMP_INLINE U32 widen(const void* words) {
  return U32(_mm256_cvtepu16_epi32(load<__m128i>(words)));
}

FDCOMP_INLINE HalfU16 narrow(U32 values) {
  const __m256i low = __m256i(values & 0xFFFF);
  return HalfU16(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

FDCOMP_INLINE U32 gather(const u32* table, U32 index) {
  return U32(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), __m256i(index), 4));
}

FDCOMP_INLINE u32 lanes_above(I16 a, I16 b) {
  const __m256i mask = __m256i(a > b);
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(mask), _mm256_extracti128_si256(mask, 1)));
}

FDCOMP_INLINE U32 refill(U32 state, const u16*& next) {
  const I32 low = state >> 16 == 0;
  const int lanes = _mm256_movemask_ps(__m256(low));
  const U32 words = permute(widen(next), kPermutations.spread[lanes]);
  next += __builtin_popcount(lanes);
  return low ? state << 16 | words : state;
}

FDCOMP_INLINE U32 spill(U32 state, U32 largest, u16*& next) {
  const I32 high = state > largest;
  const int lanes = _mm256_movemask_ps(__m256(high));
  store(next - kHalf, narrow(permute(state, kPermutations.pack[lanes])));
  next -= __builtin_popcount(lanes);
  return high ? state >> 16 : state;
}

#else

FDCOMP_INLINE U32 widen(const void* words) {
  return __builtin_convertvector(load<HalfU16>(words), U32);
}
FDCOMP_INLINE HalfU16 narrow(U32 values) { return __builtin_convertvector(values, HalfU16); }

FDCOMP_INLINE U32 gather(const u32* table, U32 index) {
  return U32{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

FDCOMP_INLINE u32 lanes_above(I16 a, I16 b) {
  const I16 bits = (a > b) & I16{1, 2, 4, 8, 16, 32, 64, 128};
  const u64 halves = load<u64>(&bits) | load<u64>(reinterpret_cast<const u8*>(&bits) + 8);
  return u32(halves * 0x0001000100010001 >> 48);
}

FDCOMP_INLINE U32 refill(U32 state, const u16*& next) {
  const I32 low = state >> 16 == 0;
  U32 words{};
  for (int lane = 0; lane < kHalf; ++lane) {
    words[lane] = *next;
    next -= low[lane];
  }
  return low ? state << 16 | words : state;
}

FDCOMP_INLINE U32 spill(U32 state, U32 largest, u16*& next) {
  const I32 high = state > largest;
  for (int lane = kHalf - 1; lane >= 0; --lane) {
    next[-1] = u16(state[lane]);
    next += high[lane];
  }
  return high ? state >> 16 : state;
}

#endif

// A bit for each of 64 values that is above `threshold`.
FDCOMP_INLINE u64 lanes_above_64(const i16* values, int threshold) {
  u64 lanes = 0;
  for (int at = 0; at < 64; at += kWidth)
    lanes |= u64(lanes_above(load<I16>(values + at), all(threshold))) << at;
  return lanes;
}

// Appends `first` plus the position of each set bit. Writing eight at a time, and so up to seven
// too many, spares most of the branches that a loop of unknown length would miss.
FDCOMP_INLINE u32* list_bits(u64 bits, size_t first, u32* list) {
  u32* const end = list + __builtin_popcountll(bits);
  while (list < end) {
#pragma GCC unroll 8
    for (int item = 0; item < 8; ++item, bits &= bits - 1) {
      *list++ = u32(first + __builtin_ctzll(bits | u64(1) << 63));
    }
  }
  return end;
}

}  // namespace
}  // namespace fdcomp
