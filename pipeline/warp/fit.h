#pragma once

// The warp's method: which descents are made, and how much of each is believed.

#include <span>

#include "pipeline/warp/level.h"

namespace ninefold {

struct Fitted {
  Stack field;
  double stiffness = 1;
  double finest_mm = 0;  ///< The pitch of the last level.
};

/// The pitch at which a warp takes shape. Only a few last steps are finer.
double shaping_pitch_mm(const WarpTask& task);

/// Starts from where the cells' own searches put them.
Fitted fit_field(Run& run, const WarpTask& task, std::span<const LocalShift> cells,
                 std::optional<double> stiffness);

}  // namespace ninefold
