#pragma once

#include <vector>

#include "kernels/math/peak_rule.h"

namespace ninefold::cpu {

/// Runs on the calling thread's arena.
std::vector<PeakKey> find_peaks(const PeakJob& job);

}  // namespace ninefold::cpu
