#pragma once

#include <vector>

#include "kernels/math/peak_rule.h"

namespace ninefold::cpu {

/// Runs on the calling thread's arena.
std::vector<PeakKey> find_peaks(const PeakJob& job);

/// One thread's share of the job.
void find_maxima(const MaximaJob& job, std::int64_t begin, std::int64_t end);

}  // namespace ninefold::cpu
