// Types and limits that every part of the native code shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fdcomp needs a little-endian CPU");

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

// The bytes are not a valid frame.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ByteView {
  const u8* data;
  size_t size;
};

}  // namespace fdcomp
