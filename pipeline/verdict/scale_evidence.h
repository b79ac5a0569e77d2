#pragma once

#include "pipeline/score/intensity_score.h"

namespace ninefold {

/// The standard error of each log scale at a maximum of the local correlation, with every other
/// parameter free to make up for it. Zero for an axis that is not fitted.
Vector3 scale_errors(const PoseSpace& space, const IntensityLevel& level, const Pose& pose);

}  // namespace ninefold
