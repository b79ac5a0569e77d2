#pragma once

// The two scans at one resolution, and how they agree under a field.

#include "pipeline/run.h"
#include "pipeline/warp/lattice.h"

namespace ninefold {

/// What a warp is fitted to.
struct WarpTask {
  const PreparedScan* fixed = nullptr;
  const PreparedScan* moving = nullptr;
  Affine moving_from_fixed = Affine::Identity();
  Lattice box;           ///< The fixed scan's voxels around the anatomy that both hold.
  double radius_mm = 0;  ///< Of the smaller scan. Lengths are in the fixed scan's millimetres.
  Vector3 along = Vector3::Zero();  ///< As `StepJob` takes it.
  bool is_one_individual = false;   ///< Who may bend, but has the same folds and vessels.

  /// Millimetres of the moving scan for one of the fixed.
  [[nodiscard]] double moving_per_fixed() const {
    return std::cbrt(std::abs(moving_from_fixed.linear().determinant()));
  }
};

struct WarpLevel {
  WarpLevel(Backend& backend, const WarpTask& whole, double pitch);

  const WarpTask* task;
  double pitch_mm;
  Stack fixed;
  Stack moving;  ///< Along its own axes.
};

/// How closely the scans correlate in each neighbourhood. It is small, and lies on the host.
struct Agreement {
  Lattice lattice;
  Eigen::ArrayXf detail;       ///< How much there is to compare, from 0 to 1.
  Eigen::ArrayXf information;  ///< As `AgreementJob` has it, times that.
  double mean = 0;
  double mean_information = 0;
  double strength = 1;  ///< As `PullJob` takes it, where the scans correlate.
};

/// Looks at one level through one field after another.
class Viewer {
 public:
  /// A deviation in radii, which holds some thousand windows.
  static constexpr double kNeighbourhood = 0.15;

  /// `window` is the windows' deviation, in the level's pitches.
  Viewer(Backend& backend, const WarpLevel& level, double window);

  /// The layers of `LookJob`. They, and the windows, hold until the next look.
  Layers sample(const Stack& field);
  Windows look(const Stack& field);
  [[nodiscard]] Agreement agreement(const Windows& windows, double radii = kNeighbourhood) const;
  [[nodiscard]] Agreement agreement(const Stack& field, double radii = kNeighbourhood) {
    return agreement(look(field), radii);
  }

 private:
  Backend* backend_;
  const WarpLevel* level_;
  Vector3 window_mm_;
  Regridder averager_;
  std::optional<std::pair<Lattice, Regridder>> spreader_;  ///< From the last field's nodes.
  Stack seen_;
  Stack moved_means_;
  Stack count_means_;
  Stack fixed_means_;
};

}  // namespace ninefold
