#include "tables.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "kernels.h"
#include "scratch.h"

namespace fdcomp {
namespace {

// A table stores the root of each count, since that is how precisely a count is known.
using Roots = std::array<u32, kTokens>;
constexpr u32 kMaxRoot = 1 << 13;   // of kMaxPixels
constexpr double kRootScale = 0.7;  // coarser roots cost more in tokens than they save

enum Source { kUnused = 0, kOwnTable = 1, kPreviousTable = 3 };  // a bit, and if set another

struct Counts {
  std::array<u32, kTokens> of{};
  int length = 0;  // past the last token that occurs

  void add(const Counts& other) {
    for (int token = 0; token < kTokens; ++token) of[token] += other.of[token];
    length = std::max(length, other.length);
  }
};

std::vector<Counts> count_symbols(const u16* symbols, size_t count) {
  const Scratch<u16> tallies(kTallies * kSymbols);
  const Scratch<u32> totals(kSymbols);
  kernels().count_symbols(symbols, count, tallies.data(), totals.data());
  std::vector<Counts> counts(kContexts);
  for (int context = 0; context < kContexts; ++context) {
    Counts& row = counts[context];
    if (std::memcmp(&totals[context * kTokens], &row.of, sizeof row.of) == 0) continue;
    std::copy_n(&totals[context * kTokens], kTokens, row.of.begin());
    for (row.length = kTokens; row.of[row.length - 1] == 0;) --row.length;
  }
  return counts;
}

i64 cost_of(const Counts& counts) {
  return kernels().estimate_cost(counts.of.data(), counts.length);
}

// Pools each context with those before it while one table is cheaper than two.
std::array<Source, kContexts> pool_contexts(std::vector<Counts>& counts) {
  std::array<Source, kContexts> sources{};
  Counts* pool = nullptr;
  i64 pool_cost = 0;
  for (int context = 0; context < kContexts; ++context) {
    if (counts[context].length == 0) continue;
    Counts joined = counts[context];
    const i64 own_cost = cost_of(joined);
    if (pool) joined.add(*pool);
    const i64 joined_cost = cost_of(joined);
    if (pool && joined_cost < pool_cost + own_cost) {
      sources[context] = kPreviousTable, *pool = joined, pool_cost = joined_cost;
    } else {
      sources[context] = kOwnTable, pool = &counts[context], pool_cost = own_cost;
    }
  }
  return sources;
}

Roots roots_of(const Counts& counts) {
  Roots roots{};
  for (int token = 0; token < counts.length; ++token) {
    roots[token] =
        std::max<u32>(counts.of[token] > 0, u32(kRootScale * std::sqrt(counts.of[token]) + 0.5));
  }
  return roots;
}

// Neighbouring tokens have similar counts.
int order_for(const Roots& roots, int token) {
  return token < 3 ? 1 : order_near(std::min(roots[token - 1], roots[token - 2]));
}

void write_roots(const Roots& roots, int length, BitWriter& bits) {
  bits.put(length - 1, kTokenBits);
  for (int token = 0; token < length; ++token)
    bits.put_golomb(roots[token], order_for(roots, token));
}

Roots read_roots(BitReader& bits) {
  Roots roots{};
  const int length = int(bits.get(kTokenBits)) + 1;
  for (int token = 0; token < length; ++token) {
    const u64 root = bits.get_golomb(order_for(roots, token));
    if (root > kMaxRoot) throw FormatError("a probability is too large");
    roots[token] = u32(root);
  }
  if (roots[length - 1] == 0) throw FormatError("a table ends in an unused token");
  return roots;
}

// Calls visit(token, first slot, slots). Each token gets one slot and its share of the rest.
template <typename Visit>
void share_slots(const Roots& roots, Visit visit) {
  u64 total = 0, used = 0;
  for (const u64 root : roots) total += root * root, used += root > 0;
  const u64 scale = ((kSlots - used) << 40) / total + 1;
  u64 sum = 0;
  for (u32 token = 0, seen = 0, first = 0; token < kTokens; ++token) {
    if (roots[token] == 0) continue;
    sum += u64(roots[token]) * roots[token];
    const u32 end = ++seen + u32(sum * scale >> 40);
    visit(token, first, end - first);
    first = end;
  }
}

// Too large to build for each frame, so only the contexts that a frame uses are touched.
struct SlotTables {
  std::vector<u32> entries = std::vector<u32>((kContexts + 1) * kSlots);
  std::bitset<kContexts> filled;
};

}  // namespace

void write_tables(const u16* symbols, size_t count, BitWriter& bits, u32* symbol_entries) {
  std::vector<Counts> counts = count_symbols(symbols, count);
  const std::array<Source, kContexts> sources = pool_contexts(counts);
  const u32* previous = nullptr;
  for (int context = 0; context < kContexts; ++context) {
    u32* entries = symbol_entries + context * kTokens;
    bits.put(sources[context], sources[context] == kUnused ? 1 : 2);
    if (sources[context] == kPreviousTable) std::copy_n(previous, kTokens, entries);
    if (sources[context] != kOwnTable) continue;
    const Roots roots = roots_of(counts[context]);
    write_roots(roots, counts[context].length, bits);
    share_slots(roots, [&](u32 token, u32 first, u32 slots) {
      entries[token] = symbol_entry(first, slots);
    });
    previous = entries;
  }
  symbol_entries[kIdleContext * kTokens + kHoleToken] = symbol_entry(0, kSlots);
}

const u32* read_tables(BitReader& bits) {
  static thread_local SlotTables tables;
  const auto fill_slots = kernels().fill_slots;
  const u32* previous = nullptr;
  for (int context = 0; context < kContexts; ++context) {
    u32* entries = &tables.entries[context * kSlots];
    if (!bits.get(1)) {
      // A damaged frame must not see an earlier frame's table.
      if (tables.filled[context]) std::fill_n(entries, kSlots, 0);
      tables.filled[context] = false;
      continue;
    }
    tables.filled[context] = true;
    if (bits.get(1)) {
      if (!previous) throw FormatError("its first table repeats none");
      std::copy_n(previous, kSlots, entries);
    } else {
      share_slots(read_roots(bits), [&](u32 token, u32 first, u32 slots) {
        fill_slots(entries, token, first, slots);
      });
      previous = entries;
    }
  }
  fill_slots(&tables.entries[kIdleContext * kSlots], kHoleToken, 0, kSlots);
  return tables.entries.data();
}

}  // namespace fdcomp
