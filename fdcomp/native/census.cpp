#include "census.h"

#include <algorithm>

#include "kernels.h"

namespace fdcomp {
namespace {

constexpr u32 kNarrowValues = 1 << 16;
constexpr size_t kBatchPixels = 1 << 13;  // so that a hopeless frame is given up early

}  // namespace

NarrowCensus::NarrowCensus(const Frame& frame, int low_bits, size_t)
    : frame_(frame), low_bits_(low_bits) {
  const Scratch<u8> storage(kNarrowValues);
  u8* const seen = storage.data();
  std::fill_n(seen, kNarrowValues, 0);
  const u16* const pixels = static_cast<const u16*>(frame.pixels);
  const size_t count = frame.count();
#pragma GCC unroll 8
  for (size_t at = 0; at < count; ++at) seen[pixels[at]] = 1;

  for (u32 first = 0; first < kNarrowValues; first += 8) {
    for (u64 marks = load<u64>(seen + first); marks; marks &= marks - 1) {
      const u32 value = (first + __builtin_ctzll(marks) / 8) >> low_bits << low_bits;
      if (values_.empty() || values_.back() != value) values_.push_back(value);
    }
  }
}

void NarrowCensus::fill(const std::vector<u32>& level_of_value, i16* levels) const {
  const Scratch<u32> level_of_pixel(kNarrowValues);
  for (size_t index = 0; index < values_.size(); ++index) {
    std::fill_n(&level_of_pixel[values_[index]], 1 << low_bits_, level_of_value[index]);
  }
  kernels().look_up_16(level_of_pixel.data(), static_cast<const u16*>(frame_.pixels),
                       frame_.count(), reinterpret_cast<u16*>(levels));
}

WideCensus::WideCensus(const Frame& frame, int low_bits, size_t max_values)
    : run_starts_(frame.count() + kOverrun), run_values_(frame.count()) {
  // An open hash table at most half full. An entry is a value above its position in values_.
  constexpr u64 kEmpty = ~u64(0);
  const int table_bits = bit_length(std::min(frame.count(), max_values)) + 1;
  const u32 last_slot = (1u << table_bits) - 1;
  const Scratch<u64> table(last_slot + 1);
  std::fill_n(table.data(), last_slot + 1, kEmpty);

  const u32* const pixels = static_cast<const u32*>(frame.pixels);
  for (size_t first = 0, run = 0; first < frame.count(); first += kBatchPixels) {
    const size_t end = std::min(first + kBatchPixels, frame.count());
    run_count_ += kernels().find_runs(pixels, first, end, &run_starts_[run]);
    for (; run < run_count_; ++run) {
      const u32 value = pixels[run_starts_[run]] >> low_bits << low_bits;
      u32 slot = (value ^ value >> 15) * kGoldenRatio >> (32 - table_bits);
      while (table[slot] >> 16 != value && table[slot] != kEmpty) slot = (slot + 1) & last_slot;
      if (table[slot] == kEmpty) {
        table[slot] = u64(value) << 16 | u16(values_.size());
        values_.push_back(value);
        if (values_.size() > max_values) return;
      }
      run_values_[run] = u16(table[slot]);
    }
  }
}

void WideCensus::fill(const std::vector<u32>& level_of_value, i16* levels) const {
  kernels().fill_runs(run_starts_.data(), run_values_.data(), run_count_, level_of_value.data(),
                      levels);
}

}  // namespace fdcomp
