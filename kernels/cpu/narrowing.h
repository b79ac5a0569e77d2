#pragma once

#include <span>

namespace ninefold::cpu {

/// Most scans hold whole numbers, which can cross a bus in a half or a quarter of a float's bytes.
/// This writes the values as unsigned bytes if `width` is 1, or as signed shorts if it is 2, and
/// returns false if one of them would not come back with the same bits.
using Narrow = bool (*)(int width, std::span<const float> values, void* out);

/// For the best instruction set that this processor has.
Narrow best_narrow();

}  // namespace ninefold::cpu
