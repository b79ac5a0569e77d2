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
};

/// A quarter of a cell's nodes tell how well it matches, and all of them where.
enum class Nodes : std::uint8_t { all, some };

/// Cuts the overlap into cubes, and tries each at every shift of up to three steps.
std::vector<CellShift> cell_shifts(Run& run, const Pairing& pairing, const Pose& pose,
                                   double step_mm, Nodes which = Nodes::all);

/// How far the cells' match rises above its mean over all shifts.
struct Relief {
  double best = 0;   ///< With each at its own shift, as after a coarse warp.
  double still = 0;  ///< Where they are.
};
Relief relief_of(std::span<const CellShift> cells);

}  // namespace ninefold
