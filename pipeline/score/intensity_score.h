#pragma once

#include "pipeline/scan/working_volume.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// How many patches a level has on the way down, and at the last.
inline constexpr int kCoarsePatches = 5000;
inline constexpr int kFinePatches = 14000;

/// The local correlation score at one pose.
struct Correlation {
  double total = 0;    ///< Over the overlap, with volume measured in cubes of the probe's radius.
  double mean = 0;     ///< Of the patches that have contrast in both scans.
  double patches = 0;  ///< How many do.
};

/// Patches of the probe, and the part of the other scan that they fall in, at one resolution.
class IntensityLevel {
 public:
  /// `step_mm` is the distance between a patch's points, in the probe's millimetres.
  /// Patches lie within `probe_region`, if it is given.
  IntensityLevel(Backend& backend, const Pairing& pairing, const IndexBox& other_region,
                 double step_mm, int patch_count,
                 const std::optional<IndexBox>& probe_region = std::nullopt);

  /// For ncc, cr or nmi. It must not outlive the level.
  [[nodiscard]] Objective objective(Metric metric) const;
  /// ncc plus this many times nmi.
  [[nodiscard]] Objective blend(double nmi_weight) const;

  [[nodiscard]] std::vector<Correlation> correlations(std::span<const Trial> trials) const;
  /// The distance between a patch's points, in the other scan's millimetres.
  [[nodiscard]] double step_mm() const { return step_mm_; }

  /// The correlation score in parts, each from one neighbourhood of the probe, by [trial][part].
  struct Part {
    PlacedScore score;
    double patches = 0;  ///< How many have contrast in both scans.
  };
  [[nodiscard]] std::vector<std::vector<Part>> correlation_parts(
      std::span<const Trial> trials) const;

 private:
  [[nodiscard]] std::vector<PatchPose> patch_poses(std::span<const Trial> trials) const;
  [[nodiscard]] std::vector<std::vector<Part>> in_parts(std::span<const PatchSums> sums,
                                                        std::size_t trials) const;
  [[nodiscard]] std::vector<std::vector<Part>> correlation_parts(
      std::span<const PatchPose> poses) const;
  [[nodiscard]] std::vector<PlacedScore> histogram_scores(std::span<const PatchPose> poses,
                                                          Metric metric) const;

  Backend* backend_;
  double step_mm_;
  double share_per_patch_ = 0;
  Buffer<Patch> patches_;
  WorkingImage other_;
  Affine index_from_other_;
  PatchSet set_;
  double reach_mm_ = 0;  ///< How far inside the other scan a patch's centre must lie.
};

}  // namespace ninefold
