// Working memory that a thread keeps between frames. Fresh pages cost as much as decoding them.
#pragma once

#include <memory>
#include <new>
#include <vector>

#include "common.h"

namespace fdcomp {

class ScratchBytes {
 public:
  explicit ScratchBytes(size_t size) {
    if (!spare().empty()) {
      block_ = std::move(spare().back());
      spare().pop_back();
    }
    if (block_.size < size)
      block_ = {Bytes(static_cast<u8*>(operator new(size, kAlignment))), size};
  }
  ScratchBytes(ScratchBytes&&) = default;
  ~ScratchBytes() {
    if (block_.bytes && block_.size <= kLargestKept) spare().push_back(std::move(block_));
  }

  u8* data() const { return block_.bytes.get(); }

 private:
#ifdef FDCOMP_SANITIZE  // a reused block would hide an overrun
  static constexpr size_t kLargestKept = 0;
#else
  static constexpr size_t kLargestKept = 1 << 24;
#endif

  static constexpr std::align_val_t kAlignment{64};  // a cache line, and the widest vector

  struct Free {
    void operator()(u8* bytes) const { operator delete(bytes, kAlignment); }
  };
  using Bytes = std::unique_ptr<u8, Free>;

  struct Block {
    Bytes bytes;
    size_t size = 0;
  };

  static std::vector<Block>& spare() {
    static thread_local std::vector<Block> blocks;
    return blocks;
  }

  Block block_;
};

// An array with unspecified contents.
template <typename T>
class Scratch {
 public:
  explicit Scratch(size_t count) : bytes_(count * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(bytes_.data()); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  ScratchBytes bytes_;
};

}  // namespace fdcomp
