#pragma once

#include "pipeline/run.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// A scan's features at jittered points about `step_mm` apart, measured from `origin_mm`. Points
/// that do not count have no energy.
Buffer<const FeaturePoint> feature_points(Backend& backend, const PreparedScan& scan,
                                          const IndexBox& bounds, const WorkingFeatures& features,
                                          double step_mm, const Vector3& origin_mm);
/// The probe's, as poses take them.
Buffer<const FeaturePoint> feature_points(Backend& backend, const Pairing& pairing,
                                          const WorkingFeatures& features, double step_mm);

/// The grid's score, the significance of the agreement in edge orientation, at any pose.
///
/// It grows with the overlap, so a climb would slide one scan into the other. With `inside`, only
/// the points count that a trial's anchor puts there, and sliding gains nothing.
Objective orientation_score(Backend& backend, Buffer<const FeaturePoint> points,
                            WorkingFeatures other, const std::optional<Affine>& inside = {});

/// Features for a step in the probe's millimetres.
WorkingFeatures probe_features(Run& run, const Pairing& pairing, double step_mm,
                               Detail detail = Detail::plain);
/// Those of a scan that is many times the probe's size are made only around `near`.
WorkingFeatures other_features(Run& run, const Pairing& pairing, double step_mm, const Pose& near,
                               Detail detail = Detail::plain);
/// Has the run keep both, and says whether it could. For a thread that gets ahead of a later stage.
bool prefetch_features(Run& run, const Pairing& pairing, double step_mm,
                       Detail detail = Detail::plain);
/// That score on both scans' features at this step, for poses near `near`.
Objective orientation_score(Run& run, const Pairing& pairing, const OrientationLevel& level,
                            double step_mm, const Pose& near, Detail detail = Detail::plain);
bool is_other_whole(const Pairing& pairing, double step_mm);

}  // namespace ninefold
