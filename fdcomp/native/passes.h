// Turns the levels of one pass into tokens and back. Part of kernels.cpp.
#pragma once

#include "predict.h"
#include "rans.h"

namespace fdcomp {
namespace {

struct Buckets {
  u16 first[kBuckets] = {};
  u8 of_size[1 << 15] = {};
  constexpr Buckets() {
    for (int bucket = 0, size = kMaxSmall + 1; bucket < kBuckets; ++bucket) {
      first[bucket] = u16(size);
      const int end = size + (1 << kBucketBits[bucket]);
      for (; size < end && size < 1 << 15; ++size) of_size[size] = u8(bucket);
    }
  }
};
constexpr Buckets kBucketTable;

// Below this, a residual's own token is as likely as an edge's.
constexpr int kSmallestEdgeJump = 4;

FDCOMP_INLINE I16 alternate(I16 value) { return (value + value) ^ (value >> 15); }
FDCOMP_INLINE I16 unalternate(I16 code) { return (code >> 1) ^ -(code & 1); }

FDCOMP_INLINE I16 steps_between(const Pass& pass, I16 from, I16 to) {
  return (to - from + all(1 << pass.shift >> 1)) >> pass.shift;
}

FDCOMP_INLINE I16 take_steps(const Pass& pass, I16 from, I16 steps) {
  return clamp(from + I16(U16(steps) << pass.shift), all(1), all(pass.top));
}

FDCOMP_INLINE I16 first_token(I16 on_edge, I16 is_far) {
  return on_edge ? (is_far ? all(kFirstEdgeToken + kTokensPerEdge) : all(kFirstEdgeToken))
                 : all(kFirstSmallToken);
}

// A row is coded a stretch at a time, and a stretch one stage at a time. Each stage is a long chain
// of dependent instructions, and the CPU overlaps vectors only if the loop around them is short.
constexpr size_t kStretch = 512;
struct Stretch {
  size_t at, vectors;
  Prediction predictions[kStretch / kWidth];
};

template <typename Visit>
FDCOMP_INLINE void for_each_stretch(const Pass& pass, Visit visit) {
  Stretch stretch;
  Estimate estimates[kStretch / kWidth];
  for (size_t row = 0; row < pass.height; ++row) {
    for (size_t first = 0; first < pass.width; first += kStretch) {
      const size_t width = min(pass.width - first, kStretch);
      stretch.at = row * pass.pitch + first;
      stretch.vectors = whole_lanes(width) / kWidth;
      for (size_t vector = 0; vector < stretch.vectors; ++vector) {
        estimates[vector] = interpolate(pass, stretch.at + vector * kWidth);
      }
      for (size_t vector = 0; vector < stretch.vectors; ++vector) {
        Prediction& prediction = stretch.predictions[vector];
        prediction = classify(pass, estimates[vector]);
        const I16 in_row = lane_numbers() < all(int(width - vector * kWidth));
        prediction.context = in_row ? prediction.context : all(kIdleContext);
      }
      visit(stretch);
    }
  }
}

FDCOMP_INLINE void encode_vector(const Pass& pass, const Prediction& prediction, i16* target,
                                 u16* symbols, BitWriter& plain_bits) {
  const I16 level = load<I16>(target);
  I16 start = prediction.level;
  I16 steps = level == 0 ? all(0) : steps_between(pass, start, level);

  const I16 is_far = abs(level - prediction.far_edge) < abs(level - prediction.near_edge);
  const I16 edge = is_far ? prediction.far_edge : prediction.near_edge;
  const I16 edge_steps = steps_between(pass, edge, level);
  const I16 on_edge = max(kSmallestEdgeJump + kMaxEdge - abs(steps), abs(edge_steps)) <= kMaxEdge;
  start = on_edge ? edge : start;
  steps = on_edge ? edge_steps : steps;
  store(target, level == 0 ? all(0) : take_steps(pass, start, steps));

  const I16 residual = negate_where(prediction.mirrored, steps);
  const I16 token = first_token(on_edge, is_far) + alternate(residual);
  const I16 base = prediction.context * kTokens;
  store(symbols, base + (level == 0 ? all(kHoleToken) : token));
  for (u32 large = lanes_above(abs(steps), all(kMaxSmall)); large; large &= large - 1) {
    const int lane = __builtin_ctz(large);
    const int size = __builtin_abs(residual[lane]), bucket = kBucketTable.of_size[size];
    symbols[lane] = u16(base[lane] + kFirstLargeToken + 2 * bucket + (residual[lane] > 0));
    plain_bits.put(size - kBucketTable.first[bucket], kBucketBits[bucket]);
  }
}

void encode_pass(const Pass& shared_pass, u16* symbols, BitWriter& shared_bits) {
  const Pass pass = shared_pass;  // copies, which the compiler knows that no store can change
  BitWriter plain_bits = shared_bits;
  for_each_stretch(pass, [&](const Stretch& stretch) {
    for (size_t vector = 0; vector < stretch.vectors; ++vector, symbols += kWidth) {
      i16* target = pass.target + stretch.at + vector * kWidth;
      encode_vector(pass, stretch.predictions[vector], target, symbols, plain_bits);
    }
  });
  shared_bits = plain_bits;
}

FDCOMP_INLINE void read_large_residuals(const i16* tokens, size_t count, BitReader& plain_bits,
                                        i16* residuals) {
  for (size_t at = 0; at < count; at += 64) {
    u64 large = lanes_above_64(tokens + at, kFirstLargeToken - 1);
    if (count - at < 64) large = u32(large);
    for (; large; large &= large - 1) {
      const size_t where = at + __builtin_ctzll(large);
      const u32 code = tokens[where] - kFirstLargeToken;
      const int size = kBucketTable.first[code / 2] + int(plain_bits.get(kBucketBits[code / 2]));
      residuals[where] = i16(size * (int(code % 2) * 2 - 1));
    }
  }
}

FDCOMP_INLINE I16 decode_vector(const Pass& pass, const Prediction& prediction, I16 token,
                                I16 large) {
  const I16 on_edge = U16(token - kFirstEdgeToken) < 2 * kTokensPerEdge;
  const I16 is_far = token >= kFirstEdgeToken + kTokensPerEdge;
  const I16 edge = is_far ? prediction.far_edge : prediction.near_edge;
  const I16 residual =
      token >= kFirstLargeToken ? large : unalternate(token - first_token(on_edge, is_far));
  const I16 steps = negate_where(prediction.mirrored, residual);
  return token == kHoleToken ? all(0) : take_steps(pass, on_edge ? edge : prediction.level, steps);
}

void decode_pass(const Pass& shared_pass, RansDecoder& decoder, BitReader& shared_bits) {
  const Pass pass = shared_pass;
  BitReader plain_bits = shared_bits;
  alignas(I16) i16 tokens[kStretch] = {}, large[kStretch] = {};
  for_each_stretch(pass, [&](const Stretch& stretch) {
    for (size_t vector = 0; vector < stretch.vectors; ++vector) {
      store(tokens + vector * kWidth, stretch.predictions[vector].context);
    }
    decode_rans(decoder, tokens, stretch.vectors * kWidth);
    read_large_residuals(tokens, stretch.vectors * kWidth, plain_bits, large);
    for (size_t vector = 0, at = 0; vector < stretch.vectors; ++vector, at += kWidth) {
      store(pass.target + stretch.at + at,
            decode_vector(pass, stretch.predictions[vector], load<I16>(tokens + at),
                          load<I16>(large + at)));
    }
  });
  shared_bits = plain_bits;
}

// Samples runs of kLanes pixels spread over the pass. Bends count as shares of their limit, so
// that edges weigh no more than smooth parts.
void sum_moments(const Pass& pass, Moments& moments) {
  const size_t runs_per_row = whole_lanes(pass.width) / kLanes, runs = runs_per_row * pass.height;
  const size_t sampled_runs = min((runs + 3) / 4, kMaxMomentPixels / kLanes),
               count = sampled_runs * kLanes;
  i16 bends[kPairs + 1][kMaxMomentPixels], limits[kMaxMomentPixels];
  for (size_t sample = 0; sample < count; sample += kWidth) {
    const size_t run = sample / kLanes;
    const size_t row = run * pass.height / sampled_runs;
    const size_t at = row * pass.pitch + run % runs_per_row * kLanes + sample % kLanes;
    const Neighbourhood around = look_around(pass, at);
    const I16 level = load<I16>(pass.target + at);
    for (int pair = 0; pair <= kPairs; ++pair) {
      const I16 bend = pair < kPairs ? around.bends[pair] : around.bend_of(level + level);
      store(bends[pair] + sample, level == 0 ? all(0) : around.limited(bend));
    }
    store(limits + sample, around.bend_limit);
  }
  for (size_t sample = 0; sample < count; ++sample) limits[sample] = i16(32767.0f / limits[sample]);
  for (i16* shares : bends) {
    for (size_t sample = 0; sample < count; ++sample)
      shares[sample] = i16(shares[sample] * limits[sample]) / 64;
  }
  for (int pair = 0; pair < kPairs; ++pair) {
    for (int other = pair; other <= kPairs; ++other) {
      i32 sum = 0;
      for (size_t sample = 0; sample < count; ++sample)
        sum += bends[pair][sample] * bends[other][sample];
      moments[pair][other] = sum;
      if (other < kPairs) moments[other][pair] = sum;
    }
  }
}

void split_row(const i16* __restrict row, i16* __restrict even, i16* __restrict odd, size_t width) {
  for (size_t at = 0; at < width / 2; ++at) even[at] = row[2 * at], odd[at] = row[2 * at + 1];
  if (width % 2) even[width / 2] = row[width - 1];
}

void merge_row(const i16* __restrict even, const i16* __restrict odd, i16* __restrict row,
               size_t width) {
  for (size_t at = 0; at < width / 2; ++at) row[2 * at] = even[at], row[2 * at + 1] = odd[at];
  if (width % 2) row[width - 1] = even[width / 2];
}

}  // namespace
}  // namespace fdcomp
