#pragma once

#include "pipeline/refine/finalists.h"
#include "pipeline/refine/optimiser.h"

namespace ninefold {

struct Answer {
  Pairing pairing;  ///< With the freedom that was used.
  Pose pose;
  Metric metric = Metric::automatic;
  Ending ending = Ending::converged;  ///< Of the last climb.
  std::array<bool, 3> weak_scale{};   ///< Axes held because the scans hardly constrain them.
  std::optional<double> uncertainty_mm = std::nullopt;
};

/// Places the winner precisely: on an intensity score, coarse to fine, down to the coarser scan's
/// own voxels.
Answer finish(Run& run, const Finalist& winner, const FinishSchedule& schedule);

}  // namespace ninefold
