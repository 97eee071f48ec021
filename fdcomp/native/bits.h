// Streams of bits, lowest first. Both touch up to kBitPadding bytes past their end.
#pragma once

#include "common.h"

namespace fdcomp {

constexpr size_t kBitPadding = 8;

// The caller provides room for the worst case.
class BitWriter {
 public:
  FDCOMP_INLINE explicit BitWriter(u8* start) : start_(start), next_(start) {}

  // `value` must fit in `length` bits, 56 at most.
  FDCOMP_INLINE void put(u64 value, int length) {
    pending_ |= value << pending_length_;
    pending_length_ += length;
    store(next_, pending_);
    next_ += pending_length_ >> 3;
    pending_ >>= pending_length_ & ~7;
    pending_length_ &= 7;
  }

  // Exponential Golomb code: short for values up to about 2^order.
  FDCOMP_INLINE void put_golomb(u32 value, int order) {
    const u64 shifted = value + (u64(1) << order);
    const int length = bit_length(shifted) - 1;
    put(u64(1) << (length - order), length - order + 1);
    put(shifted - (u64(1) << length), length);
  }

  FDCOMP_INLINE void append(const BitWriter& other) {
    const u8* from = other.start_;
    for (; other.next_ - from >= 4; from += 4) put(load<u32>(from), 32);
    for (; from < other.next_; ++from) put(*from, 8);
    put(other.pending_, other.pending_length_);
  }

  FDCOMP_INLINE ByteView bytes() const {
    return {start_, size_t(next_ - start_) + (pending_length_ > 0)};
  }

 private:
  u8* start_;
  u8* next_;
  u64 pending_ = 0;
  int pending_length_ = 0;
};

// Reading past the end is safe and gives arbitrary bits. Ask `at_end` afterwards.
class BitReader {
 public:
  FDCOMP_INLINE explicit BitReader(ByteView bytes) : bytes_(bytes) {}

  // `length` is 56 at most.
  FDCOMP_INLINE u64 get(int length) {
    const u64 value = peek() & ((u64(1) << length) - 1);
    position_ += length;
    return value;
  }

  // A damaged code gives a value past 32 bits, which callers' range checks refuse.
  FDCOMP_INLINE u64 get_golomb(int order) {
    const int zeros = __builtin_ctzll(peek() | u64(1) << (33 - order));
    position_ += zeros + 1;
    return get(zeros + order) + (u64(1) << (zeros + order)) - (u64(1) << order);
  }

  FDCOMP_INLINE bool at_end() const { return (position_ + 7) / 8 == bytes_.size; }

 private:
  FDCOMP_INLINE u64 peek() const {
    const size_t byte = position_ / 8 < bytes_.size ? position_ / 8 : bytes_.size;
    return load<u64>(bytes_.data + byte) >> position_ % 8;
  }

  ByteView bytes_;
  size_t position_ = 0;
};

// The Golomb order that suits a number expected to be near `neighbour`.
FDCOMP_INLINE int order_near(u64 neighbour) { return bit_length(neighbour >> 1); }

}  // namespace fdcomp
