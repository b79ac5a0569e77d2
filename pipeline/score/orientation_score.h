#pragma once

#include "pipeline/scan/working_volume.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// The probe's features at jittered points about `step_mm` apart, measured from `origin_mm`. Points
/// with next to no energy are left out.
Buffer<const FeaturePoint> feature_points(Backend& backend, const PreparedScan& scan,
                                          const WorkingFeatures& features, double step_mm,
                                          const Vector3& origin_mm);

/// The grid's score, the significance of the agreement in edge orientation, at any pose.
Objective orientation_score(Backend& backend, Buffer<const FeaturePoint> points,
                            WorkingFeatures other);

}  // namespace ninefold
