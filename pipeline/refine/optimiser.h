#pragma once

#include <functional>
#include <span>
#include <vector>

#include "transforms/pose.h"

namespace ninefold {

struct Candidate {
  Pose pose;
  double score = 0;
};

/// A pose to score, and the pose that its climb began at.
struct Trial {
  Placement placement;
  Affine anchor = Affine::Identity();
};

/// Scores many poses at once. Higher is better.
using Objective = std::function<std::vector<PlacedScore>(std::span<const Trial>)>;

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
};

/// Takes each candidate to the nearest maximum by BFGS within a trust radius. All climb together:
/// each round is one call of the objective, on those that have not finished.
void climb(const PoseSpace& space, const Objective& objective, const Climb& limits,
           std::vector<Candidate>& candidates);

/// The best `count`, best first, leaving out any within `distance_mm` of a better one.
std::vector<Candidate> best_distinct(const PoseSpace& space, std::vector<Candidate> candidates,
                                     double distance_mm, int count);

/// For scoring a pose where it stands.
Trial trial_at(const PoseSpace& space, const Pose& pose);

}  // namespace ninefold
