#pragma once

// What the cells' own shifts say of a pose that was fitted without them.

#include "pipeline/score/cell_shifts.h"
#include "pipeline/verdict/judge.h"

namespace ninefold {

struct Misfit {
  std::vector<LocalShift> shifts;
  Cells cells;
  Pose suggested;  ///< The allowed pose that the shifts point to.
};

/// Lengths are in the fixed scan's millimetres.
Misfit measure_misfit(Run& run, const Pairing& pairing, const Pose& pose,
                      const EvidenceSchedule& schedule);

}  // namespace ninefold
