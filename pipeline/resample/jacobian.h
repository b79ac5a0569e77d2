#pragma once

#include "ninefold/image.h"
#include "pipeline/resample/mapping.h"

namespace ninefold {

/// At each voxel of `grid`, the volume that it takes in the moving scan, over its own, by central
/// differences. A reflection does not change the sign, so that only a fold is negative.
Image jacobian_of(const Mapping& moving_from_fixed, const Grid& grid);

}  // namespace ninefold
