#pragma once

#include "pipeline/warp/level.h"

namespace ninefold {

/// Some Gauss-Newton steps on one level. Lengths are in its pitches, but for `reach`.
struct Descent {
  double steps = 0;
  double nodes = 0;       ///< How far apart the field's are.
  double reach = 0;       ///< The deviation, in nodes, over which one gathers its evidence.
  double window = 0;      ///< As `Viewer` takes it.
  double anisotropy = 0;  ///< As in `StepJob`.
  double gain = 0;        ///< Above 1, since a slope that a whole window shares tells nothing.
  double relaxation = 0;  ///< `RelaxJob::share`, after each step.
};

/// From `a` at 0 to `b` at 1.
Descent between(const Descent& a, const Descent& b, double share);

/// The field, improved. `wariness` is as in `PullJob`.
Stack descend(Run& run, const WarpLevel& level, const Descent& plan, const Stack& start,
              double wariness);

}  // namespace ninefold
