// Range asymmetric numeral systems (Duda, 2013) on kLanes interleaved states. Part of kernels.cpp.
#pragma once

#include "conversions.h"
#include "counting.h"
#include "kernels.h"
#include "simd.h"

namespace fdcomp {
namespace {

constexpr int kParts = kLanes / kHalf;  // vectors in a set of states
constexpr size_t kBatch = 1024;

FDCOMP_INLINE void rotate(U32 (&states)[kTurns * kParts], int first) {
  U32 before[kTurns * kParts];
#pragma GCC unroll 32
  for (int part = 0; part < kTurns * kParts; ++part) before[part] = states[part];
#pragma GCC unroll 32
  for (int part = 0; part < kTurns * kParts; ++part)
    states[part] = before[(part + first) % (kTurns * kParts)];
}

FDCOMP_INLINE U32 encode_half(U32 state, U32 entry, u16*& next) {
  const U32 slots = entry >> 16;
  state = spill(state, (slots << (32 - kSlotBits)) - 1, next);
  // The quotient has 22 bits, so a float gets within one of it.
  const F32 inverse = 2.0f / __builtin_convertvector(I32(slots), F32);
  I32 quotient =
      __builtin_convertvector(__builtin_convertvector(I32(state >> 1), F32) * inverse, I32);
  const I32 rest = I32(state - U32(quotient) * slots);
  quotient += (rest < 0) - (rest >= I32(slots));
  return state + U32(quotient) * (kSlots - slots) + (entry & 0xFFFF);
}

// Runs backwards, since the decoder gets the last symbol first.
u16* encode_rans(const u16* symbols, size_t count, const u32* symbol_entries, u16* next) {
  U32 states[kTurns * kParts];
  for (U32& state : states) state = U32{} + kLowestState;
  alignas(U32) u32 entries[kBatch];
  for (size_t end = count; end > 0;) {
    const size_t size = min(end, kBatch);
    end -= size;
    for (size_t group = 0; group < size; group += kLanes) {
      const u16* some = symbols + end + group;
      if (is_uniform(some)) {
        for (int at = 0; at < kLanes; at += kHalf)
          store(entries + group + at, U32{} + symbol_entries[*some]);
      } else {
        look_up(symbol_entries, some, kLanes, entries + group);
      }
    }
    for (size_t group = size; group > 0; group -= kLanes) {
      rotate(states, (kTurns - 1) * kParts);
#pragma GCC unroll 8
      for (int part = kParts - 1; part >= 0; --part) {
        states[part] =
            encode_half(states[part], load<U32>(entries + group - kLanes + part * kHalf), next);
      }
    }
  }
  next -= kStateWords;
  std::memcpy(next, states, sizeof states);
  return next;
}

// Replaces each context with its token.
[[gnu::noinline]] void decode_rans(RansDecoder& decoder, i16* contexts, size_t count) {
  U32 states[kTurns * kParts];
#pragma GCC unroll 32
  for (int part = 0; part < kTurns * kParts; ++part)
    states[part] = load<U32>(decoder.states + part * kHalf);
  const u32* const slot_entries = decoder.slot_entries;
  const u16 *next = decoder.next, *const end = decoder.end;
  for (size_t at = 0; at < count; at += kLanes) {
    U32 entries[kParts];
#pragma GCC unroll 8
    for (int part = 0; part < kParts; ++part) {
      const U32 slot = states[part] & (kSlots - 1);
      entries[part] = gather(slot_entries, widen(contexts + at + part * kHalf) << kSlotBits | slot);
    }
#pragma GCC unroll 8
    for (int part = 0; part < kParts; ++part) {
      const U32 entry = entries[part], rank = entry >> kTokenBits & (kSlots - 1);
      states[part] = refill((entry >> 18) * (states[part] >> kSlotBits) + rank, next);
      store(contexts + at + part * kHalf, narrow(entry & (kTokens - 1)));
    }
    rotate(states, kParts);
    next = min(next, end + 1);
  }
  decoder.next = next;
#pragma GCC unroll 32
  for (int part = 0; part < kTurns * kParts; ++part)
    store(decoder.states + part * kHalf, states[part]);
}

void fill_slots(u32* context_entries, u32 token, u32 first, u32 slots) {
  const I16 ranks = lane_numbers();
  U32 entries = (widen(&ranks) << kTokenBits) + slot_entry(token, slots, 0);
  u32 slot = first;
  for (; slot < first + slots && slot + kHalf <= kSlots; slot += kHalf) {
    store(context_entries + slot, entries);
    entries += kHalf << kTokenBits;
  }
  for (; slot < first + slots; ++slot)
    context_entries[slot] = slot_entry(token, slots, slot - first);
}

}  // namespace
}  // namespace fdcomp
