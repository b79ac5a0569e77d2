#pragma once

#include "pipeline/scan/working_volume.h"
#include "pipeline/score/metric.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// The local correlation score at one pose.
struct Correlation {
  double mean = 0;     ///< Of the patches that have contrast in both scans.
  double patches = 0;  ///< How many do.
};

/// Patches of the probe, and the part of the other scan that they fall in, at one resolution.
class IntensityLevel {
 public:
  /// `step_mm` is the distance between a patch's points, in the probe's millimetres.
  /// It serves poses near `candidates`. Patches lie within `probe_region`, if it is given.
  IntensityLevel(Backend& backend, const Pairing& pairing, std::span<const Candidate> candidates,
                 double step_mm, int patch_count,
                 const std::optional<IndexBox>& probe_region = std::nullopt);

  /// The local correlation, or else a function of the joint histogram. It must not outlive the
  /// level.
  [[nodiscard]] Objective objective(HistogramScorer scorer = nullptr) const;
  /// Both of those, in that order, for the price of the second. Without a scorer that one is zero.
  [[nodiscard]] std::vector<std::array<PlacedScore, 2>> scores(std::span<const Trial> trials,
                                                               HistogramScorer scorer) const;

  [[nodiscard]] std::vector<Correlation> correlations(std::span<const Trial> trials) const;
  [[nodiscard]] const Backend& backend() const { return *backend_; }
  /// The distance between a patch's points, in the other scan's millimetres.
  [[nodiscard]] double step_mm() const { return step_mm_; }

  /// The correlation score in parts, each from one neighbourhood of the probe.
  [[nodiscard]] std::vector<PlacedScore> correlation_parts(const Trial& trial) const;
  /// Minus its second derivatives by the entries of `PlacedScore::by_affine`, by columns, as shifts
  /// of this length each way show them.
  [[nodiscard]] Eigen::Matrix<double, 12, 12> correlation_curvature(const Trial& trial,
                                                                    double nudge_mm) const;

 private:
  [[nodiscard]] std::vector<PatchPose> patch_poses(std::span<const Trial> trials) const;
  [[nodiscard]] PlacedScore placed(const PatchSums& sums) const;
  [[nodiscard]] CorrelationJob correlation_job() const;

  Backend* backend_;
  double step_mm_;
  Buffer<Patch> patches_;
  /// A part is a brick of the scatter: patches further apart pull independently.
  std::int64_t patches_per_part_ = 0;
  WorkingImage other_;
  Affine index_from_other_;
  PatchSet set_;
  double reach_mm_ = 0;  ///< How far inside the other scan a patch's centre must lie.
};

}  // namespace ninefold
