#pragma once

#include <memory>
#include <vector>

#include "pipeline/refine/shortlists.h"
#include "pipeline/score/intensity_score.h"

namespace ninefold {

/// A pose that has been through refinement, with the evidence for it.
struct Finalist {
  Pairing pairing;
  Pose pose;
  double score = 0;  ///< The orientation score, which ranks the finalists.
  /// An independent opinion, from the intensities.
  Correlation correlation;
  std::shared_ptr<const IntensityLevel> level;  ///< Where that was measured.

  [[nodiscard]] Affine moving_from_fixed() const { return pairing.space.moving_from_fixed(pose); }
  /// The RMS distance to another transform over this probe's foreground, in the other scan.
  [[nodiscard]] double distance_mm(const Affine& other_moving_from_fixed) const;
};

struct Ranking {
  std::vector<Finalist> finalists;  ///< The leader, and then its distinct rivals, best first.
  bool is_picked = false;           ///< The caller chose the leader.
};

Ranking rank(Run& run, std::span<const Shortlist> shortlists, const Bounds& bounds,
             const RefineSchedule& schedule);

/// The orientation score grows with the overlap, so it ranks scans that share only their ends
/// below any pose that lays them over each other. If the starting pose, refined on the intensities
/// alone, is a far closer match than the leader, it leads.
Ranking with_start(Run& run, Ranking ranking, const RefineSchedule& schedule);

/// Puts rival `pick` first, counting from 1. Throws InputError if there is none.
Ranking with_leader(Ranking ranking, int pick);

}  // namespace ninefold
