// Levels as evenly spaced logarithms, much finer than the error bound. A prediction that is good
// enough is then kept as it is, so smooth surfaces stay smooth and cost almost nothing.
#pragma once

#include <optional>

#include "kernels.h"

namespace fdcomp {

struct LogPlan {
  LogScale scale;
  size_t outliers;  // pixels that are neither on the scale nor holes, and so are listed exactly
};

// Nothing if the bound is too tight, the range too wide or the outliers too many.
std::optional<LogPlan> plan_log_scale(const Frame&, u32 hole, double max_rel_error);

void write_log_scale(const LogScale&, const FrameFormat&, BitWriter&);
LogScale read_log_scale(const FrameFormat&, u32 hole, BitReader&);

void write_outliers(const Frame&, const LogPlan&, BitWriter&);
void read_outliers(const MutableFrame&, BitReader&);

}  // namespace fdcomp
