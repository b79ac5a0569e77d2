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
  /// An independent opinion, from the intensities.
  Correlation correlation;
  std::shared_ptr<const IntensityLevel> level;  ///< Where that was measured.

  [[nodiscard]] Affine moving_from_fixed() const { return pairing->space.moving_from_fixed(pose); }
  /// The RMS distance to another transform over this probe's foreground, in the other scan.
  [[nodiscard]] double distance_mm(const Affine& other_moving_from_fixed) const;
};

/// The best poses of one pairing on the orientation score, best first.
struct Shortlist {
  const Pairing* pairing = nullptr;
  std::vector<Candidate> candidates;

  [[nodiscard]] double best_score() const { return candidates.empty() ? 0 : candidates[0].score; }
};

struct Ranking {
  std::vector<Finalist> finalists;  ///< The leader, and then its distinct rivals, best first.
  double mirror_score = 0;          ///< Of the best reflection, if reflections are only checked.
  bool is_picked = false;           ///< The caller chose the leader.
};

Ranking rank(Run& run, std::span<const Shortlist> shortlists, const Bounds& bounds,
             const RefineSchedule& schedule);

/// Puts rival `pick` first, counting from 1. Throws InputError if there is none.
Ranking with_leader(Ranking ranking, int pick);

}  // namespace ninefold
