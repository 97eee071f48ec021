// The constants of the plane coder. Each is part of the format (docs/reference/fdc.md).
#pragma once

#include "common.h"

namespace fdcomp {

// A plane is a frame as levels: 0 for a hole, then 1 to kMaxLevel in order of depth.
constexpr int kMaxLevel = 32000;  // leaves room for a step's overshoot in 16 bits
constexpr int kMaxShift = 4;      // residuals count steps of 2^shift levels

// Each scale of a plane is coded in three passes. A pass predicts from pairs of known pixels on
// opposite sides; the first two pairs are the nearest.
constexpr int kPairs = 6;
struct Offset {
  int y, x;
};
struct PassShape {
  Offset phase;  // the parity of the pixels that the pass codes
  Offset pairs[kPairs];
};
constexpr PassShape kPassShapes[] = {
    {{1, 1}, {{1, 1}, {1, -1}, {1, 3}, {1, -3}, {3, 1}, {3, -1}}},
    {{0, 1}, {{0, 1}, {1, 0}, {1, 2}, {1, -2}, {2, 1}, {2, -1}}},
    {{1, 0}, {{0, 1}, {1, 0}, {1, 1}, {1, -1}, {1, 2}, {2, 1}}},
};
constexpr int kWeightFraction = 7;           // bits after the point
constexpr int kWeightBits = 7;               // with the sign
constexpr size_t kWeightedPassPixels = 512;  // smaller passes would not repay their weights
constexpr int kMaxBend = 255;                // keeps the weighted sum within 16 bits

// A context picks the probabilities of a pixel's token.
constexpr int kClasses = 8;  // of spread, and of roughness
constexpr int kPositions = 4;
constexpr int kFewLevels = 4;        // a spread in which position says little
constexpr int kMaxRoughness = 4095;  // of one pair, so that their sum fits
constexpr int kFirstHoleContext = kClasses * kClasses * kPositions;
constexpr int kHoleClasses = 4;  // of near holes, of far pairs with a hole, and of spread
constexpr int kContexts = kFirstHoleContext + kHoleClasses * kHoleClasses * kHoleClasses;
constexpr int kIdleContext = kContexts;  // for lanes past the row's end: a hole, at no cost

// Tokens. Signed values alternate: 0, -1, 1, -2, ...
constexpr int kHoleToken = 0;
constexpr int kFirstSmallToken = 1;
constexpr int kMaxSmall = 7;
// Across an edge, a pixel is near its lowest or highest neighbour, not near their middle.
constexpr int kFirstEdgeToken = kFirstSmallToken + 2 * kMaxSmall + 1;
constexpr int kMaxEdge = 2;
constexpr int kTokensPerEdge = 2 * kMaxEdge + 1;
// Other residuals are a sign and a bucket, with this many plain bits to pick within the bucket.
constexpr int kFirstLargeToken = kFirstEdgeToken + 2 * kTokensPerEdge;
constexpr int kBucketBits[] = {1, 1, 2, 2, 2, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10, 11, 13, 15};
constexpr int kBuckets = sizeof kBucketBits / sizeof(int);
constexpr int kTokenBits = 6;
constexpr int kTokens = 1 << kTokenBits;
static_assert(kFirstLargeToken + 2 * kBuckets == kTokens);
constexpr int kSymbols = (kContexts + 1) * kTokens;  // a symbol is context * kTokens + token

// rANS. Rows are cut into groups of kLanes pixels, and groups take turns among sets of states, so
// that one group's table look-ups overlap another's.
constexpr int kLanes = 32;
constexpr int kTurns = 2;
constexpr size_t kStateWords = 2 * kTurns * kLanes;
constexpr int kSlotBits = 10;
constexpr int kSlots = 1 << kSlotBits;
constexpr u32 kLowestState = 1 << 16;

FDCOMP_INLINE size_t whole_lanes(size_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

}  // namespace fdcomp
