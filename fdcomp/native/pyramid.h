// A plane at every scale, down to one pixel. A scale is stored as its four phases (even or odd
// row, even or odd column), so that a pass reads and writes whole vectors. The even-even phase is
// the next scale's image.
#pragma once

#include <vector>

#include "kernels.h"
#include "scratch.h"

namespace fdcomp {

class Pyramid {
 public:
  // `levels` is the finest image, in C order. Every other pixel starts as a hole.
  Pyramid(i16* levels, size_t height, size_t width);

  int scale_count() const { return int(scales_.size()); }
  i16& apex() const { return *apex_; }

  // Copy a scale's image to its phases, and back.
  void split(int scale) const;
  void merge(int scale) const;

  // Sets the pass's pixels and size. Its weights are zero.
  Pass pass(int scale, const PassShape& shape, int shift, int top) const;

 private:
  struct Scale {
    size_t height, width;
    size_t pitch, phase_size;
    i16* phases = nullptr;
    i16* image = nullptr;
    size_t image_pitch = 0;

    i16* phase(size_t row_parity, size_t column_parity) const;
  };

  static std::vector<Scale> plan(size_t height, size_t width);
  size_t storage_size() const;

  std::vector<Scale> scales_;  // finest first
  Scratch<i16> storage_;
  i16* apex_;
};

}  // namespace fdcomp
