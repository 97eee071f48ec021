// Types and limits that every part of the native code shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fdcomp needs a little-endian CPU");

// For functions that the kernels share with other code. The linker keeps one copy of a function
// that is not inlined, and might keep the one that needs AVX-512.
#define FDCOMP_INLINE [[gnu::always_inline]] inline

namespace fdcomp {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

constexpr size_t kMaxSide = 1 << 15;
constexpr size_t kMaxPixels = 1 << 26;  // twice 8K video

// 2^32 over the golden ratio: its multiples spread evenly over 32 bits.
constexpr u32 kGoldenRatio = 0x9E3779B9;

// The bytes are not a valid frame.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ByteView {
  const u8* data;
  size_t size;
};

template <typename T>
FDCOMP_INLINE T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
FDCOMP_INLINE void store(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

template <typename To, typename From>
FDCOMP_INLINE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

FDCOMP_INLINE int bit_length(u64 value) { return value ? 64 - __builtin_clzll(value) : 0; }

}  // namespace fdcomp
