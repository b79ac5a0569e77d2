#pragma once

#include "pipeline/warp/fit.h"

namespace ninefold {

/// The field and its inverse on the fixed grid, smoothed wherever it would fold, with all figures
/// but the misfit. `fitted` is left as it was handed over.
WarpFit hand_over(Run& run, const WarpTask& task, Fitted& fitted);

}  // namespace ninefold
