// The probabilities of tokens: counted for each frame and written into it, one table a context.
#pragma once

#include "bits.h"

namespace fdcomp {

// Writes the tables for these symbols and fills `symbol_entries`, which has kSymbols items.
void write_tables(const u16* symbols, size_t count, BitWriter& bits, u32* symbol_entries);

// Returns kSlots entries for each context. They are this thread's, until its next call.
const u32* read_tables(BitReader& bits);

}  // namespace fdcomp
