// A libFuzzer target for the native codecs. Set FDCOMP_KERNELS to cover each instruction set.
//
//   cmake -B build/fuzz -DFDCOMP_FUZZ=ON -DCMAKE_CXX_COMPILER=clang++ && cmake --build build/fuzz
//   build/fuzz/fuzz -max_total_time=300 -max_len=2048 -len_control=0
//
// An input is six bytes of settings, then data. The data is tried as a frame of each codec, and as
// pixels that must survive a round trip. Since random bytes are rarely a frame, it also damages a
// valid one.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "frame.h"
#include "rvl.h"

using namespace fdcomp;

namespace {

constexpr double kBounds[] = {0, 1e-7, 1e-4, 0.001, 0.004, 0.05, 0.5, 0.999};

void require(bool condition) {
  if (!condition) std::abort();
}

template <typename Decode>
void may_refuse(Decode decode) {
  try {
    decode();
  } catch (const FormatError&) {
  }
}

// Walks through the type's values in steps that the data gives, scaled down to make them smooth.
void draw(const MutableFrame& frame, ByteView data, int smoothing) {
  u32 position = load<u32>(data.data);
  for (size_t at = 0; at < frame.count(); ++at) {
    const u8 byte = data.data[at % data.size];
    position += i32(u32(byte) << 24) >> smoothing;
    frame.set(at, byte == 0x80 ? 0 : position >> (32 - frame.bits()));
  }
}

void require_within(const Frame& original, const Frame& decoded, double bound) {
  for (size_t at = 0; at < original.count(); ++at) {
    if (original[at] == decoded[at]) continue;
    const double value = value_of(original[at], original.type);
    const double error = std::abs(value_of(decoded[at], original.type) - value);
    require(bound > 0 && value != 0 && std::isfinite(value) && error <= bound * std::abs(value));
  }
}

std::vector<u8> damaged(std::vector<u8> block, ByteView data) {
  const u8* edit = data.data + data.size - 4;
  block[load<u16>(edit) % block.size()] ^= edit[2];
  block.resize(block.size() - (edit[3] < 8 ? edit[3] % block.size() : 0));
  block.shrink_to_fit();
  return block;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* input, size_t size) {
  if (size < 10) return 0;
  const FrameFormat format{PixelType(input[0] % 4), size_t(input[1] % 64 + 1),
                           size_t(input[2]) + 1};
  const double bound = kBounds[input[3] % 8];
  const ByteView data{input + 6, size - 6};
  std::vector<u8> original(format.bytes()), decoded(format.bytes());
  const MutableFrame target{format, decoded.data()};

  if (input[5] % 4 > 0) {
    may_refuse([&] { decode_frame(data, target); });
    draw({format, original.data()}, data, input[4] % 32);
    const std::vector<u8> block = encode_frame({format, original.data()}, bound);
    decode_frame({block.data(), block.size()}, target);
    require_within({format, original.data()}, {format, decoded.data()}, bound);
    const std::vector<u8> broken = damaged(block, data);
    may_refuse([&] { decode_frame({broken.data(), broken.size()}, target); });
  } else {
    std::vector<i16> words(format.count()), restored(format.count());
    may_refuse([&] { decode_rvl(data, restored.data(), restored.size()); });
    draw({{PixelType::kInt16, format.height, format.width}, words.data()}, data, input[4] % 32);
    const std::vector<u8> block = encode_rvl(words.data(), words.size());
    decode_rvl({block.data(), block.size()}, restored.data(), restored.size());
    require(words == restored);
    const std::vector<u8> broken = damaged(block, data);
    may_refuse(
        [&] { decode_rvl({broken.data(), broken.size()}, restored.data(), restored.size()); });
  }
  return 0;
}
