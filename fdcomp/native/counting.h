// Counts symbols and prices their tables. Part of kernels.cpp.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace fdcomp {
namespace {

// Whether a group's symbols are all the same, as they are in flat areas and large holes.
FDCOMP_INLINE bool is_uniform(const u16* symbols) {
  I16 differences{};
  for (int at = 0; at < kLanes; at += kWidth)
    differences |= load<I16>(symbols + at) ^ all(symbols[0]);
  return !lanes_above(differences, I16{});
}

void count_symbols(const u16* symbols, size_t count, u16* tallies, u32* totals) {
  constexpr size_t kSymbolsPerRound = kTallies * (0x10000 - kLanes);  // before a tally overflows
  std::memset(totals, 0, kSymbols * sizeof(u32));
  for (size_t at = 0; at < count;) {
    std::memset(tallies, 0, kTallies * kSymbols * sizeof(u16));
    for (const size_t end = min(count, at + kSymbolsPerRound); at < end; at += kLanes) {
      if (is_uniform(symbols + at)) {
        totals[symbols[at]] += kLanes;
        continue;
      }
#pragma GCC unroll 32
      for (size_t lane = 0; lane < kLanes; ++lane)
        ++tallies[lane % kTallies * kSymbols + symbols[at + lane]];
    }
    for (int symbol = 0; symbol < kSymbols; ++symbol) {
      for (size_t tally = 0; tally < kTallies; ++tally)
        totals[symbol] += tallies[tally * kSymbols + symbol];
    }
  }
}

// count * log2(count), in 2^-23 bits. Not the C library's, so that every machine decides alike.
FDCOMP_INLINE i64 information(i32 count) {
  const i32 bits = bit_cast<i32>(float(count));
  const i32 fraction = bits >> 8 & 0x7FFF;  // log2(1 + f) is about f + 0.348 f (1 - f)
  return i64(count) * (bits - (127 << 23) + (fraction * (0x8000 - fraction) >> 15) * 89);
}

i64 estimate_cost(const u32* counts, int length) {
  constexpr int kBitsPerUsedToken = 4;  // in a table, beyond the one bit of an unused token
  i32 total = 0, table_bits = length;
  i64 known = 0;
  for (int token = 0; token < kTokens; ++token) {
    total += counts[token];
    table_bits += kBitsPerUsedToken * (counts[token] > 0);
    known += information(counts[token]);
  }
  return (i64(table_bits) << 23) + information(total) - known;
}

}  // namespace
}  // namespace fdcomp
