#pragma once

#include "pipeline/warp/fit.h"

namespace ninefold {

struct Unfolded {
  Fitted fitted;
  Stack dense;  ///< Its field at each voxel of the last level.
  double min_jacobian = 1;
};

/// Relaxes the field where it squeezes most, until it is well short of folding.
Unfolded unfolded(Backend& backend, const WarpTask& task, Fitted fitted);

/// The field and its inverse on the fixed grid, with all figures but the misfit.
WarpFit hand_over(Run& run, const WarpTask& task, const Unfolded& warp);

}  // namespace ninefold
