#pragma once

#include "pipeline/score/intensity_score.h"

namespace ninefold {

using Matrix9 = Eigen::Matrix<double, 9, 9>;

/// How the first nine entries of a `Step` vary, at a maximum of the local correlation. Zero along
/// what is not fitted. Given another objective, it is at that one's maximum, which is taken to be
/// as noisy for its size.
Matrix9 pose_covariance(const PoseSpace& space, const IntensityLevel& level, const Pose& pose,
                        const Objective& objective = {});

/// The RMS movement of the fixed scan's foreground under steps with this covariance.
double movement_mm(const Pairing& pairing, const Pose& pose, const Matrix9& covariance);
/// The same from one pose to another.
double movement_mm(const Pairing& pairing, const Pose& from, const Pose& to);

}  // namespace ninefold
