#pragma once

// What the finish climbs on.

#include "pipeline/run.h"
#include "pipeline/score/intensity_score.h"

namespace ninefold {

/// Local correlation is the most precise score, and ignores bias fields. Where contrasts differ it
/// can take one edge for its neighbour, a PET's cortex for the scalp, which mutual information does
/// not. Where the scans share little detail, both slide to make unlike profiles of one edge agree,
/// which the edges' orientations do not.
struct Blend {
  Scores scores;
  /// If there are several scores, these two's shares of the local correlation.
  double histogram_weight = 0;
  double orientation_weight = 0;
  OrientationLevel orientation;

  [[nodiscard]] bool is_correlation_alone() const {
    return scores.correlation && histogram_weight == 0 && orientation_weight == 0;
  }
  /// For a climb that begins at `pose`. It must not outlive the level.
  [[nodiscard]] Objective on(Run& run, const Pairing& pairing, const IntensityLevel& level,
                             const Pose& pose) const;
};

/// `prefetch_features` for a blend with this orientation score.
bool prefetch_edges(Run& run, const Pairing& pairing, const OrientationLevel& level);

}  // namespace ninefold
