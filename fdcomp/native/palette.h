// Levels as ranks in a list of the frame's own values. Exact, and the best choice for sensors,
// whose few values lie far apart.
#pragma once

#include <optional>
#include <vector>

#include "bits.h"
#include "pixels.h"

namespace fdcomp {

struct Palette {
  // Level k stands for keys[k - 1], which lacks a pixel's `low_bits`. Those are stored as they are.
  std::vector<u32> keys;
  int low_bits = 0;

  int top() const { return keys.empty() ? 1 : int(keys.size()); }
};

struct PaletteRequest {
  u32 hole;
  size_t max_values;     // give up on meeting more
  double max_rel_error;  // values this close share a level
  int low_bits;          // 0 if there is an error bound
};

// Fills `levels`, with an overrun, unless the frame has too many values.
std::optional<Palette> to_palette_levels(const Frame&, const PaletteRequest&, i16* levels);
void from_palette_levels(const i16* levels, const Palette&, u32 hole, const MutableFrame&);

void write_palette(const Palette&, BitWriter&);
Palette read_palette(const FrameFormat&, BitReader&);

void write_low_bits(const Frame&, const i16* levels, int low_bits, BitWriter&);
void read_low_bits(const MutableFrame&, const i16* levels, int low_bits, BitReader&);

}  // namespace fdcomp
