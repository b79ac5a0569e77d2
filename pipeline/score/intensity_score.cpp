#include "pipeline/score/intensity_score.h"

#include <algorithm>
#include <cmath>

#include "pipeline/score/histogram_score.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

/// Half of a 4 x 4 x 4 lattice, as on a chessboard, in steps along the probe's axes.
PatchVectors patch_offsets(const Matrix3& point_from_step) {
  PatchVectors offsets{};
  int count = 0;
  for (int i = 0; i < 2 * kPatchPoints; ++i) {
    if (const Int3 cell = cell_at(i, {4, 4, 4}); (cell.x + cell.y + cell.z) % 2 == 0) {
      offsets.set(count++, narrow_point(point_from_step * (widen(cell) - Vector3::Constant(1.5))));
    }
  }
  return offsets;
}

/// Barely smoothed: at half a step, real pairs landed a tenth further from the truth.
WorkingImage at_step(Backend& backend, const PreparedScan& scan, const IndexBox& region,
                     double step_mm) {
  const Vector3 pitch = scan.grid().spacing_mm().cwiseMax(0.6 * step_mm);
  return smooth_image(backend, scan, region, pitch, 0.2 * step_mm);
}

std::vector<PlacedScore> totals(const std::vector<std::vector<IntensityLevel::Part>>& parts) {
  std::vector<PlacedScore> scores(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const IntensityLevel::Part& part : parts[i]) {
      scores[i].value += part.score.value;
      scores[i].by_affine += part.score.by_affine;
    }
  }
  return scores;
}

}  // namespace

IntensityLevel::IntensityLevel(Backend& backend, const Pairing& pairing,
                               const IndexBox& other_region, double step_mm, int patch_count,
                               const std::optional<IndexBox>& probe_region)
    : backend_(&backend), step_mm_(step_mm * pairing.other_per_probe) {
  const PreparedScan& probe = *pairing.probe;
  IndexBox region = around_foreground(probe, 3 * step_mm);
  if (probe_region && probe_region->intersects(region)) {
    region.clamp(*probe_region);
  }
  // In a thin slab the patches are flattened to fit.
  const Vector3 step =
      (step_mm * probe.grid().spacing_mm().cwiseInverse()).cwiseMin(region.sizes() / 4);
  const IndexBox centres_region(region.min() + 1.5 * step, region.max() - 1.5 * step);
  const double spacing_mm =
      std::max(step_for_count(probe, centres_region, patch_count), 1.5 * step_mm);
  const Buffer<const Float3> centres = backend.upload(
      scatter_points(probe, centres_region, spacing_mm, pairing.space.probe_centre_mm));
  const double volume_mm3 =
      centres_region.sizes().cwiseMax(1).prod() * std::pow(probe.voxel_mm(), 3);
  share_per_patch_ =
      std::min(std::pow(spacing_mm, 3), volume_mm3) / std::pow(pairing.radius_mm(), 3);
  set_.offsets = patch_offsets(probe.grid().world_from_index.linear() * step.asDiagonal());
  patches_ = backend.allocate<Patch>(centres.size);
  {
    const WorkingImage image = at_step(backend, probe, region, step_mm);
    backend.map(SamplePatchesJob{
        image.volume.view(),
        narrow(image.grid.world_from_index.inverse() * shift_by(pairing.space.probe_centre_mm)),
        centres.data(), centres.size, set_.offsets, patches_.data()});
  }
  other_ = at_step(backend, *pairing.other, other_region, step_mm * pairing.other_per_probe);
  index_from_other_ = other_.grid.world_from_index.inverse();
  set_.other = other_.volume.view();
  set_.mask = pairing.other->mask_on(other_.grid);
  set_.patches = patches_.data();
  set_.count = patches_.size;
  reach_mm_ = 2.5 * step_mm * pairing.other_per_probe;
}

std::vector<PatchPose> IntensityLevel::patch_poses(std::span<const Trial> trials) const {
  const Vector3 last = widen(other_.volume.size) - Vector3::Ones();
  const Float3 margin =
      narrow_point((reach_mm_ * other_.grid.spacing_mm().cwiseInverse()).cwiseMin(0.35 * last));
  std::vector<PatchPose> poses;
  for (const Trial& trial : trials) {
    poses.push_back({narrow(index_from_other_ * trial.placement.other_from_point),
                     narrow(index_from_other_ * trial.anchor), margin});
  }
  return poses;
}

std::vector<std::vector<IntensityLevel::Part>> IntensityLevel::in_parts(
    std::span<const PatchSums> sums, std::size_t trials) const {
  std::vector<std::vector<Part>> parts(trials);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    Part& part = parts[i / (sums.size() / trials)].emplace_back();
    part.score.value = sums[i].score;
    part.score.by_affine.leftCols<3>() = widen(sums[i].slope.linear);
    part.score.by_affine.col(3) = widen(sums[i].slope.shift);
    part.score.by_affine = index_from_other_.linear().transpose() * part.score.by_affine;
    part.patches = sums[i].weight;
  }
  return parts;
}

std::vector<std::vector<IntensityLevel::Part>> IntensityLevel::correlation_parts(
    std::span<const Trial> trials) const {
  return correlation_parts(patch_poses(trials));
}

std::vector<std::vector<IntensityLevel::Part>> IntensityLevel::correlation_parts(
    std::span<const PatchPose> poses) const {
  constexpr float kNoise =
      0.003F;  // Of the window. A higher floor favours strong edges, and biases.
  const CorrelationJob job{.set = set_, .noise_variance = kNoise * kNoise, .trust = 0.85F};
  return in_parts(backend_->sum(job, poses), poses.size());
}

std::vector<PlacedScore> IntensityLevel::histogram_scores(std::span<const PatchPose> poses,
                                                          Metric metric) const {
  const std::vector<std::uint64_t> counts = backend_->histograms(set_, poses);
  std::vector<HistogramSlopeJob::Pose> tables;
  std::vector<double> values;
  for (std::size_t i = 0; i < poses.size(); ++i) {
    const Counts histogram(&counts[i * kHistogramCells], kHistogramCells);
    const HistogramScore score = metric == Metric::cr ? correlation_ratio(histogram)
                                                      : normalised_mutual_information(histogram);
    tables.push_back({poses[i], score.by_count});
    values.push_back(score.value);
  }
  std::vector<PlacedScore> scores =
      totals(in_parts(backend_->sum(HistogramSlopeJob{set_}, tables), poses.size()));
  for (std::size_t i = 0; i < scores.size(); ++i) {
    scores[i].value = values[i];
  }
  return scores;
}

std::vector<Correlation> IntensityLevel::correlations(std::span<const Trial> trials) const {
  std::vector<Correlation> result;
  for (const std::vector<Part>& parts : correlation_parts(trials)) {
    double sum = 0;
    double patches = 0;
    for (const Part& part : parts) {
      sum += part.score.value;
      patches += part.patches;
    }
    result.push_back({sum * share_per_patch_, sum / (patches + 1), patches});
  }
  return result;
}

Objective IntensityLevel::objective(Metric metric) const {
  return [this, metric](std::span<const Trial> trials) {
    std::vector<PatchPose> poses = patch_poses(trials);
    if (metric == Metric::ncc) {
      return totals(correlation_parts(poses));
    }
    const Buffer<PatchSamples> kept = backend_->keep_samples(set_, poses);
    return histogram_scores(poses, metric);
  };
}

Objective IntensityLevel::blend(double nmi_weight) const {
  return [this, nmi_weight](std::span<const Trial> trials) {
    std::vector<PatchPose> poses = patch_poses(trials);
    const Buffer<PatchSamples> kept = backend_->keep_samples(set_, poses);
    std::vector<PlacedScore> scores = totals(correlation_parts(poses));
    const std::vector<PlacedScore> more = histogram_scores(poses, Metric::nmi);
    for (std::size_t i = 0; i < scores.size(); ++i) {
      scores[i].value += nmi_weight * more[i].value;
      scores[i].by_affine += nmi_weight * more[i].by_affine;
    }
    return scores;
  };
}

}  // namespace ninefold
