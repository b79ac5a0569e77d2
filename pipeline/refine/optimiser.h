#pragma once

#include "pipeline/run.h"
#include "pipeline/score/objective.h"

namespace ninefold {

/// Multiplies a score by exp(-common m^2 - uneven |d|^2), where m is the mean of the log scales
/// about `centre`, and d is how they differ from that mean.
struct ScalePrior {
  double centre = 0;
  double common = 0;
  double uneven = 0;
};

/// Lengths are RMS movements of the probe, in the other scan's millimetres.
struct Climb {
  int rounds = 0;
  double longest_step_mm = 0;
  double tolerance_mm = 0;  ///< A pose is finished once its next step would be shorter.
  ScalePrior prior = {};
  double hopeful_score = 0;  ///< Under this share of the best after a few rounds, a pose stops.
  double first_step = 0.5;   ///< As a share of the longest.
};

/// Takes each candidate to the nearest maximum by BFGS within a trust radius. They climb in groups,
/// with one call of the objective for a group's round. Several threads may call it at once.
void climb(const Run& run, const PoseSpace& space, const Objective& objective, const Climb& limits,
           std::vector<Candidate>& candidates);

}  // namespace ninefold
