#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/backend.h"
#include "transforms/pose.h"

namespace ninefold {

/// Poses closer than this share of the probe's radius (RMS) count as one.
inline constexpr double kSamePose = 0.15;

/// Under this share of the probe, an overlap is too little to go on.
inline constexpr double kLeastOverlap = 0.15;

struct Candidate {
  Pose pose;
  double score = 0;
};

/// A pose to score, and the pose that its climb began at.
struct Trial {
  Placement placement;
  Affine anchor = Affine::Identity();

  bool operator==(const Trial& that) const {
    return placement.other_from_point.matrix() == that.placement.other_from_point.matrix() &&
           anchor.matrix() == that.anchor.matrix();
  }
};

/// Scores many poses at once. Higher is better.
using Objective = std::function<std::vector<PlacedScore>(std::span<const Trial>)>;

/// The best `count`, best first, leaving out any within `distance_mm` of a better one. They are
/// compared by their scores times `favour`, if that is given.
std::vector<Candidate> best_distinct(const PoseSpace& space,
                                     const std::vector<Candidate>& candidates, double distance_mm,
                                     int count,
                                     const std::function<double(const Pose&)>& favour = {});

/// For scoring a pose where it stands.
Trial trial_at(const PoseSpace& space, const Pose& pose);

}  // namespace ninefold
