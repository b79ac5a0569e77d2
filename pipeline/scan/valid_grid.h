#pragma once

#include "ninefold/geometry.h"

namespace ninefold {

/// Far above any scan, and low enough that no count of bytes overflows.
inline constexpr double kMaxVoxels = 1e13;

/// Returns the grid. Throws InputError unless an image can lie on it.
Grid checked(const Grid& grid);

}  // namespace ninefold
