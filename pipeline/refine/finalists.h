#pragma once

#include <memory>
#include <vector>

#include "pipeline/run.h"
#include "pipeline/score/intensity_score.h"

namespace ninefold {

/// A pose that has been through refinement, with the evidence for it.
struct Finalist {
  const Pairing* pairing = nullptr;
  Pose pose;
  double score = 0;  ///< The orientation score, which ranks the finalists.
  /// An independent opinion, from the intensities. Not taken for those far behind the best.
  Correlation correlation;
  std::shared_ptr<const IntensityLevel> level;  ///< Where that was measured.

  [[nodiscard]] Affine moving_from_fixed() const { return pairing->space.moving_from_fixed(pose); }
  /// The RMS distance to another transform over this probe's foreground, in the other scan.
  [[nodiscard]] double distance_mm(const Affine& other_moving_from_fixed) const;
};

/// Measures the local correlation of each serious candidate, after `rounds` of climbing on it.
std::vector<Finalist> refine_on_intensity(Run& run, const Pairing& pairing,
                                          std::vector<Candidate> candidates, int rounds);

/// Best first and distinct. Among those that tie for first place, the nearest to the start leads.
std::vector<Finalist> rank(std::vector<Finalist> finalists, const Affine& start);

}  // namespace ninefold
