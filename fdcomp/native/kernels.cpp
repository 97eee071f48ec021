// Compiled once for each instruction set, with FDCOMP_KERNELS defined as its name. Everything here
// but the table has internal linkage, so the builds cannot be mixed up.
#include "kernels.h"

#include "conversions.h"
#include "counting.h"
#include "passes.h"
#include "rans.h"
#include "rvl_loops.h"

#define FDCOMP_QUOTE(word) #word
#define FDCOMP_JOIN(first, second) first##second
#define FDCOMP_NAME(name) FDCOMP_QUOTE(name)
#define FDCOMP_TABLE(name) FDCOMP_JOIN(kernels_, name)

namespace fdcomp {

extern const Kernels FDCOMP_TABLE(FDCOMP_KERNELS) = {
    .name = FDCOMP_NAME(FDCOMP_KERNELS),
    .split_row = split_row,
    .merge_row = merge_row,
    .sum_moments = sum_moments,
    .encode_pass = encode_pass,
    .decode_pass = decode_pass,
    .count_symbols = count_symbols,
    .estimate_cost = estimate_cost,
    .encode_rans = encode_rans,
    .fill_slots = fill_slots,
    .survey = survey,
    .logarithm = logarithm,
    .to_log_levels = to_log_levels,
    .from_log_levels = from_log_levels,
    .find_runs = find_runs,
    .fill_runs = fill_runs,
    .look_up_16 = look_up<u16>,
    .look_up_32 = look_up<u32>,
    .filter_trvl = filter_trvl,
    .pack_nonzero = pack_nonzero,
    .find_zero_runs = find_zero_runs,
    .spell_steps = spell_steps,
};

}  // namespace fdcomp
