#include "plane.h"

#include <algorithm>
#include <cmath>

#include "pyramid.h"
#include "tables.h"

namespace fdcomp {
namespace {

constexpr int kApexBits = 15;
constexpr int kWeightBias = 1 << (kWeightBits - 1);
constexpr double kRidge = 1 << 18;  // one sample at full bend: pulls idle pairs' weights to zero

bool is_weighted(const Pass& pass) { return pass.height * pass.width >= kWeightedPassPixels; }

// Least squares, by Gauss-Jordan elimination of a positive definite system.
void fit_weights(Pass& pass) {
  Moments moments;
  kernels().sum_moments(pass, moments);
  double system[kPairs][kPairs + 1];
  for (int row = 0; row < kPairs; ++row) {
    std::copy_n(moments[row], kPairs + 1, system[row]);
    system[row][row] += kRidge;
  }
  for (int pivot = 0; pivot < kPairs; ++pivot) {
    for (int row = 0; row < kPairs; ++row) {
      const double factor = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
      for (int column = 0; column <= kPairs; ++column)
        system[row][column] -= factor * system[pivot][column];
    }
  }
  for (int pair = 0; pair < kPairs; ++pair) {
    // Bends are twice the levels that they stand for.
    const double weight = system[pair][kPairs] / system[pair][pair] * (1 << (kWeightFraction - 1));
    pass.weights[pair] = i16(std::clamp<double>(std::round(weight), -kWeightBias, kWeightBias - 1));
  }
}

size_t symbol_count(const Pass& pass) { return pass.height * whole_lanes(pass.width); }

size_t symbol_count(const Pyramid& pyramid) {
  size_t count = 0;
  for (int scale = 0; scale < pyramid.scale_count(); ++scale) {
    for (const PassShape& shape : kPassShapes)
      count += symbol_count(pyramid.pass(scale, shape, 0, 0));
  }
  return count;
}

}  // namespace

std::vector<u16> encode_plane(const Plane& plane, BitWriter& bits) {
  const Pyramid pyramid(plane.levels, plane.height, plane.width);
  for (int scale = 0; scale < pyramid.scale_count(); ++scale) pyramid.split(scale);

  const size_t count = symbol_count(pyramid);
  const Scratch<u16> symbols(count);
  const Scratch<u8> plain_bytes(2 * count + 64);
  BitWriter plain_bits(plain_bytes.data());
  plain_bits.put(pyramid.apex(), kApexBits);
  u16* next_symbol = symbols.data();
  for (int scale = pyramid.scale_count() - 1; scale >= 0; --scale) {
    for (const PassShape& shape : kPassShapes) {
      Pass pass = pyramid.pass(scale, shape, plane.shift, plane.top);
      if (is_weighted(pass)) {
        fit_weights(pass);
        for (const int weight : pass.weights) plain_bits.put(weight + kWeightBias, kWeightBits);
      }
      kernels().encode_pass(pass, next_symbol, plain_bits);
      next_symbol += symbol_count(pass);
    }
    if (scale > 0) pyramid.merge(scale);
  }

  const Scratch<u32> symbol_entries(kSymbols);
  write_tables(symbols.data(), count, bits, symbol_entries.data());
  bits.append(plain_bits);
  const size_t word_limit = count + kStateWords + kOverrun;
  const Scratch<u16> words(word_limit);
  u16* end = words.data() + word_limit;
  return {kernels().encode_rans(symbols.data(), count, symbol_entries.data(), end), end};
}

void decode_plane(const Plane& plane, BitReader& bits, const u16* words, size_t word_count) {
  if (word_count < kStateWords) throw FormatError("its coder states are missing");
  RansDecoder decoder{{}, words + kStateWords, words + word_count, read_tables(bits)};
  std::memcpy(decoder.states, words, sizeof decoder.states);

  const Pyramid pyramid(plane.levels, plane.height, plane.width);
  pyramid.apex() = i16(bits.get(kApexBits));
  if (pyramid.apex() > plane.top) throw FormatError("its first level is too high");
  for (int scale = pyramid.scale_count() - 1; scale >= 0; --scale) {
    for (const PassShape& shape : kPassShapes) {
      Pass pass = pyramid.pass(scale, shape, plane.shift, plane.top);
      if (is_weighted(pass)) {
        for (i16& weight : pass.weights) weight = i16(int(bits.get(kWeightBits)) - kWeightBias);
      }
      kernels().decode_pass(pass, decoder, bits);
    }
    pyramid.merge(scale);
  }

  const auto at_rest = [](u32 state) { return state == kLowestState; };
  if (decoder.next != decoder.end ||
      !std::all_of(std::begin(decoder.states), std::end(decoder.states), at_rest)) {
    throw FormatError("its tokens do not match its size");
  }
}

}  // namespace fdcomp
