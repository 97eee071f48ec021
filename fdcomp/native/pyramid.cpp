#include "pyramid.h"

#include <algorithm>

namespace fdcomp {
namespace {

// Neighbours lie at most this far outside a phase, where they are holes.
constexpr size_t kBorder = 2;

}  // namespace

Pyramid::Pyramid(i16* levels, size_t height, size_t width)
    : scales_(plan(height, width)), storage_(storage_size()), apex_(levels) {
  std::fill_n(storage_.data(), storage_size(), 0);
  i16* next = storage_.data() + kOverrun;
  size_t pitch = width;
  for (Scale& scale : scales_) {
    scale.image = apex_, scale.image_pitch = pitch, scale.phases = next;
    apex_ = scale.phase(0, 0), pitch = scale.pitch;
    next += 4 * scale.phase_size;
  }
}

void Pyramid::split(int index) const {
  const Scale& scale = scales_[index];
  for (size_t row = 0; row < scale.height; ++row) {
    const size_t offset = row / 2 * scale.pitch;
    kernels().split_row(scale.image + row * scale.image_pitch, scale.phase(row % 2, 0) + offset,
                        scale.phase(row % 2, 1) + offset, scale.width);
  }
}

void Pyramid::merge(int index) const {
  const Scale& scale = scales_[index];
  for (size_t row = 0; row < scale.height; ++row) {
    const size_t offset = row / 2 * scale.pitch;
    kernels().merge_row(scale.phase(row % 2, 0) + offset, scale.phase(row % 2, 1) + offset,
                        scale.image + row * scale.image_pitch, scale.width);
  }
}

Pass Pyramid::pass(int index, const PassShape& shape, int shift, int top) const {
  const Scale& scale = scales_[index];
  Pass pass{};
  pass.target = scale.phase(shape.phase.y, shape.phase.x);
  pass.height = (scale.height + 1 - shape.phase.y) / 2;
  pass.width = (scale.width + 1 - shape.phase.x) / 2;
  pass.pitch = scale.pitch, pass.shift = shift, pass.top = top;
  for (int pair = 0; pair < kPairs; ++pair) {
    for (const int side : {0, 1}) {
      const int y = shape.phase.y + (side ? 1 : -1) * shape.pairs[pair].y;
      const int x = shape.phase.x + (side ? 1 : -1) * shape.pairs[pair].x;
      pass.neighbours[pair][side] =
          scale.phase(y & 1, x & 1) + (y >> 1) * i64(scale.pitch) + (x >> 1);
    }
  }
  return pass;
}

i16* Pyramid::Scale::phase(size_t row_parity, size_t column_parity) const {
  return phases + (2 * row_parity + column_parity) * phase_size + kBorder * pitch;
}

std::vector<Pyramid::Scale> Pyramid::plan(size_t height, size_t width) {
  std::vector<Scale> scales;
  for (; height * width > 1; height = (height + 1) / 2, width = (width + 1) / 2) {
    // The holes that end one row are also the left border of the next.
    const size_t pitch = whole_lanes((width + 1) / 2 + kBorder);
    scales.push_back({height, width, pitch, ((height + 1) / 2 + 2 * kBorder) * pitch});
  }
  return scales;
}

size_t Pyramid::storage_size() const {
  size_t size = 2 * kOverrun;
  for (const Scale& scale : scales_) size += 4 * scale.phase_size;
  return size;
}

}  // namespace fdcomp
