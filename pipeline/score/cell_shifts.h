#pragma once

#include "pipeline/run.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// A cube of the overlap, and where it alone fits best. Both are in the other scan's world.
struct CellShift {
  Vector3 centre_mm = Vector3::Zero();
  Vector3 shift_mm = Vector3::Zero();
  double match = 0;    ///< The cosine between the two scans' features after the shift.
  double typical = 0;  ///< Its mean over all shifts.
  double still = 0;    ///< The same before it.
  /// How fast the match falls about its peak, per square millimetre.
  Matrix3 curvature = Matrix3::Zero();
};

/// Cuts the overlap into cubes of `edge` steps, and tries each at every shift of up to three steps.
std::vector<CellShift> cell_shifts(Run& run, const Pairing& pairing, const Pose& pose,
                                   double step_mm, int edge);

}  // namespace ninefold
