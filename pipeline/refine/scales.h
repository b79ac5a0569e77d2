#pragma once

#include "pipeline/refine/optimiser.h"
#include "pipeline/score/covariance.h"

namespace ninefold {

/// The maximum of an objective with all of the model's scales free.
struct FreeFit {
  const IntensityLevel* level = nullptr;
  Objective objective;
  Pose pose;
};

/// Whether there are scales to fit, and their starting values are in range.
bool may_hold_scales(const Freedom& freedom);

/// Unlike scans show one outline a few millimetres apart, and a small stretch that joins the two
/// gains a little. A true one also brings the detail inside together, and gains much. Unless it
/// does, this is the best pose with every scale held.
std::optional<Pose> rigid_if_as_good(Run& run, const PoseSpace& space, const FreeFit& fit,
                                     const FinishSchedule& schedule);

struct Scales {
  std::array<bool, 3> fitted{};
  Pose pose;  ///< The best with the others held.
};

/// Holds each axis that the scans leave loose at its starting scale, if the fit is then all but as
/// good. Otherwise the data has chosen the scale, however roughly.
Scales without_weak_scales(Run& run, const PoseSpace& space, const FreeFit& fit,
                           const Matrix9& covariance, const FinishSchedule& schedule);

}  // namespace ninefold
