// Predicts a vector of pixels from the known pixels around them. Part of kernels.cpp.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace fdcomp {
namespace {

constexpr int kHalfLevel = 1 << (kWeightFraction - 1);

// What the twelve neighbours say, before any weights.
struct Neighbourhood {
  I16 lowest, highest;  // of the nearest four that are not holes
  I16 middle, gap;      // the mean of their middle two, rounded down, and those two's distance
  I16 bends[kPairs];    // each pair's sum less twice that mean: zero on a plane, or with a hole
  I16 bend_limit;       // an edge must not outvote the other pairs
  I16 hole_context;     // 0 unless one of the nearest four is a hole

  FDCOMP_INLINE I16 bend_of(I16 sum) const { return sum - middle - middle - (gap & 1); }
  FDCOMP_INLINE I16 limited(I16 bend) const { return clamp(bend, -bend_limit, bend_limit); }
};

struct Estimate {
  I16 level;
  I16 rounding;  // how far `level` is above the unrounded estimate, in weight units
  I16 roughness;
  I16 lowest, highest, hole_context;
};

struct Prediction {
  I16 level;
  I16 context;
  I16 mirrored;  // where residuals change sign, so that mirror images share a context
  I16 near_edge, far_edge;
};

FDCOMP_INLINE Neighbourhood look_around(const Pass& pass, size_t at) {
  I16 low[kPairs], high[kPairs];
  for (int pair = 0; pair < kPairs; ++pair) {
    const I16 a = load<I16>(pass.neighbours[pair][0] + at);
    const I16 b = load<I16>(pass.neighbours[pair][1] + at);
    low[pair] = min(a, b), high[pair] = max(a, b);
  }
  Neighbourhood around;
  around.lowest = min(low[0], low[1]);
  around.highest = max(high[0], high[1]);
  around.hole_context = all(0);
  I16 inner = max(low[0], low[1]), other_inner = min(high[0], high[1]);

  if (lanes_above(all(1), around.lowest)) {
    const I16 spare = max(max(high[2], high[3]), max(high[4], high[5]));
    around.highest = around.highest == 0 ? spare : around.highest;
    around.lowest = around.highest;
    I16 near_holes = all(0), broken_pairs = all(0);
    for (const I16 level : {low[0], low[1], high[0], high[1]}) {
      around.lowest = level == 0 ? around.lowest : min(around.lowest, level);
      near_holes -= level == 0;
    }
    for (int pair = 2; pair < kPairs; ++pair) broken_pairs -= low[pair] == 0;
    const I16 holes = (near_holes - 1) * kHoleClasses + max(broken_pairs - 1, all(0));
    around.hole_context = near_holes == 0 ? all(0) : kFirstHoleContext + holes * kHoleClasses;
    // Stand between the ends of the one whole pair or, with none, between the extremes.
    other_inner = low[0] == 0 ? high[1] : low[1] == 0 ? high[0] : other_inner;
    other_inner = inner == 0 ? around.highest : other_inner;
    inner = inner == 0 ? around.lowest : inner;
  }

  around.gap = abs(inner - other_inner);
  around.middle = min(inner, other_inner) + (around.gap >> 1);
  around.bend_limit = min(around.gap + all(1 << pass.shift), all(kMaxBend));
  for (int pair = 0; pair < kPairs; ++pair) {
    around.bends[pair] = low[pair] == 0 ? all(0) : around.bend_of(low[pair] + high[pair]);
  }
  return around;
}

// The bit length of `size` + 1, less one, and at most kClasses - 1.
FDCOMP_INLINE I16 size_class(I16 size) {
  I16 rest = size + 1, result = all(0);
  for (int bits = kClasses / 2; bits > 0; bits /= 2) {
    const I16 longer = rest >= all(1 << bits);
    result = longer ? result + all(bits) : result;
    rest = longer ? rest >> bits : rest;
  }
  return result;
}

FDCOMP_INLINE Estimate interpolate(const Pass& pass, size_t at) {
  const Neighbourhood around = look_around(pass, at);
  I16 correction = ((around.gap & 1) << (kWeightFraction - 1)) + all(kHalfLevel);
  I16 roughness = all(0);
  for (int pair = 0; pair < kPairs; ++pair) {
    correction += around.limited(around.bends[pair]) * pass.weights[pair];
    roughness += unsigned_min(abs(around.bends[pair]), all(kMaxRoughness));
  }
  const I16 level = clamp(around.middle + (correction >> kWeightFraction), all(1), all(pass.top));
  const I16 rounding = (kHalfLevel - 1) - (correction & (2 * kHalfLevel - 1));
  return {level, rounding, roughness, around.lowest, around.highest, around.hole_context};
}

FDCOMP_INLINE Prediction classify(const Pass& pass, const Estimate& estimate) {
  Prediction prediction;
  prediction.level = estimate.level;

  // Where the prediction lies: between the extremes or, if those are few levels apart, between
  // two levels.
  const I16 spread = estimate.highest - estimate.lowest;
  const I16 between_levels = spread <= all(pass.shift == 0 ? kFewLevels : -1);
  const I16 inside = clamp(prediction.level, estimate.lowest, estimate.highest);
  const I16 offset =
      between_levels ? estimate.rounding : (estimate.highest - inside) - (inside - estimate.lowest);
  const I16 reach = between_levels ? all(kHalfLevel) : spread;
  prediction.mirrored = offset < 0;
  prediction.near_edge = prediction.mirrored ? estimate.highest : estimate.lowest;
  prediction.far_edge = prediction.mirrored ? estimate.lowest : estimate.highest;
  const I16 distance = abs(offset), quarter = reach >> 2;
  I16 position = distance > quarter ? all(1) : all(0);
  position = distance > reach >> 1 ? all(2) : position;
  position = distance > reach - quarter ? all(3) : position;

  const int half_step = max(pass.shift - 1, 0);
  const I16 spread_class = size_class(spread >> half_step);
  const I16 whole = (spread_class * kPositions + position) * kClasses +
                    size_class(estimate.roughness >> pass.shift);
  const I16 holed = estimate.hole_context + min((spread_class + 1) >> 1, all(kHoleClasses - 1));
  prediction.context = estimate.hole_context == 0 ? whole : holed;
  return prediction;
}

}  // namespace
}  // namespace fdcomp
