// The loops over pixels. kernels.cpp is compiled once for each instruction set, and every build
// gives the same results. Kernels allocate nothing and throw nothing.
#pragma once

#include "bits.h"
#include "model.h"
#include "pixels.h"
#include "rvl.h"

namespace fdcomp {

// A kernel that overruns may touch this many items past the end of its array.
constexpr size_t kOverrun = 2 * kLanes;

// One pass of one scale. Rows are `pitch` apart in the target and in each neighbour.
struct Pass {
  i16* target;
  const i16* neighbours[kPairs][2];
  size_t height, width, pitch;
  i16 weights[kPairs];
  int shift;
  int top;  // the highest level
};

// The sums that least squares needs: of each pair's bend times every bend, then times the truth's.
using Moments = i32[kPairs][kPairs + 1];
constexpr size_t kMaxMomentPixels = 2048;

// Symbols are counted in several tallies, because a run of one would wait on a single counter.
constexpr size_t kTallies = 4;

// The encoder's entry for a symbol, and the decoder's for a slot.
FDCOMP_INLINE u32 symbol_entry(u32 first_slot, u32 slots) { return slots << 16 | first_slot; }
FDCOMP_INLINE u32 slot_entry(u32 token, u32 slots, u32 rank) {
  return slots << 18 | rank << kTokenBits | token;
}

struct RansDecoder {
  u32 states[kTurns * kLanes];  // the set whose turn it is comes first
  const u16* next;
  const u16* end;  // `next` stops one word past this, in a damaged frame
  const u32* slot_entries;
};

// Level k stands for 2^((origin + k * unit) / 2^23 - 127), and level 0 for the hole.
struct LogScale {
  u32 hole;
  u32 smallest, largest;  // the range of the pixels that the scale covers
  i32 origin, unit;
  int shift;
  int top;
};

struct Survey {
  u32 smallest, largest;  // of the pixels in the range asked for
  size_t outliers;        // neither in that range nor holes
};

struct Kernels {
  const char* name;

  void (*split_row)(const i16* row, i16* even, i16* odd, size_t width);
  void (*merge_row)(const i16* even, const i16* odd, i16* row, size_t width);
  void (*sum_moments)(const Pass& pass, Moments& moments);
  // Writes rows of symbols, padded to whole lanes, and leaves the target as it will be decoded.
  void (*encode_pass)(const Pass& pass, u16* symbols, BitWriter& plain_bits);
  void (*decode_pass)(const Pass& pass, RansDecoder& decoder, BitReader& plain_bits);
  // Fills kSymbols `totals`, working in kTallies * kSymbols `tallies`.
  void (*count_symbols)(const u16* symbols, size_t count, u16* tallies, u32* totals);
  // Roughly what one context's tokens and their table take, in 2^-23 bits.
  i64 (*estimate_cost)(const u32* counts, int length);
  // Writes words backwards from `end` and returns the first.
  u16* (*encode_rans)(const u16* symbols, size_t count, const u32* symbol_entries, u16* end);
  // May spoil a context's later slots, so tokens go in order.
  void (*fill_slots)(u32* context_entries, u32 token, u32 first, u32 slots);

  Survey (*survey)(PixelType, const void* pixels, size_t count, u32 hole, u32 low, u32 high);
  i32 (*logarithm)(PixelType, u32 pixel);
  void (*to_log_levels)(PixelType, const void* pixels, size_t count, const LogScale&, i16* levels);
  void (*from_log_levels)(PixelType, const i16* levels, size_t count, const LogScale&,
                          void* pixels);
  // Lists where runs of equal pixels start in [first, end), then `end`. Returns how many. Overruns.
  size_t (*find_runs)(const u32* pixels, size_t first, size_t end, u32* starts);
  // Sets each run's levels to table[number]. Overruns.
  void (*fill_runs)(const u32* starts, const u16* numbers, size_t count, const u32* table,
                    i16* levels);
  void (*look_up_16)(const u32* table, const u16* indices, size_t count, u16* results);
  void (*look_up_32)(const u32* table, const u16* indices, size_t count, u32* results);

  void (*filter_trvl)(const i16* pixels, size_t count, const TrvlState& state, i16* changes);
  // Copies the pixels that are not zero to just before `end`, and returns the first. Underruns.
  i16* (*pack_nonzero)(const i16* pixels, size_t count, i16* end);
  // Lists where runs of zeros and of other pixels end, in turn, then `count` twice. Overruns.
  void (*find_zero_runs)(const i16* pixels, size_t count, u32* ends);
  // The RVL code of each value's step from the one before, which for the first is values[-1]:
  // nibbles with the first lowest, and their length in bits in the top byte.
  void (*spell_steps)(const i16* values, size_t count, u32* codes);
};

// The fastest that this CPU runs, unless the environment variable FDCOMP_KERNELS names others.
const Kernels& kernels();

}  // namespace fdcomp
