// The distinct values of a frame, ignoring each pixel's `low_bits`. A census may stop once it has
// met more than `max_values`. Otherwise `fill` turns a level for each value into one for each
// pixel.
#pragma once

#include <vector>

#include "pixels.h"
#include "scratch.h"

namespace fdcomp {

// Of 16-bit pixels, which index a table themselves.
class NarrowCensus {
 public:
  NarrowCensus(const Frame& frame, int low_bits, size_t max_values);

  const std::vector<u32>& values() const { return values_; }
  void fill(const std::vector<u32>& level_of_value, i16* levels) const;

 private:
  const Frame frame_;
  const int low_bits_;
  std::vector<u32> values_;
};

// Of 32-bit pixels, with one hash look-up for each run of equal ones. `fill` overruns.
class WideCensus {
 public:
  WideCensus(const Frame& frame, int low_bits, size_t max_values);

  const std::vector<u32>& values() const { return values_; }
  void fill(const std::vector<u32>& level_of_value, i16* levels) const;

 private:
  const Scratch<u32> run_starts_;
  const Scratch<u16> run_values_;  // positions in values_
  size_t run_count_ = 0;
  std::vector<u32> values_;
};

}  // namespace fdcomp
