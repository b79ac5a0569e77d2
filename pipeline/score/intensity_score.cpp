#include "pipeline/score/intensity_score.h"

#include <algorithm>
#include <cmath>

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
                     double step_mm, const std::array<bool, 3>& out_of_step = {}) {
  const Vector3 pitch = scan.grid().spacing_mm().cwiseMax(0.6 * step_mm);
  return smooth_image(backend, scan, region, pitch, 0.2 * step_mm, out_of_step);
}

/// The other scan's axes along which, at this pose, its voxels keep step with the probe's.
/// Interpolation then blurs both alike only at whole voxels' shifts, and pulls the pose to those.
std::array<bool, 3> axes_in_step(const Pairing& pairing, const Pose& pose, double step_mm) {
  constexpr double kOnVoxels =
      0.03;  // Any nearer, and the pull is less than resampling's own error.
  const Affine map = pairing.other_from_probe(pose);
  const auto from_whole = [](const auto& values) {
    return (values.array() - values.array().round()).abs().matrix().eval();
  };
  const Vector3 sizes = pairing.probe_bounds.sizes().cwiseMax(1);
  const Vector3 drift = from_whole(map.linear()) * sizes;
  // Without the stretch, which one side's climb overstates by more than this.
  const Vector3 turn = from_whole(map.linear().colwise().normalized().eval()) * sizes;
  const Vector3 offset =
      from_whole(Vector3(map * Vector3(pairing.probe_bounds.center().array().round())));
  std::array<bool, 3> axes{};
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis] = drift[axis] < 2 && std::max(offset[axis], turn[axis] / 4) > kOnVoxels &&
                 pairing.other->grid().size[axis] > 10 &&
                 pairing.other->grid().spacing_mm()[axis] > 0.6 * step_mm;
  }
  return axes;
}

}  // namespace

IntensityLevel::IntensityLevel(Backend& backend, const Pairing& pairing,
                               std::span<const Candidate> candidates, double step_mm,
                               int patch_count, const std::optional<IndexBox>& probe_region)
    : backend_(&backend), step_mm_(step_mm * pairing.other_per_probe) {
  const PreparedScan& probe = *pairing.probe;
  IndexBox region = around(probe, pairing.probe_bounds, 3 * step_mm);
  if (probe_region && probe_region->intersects(region)) {
    region.clamp(*probe_region);
  }
  // In a thin slab the patches are flattened to fit.
  const Vector3 step =
      (step_mm * probe.grid().spacing_mm().cwiseInverse()).cwiseMin(region.sizes() / 4);
  const IndexBox centres_region(region.min() + 1.5 * step, region.max() - 1.5 * step);
  const double spacing_mm =
      std::max(step_for_count(probe, centres_region, patch_count), 1.5 * step_mm);
  const Scatter centres =
      scatter_over(probe, centres_region, spacing_mm, pairing.space.probe_centre_mm);
  patches_per_part_ = cell_count(centres.brick);
  set_.offsets = patch_offsets(probe.grid().world_from_index.linear() * step.asDiagonal());
  patches_ = backend.allocate<Patch>(centres.count());
  const auto sample_probe = [&] {
    const WorkingImage image = at_step(backend, probe, region, step_mm);
    backend.map(SamplePatchesJob{
        image.volume.view(),
        narrow(image.grid.world_from_index.inverse() * shift_by(pairing.space.probe_centre_mm)),
        centres, set_.offsets, patches_.data()});
  };
  backend.overlap(sample_probe, [&] {
    other_ = at_step(backend, *pairing.other, pairing.reached_by(candidates, 8 * step_mm_),
                     step_mm_, axes_in_step(pairing, candidates.front().pose, step_mm_));
  });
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

PlacedScore IntensityLevel::placed(const PatchSums& sums) const {
  Eigen::Matrix<double, 3, 4> by_index;
  by_index << widen(sums.slope.linear), widen(sums.slope.shift);
  return {.value = sums.score, .by_affine = index_from_other_.linear().transpose() * by_index};
}

CorrelationJob IntensityLevel::correlation_job() const {
  // Of the window. A higher floor favours strong edges, and biases.
  constexpr float kNoise = 0.003F;
  return {.set = set_, .noise_variance = kNoise * kNoise, .trust = 0.85F};
}

std::vector<PlacedScore> IntensityLevel::correlation_parts(const Trial& trial) const {
  const Buffer<PatchSums> each = backend_->allocate<PatchSums>(set_.count);
  backend_->map(EachPatchJob{correlation_job(), patch_poses({&trial, 1}).front(), each.data()});
  const std::vector<PatchSums> sums = backend_->download(each);
  std::vector<PlacedScore> parts;
  for (auto patch = sums.begin(); patch != sums.end();) {
    PatchSums part;
    auto& [linear, shift] = part.slope;
    for (const auto end = patch + patches_per_part_; patch != end; ++patch) {
      const Linear3f& more = patch->slope.linear;
      part.score += patch->score;
      linear = {linear.x + more.x, linear.y + more.y, linear.z + more.z};
      shift = shift + patch->slope.shift;
    }
    parts.push_back(placed(part));
  }
  return parts;
}

Eigen::Matrix<double, 12, 12> IntensityLevel::correlation_curvature(const Trial& trial,
                                                                    double nudge_mm) const {
  constexpr int kPatches = 4500;  // With half as many, loose fits raised alarms.
  PullMomentsJob job{correlation_job()};
  PatchSet& set = job.correlation.set;
  set.stride = std::max<std::int64_t>(set.count / kPatches, 1);
  set.count /= set.stride;
  std::vector<Trial> trials(6, trial);
  for (int i = 0; i < 6; ++i) {
    trials[i].placement.other_from_point.translation()[i / 2] += i % 2 == 0 ? -nudge_mm : nudge_mm;
  }
  const std::vector<PullMomentsJob::Sums> sums = backend_->sum(job, patch_poses(trials));
  Eigen::Matrix<double, 12, 12> curvature;
  for (int i = 0, pair = 0; i < 4; ++i) {
    for (int j = 0; j <= i; ++j, ++pair) {
      Matrix3 falls;
      for (std::size_t axis = 0; axis < 3; ++axis) {
        falls.col(axis) = widen(sums[2 * axis][pair]) - widen(sums[2 * axis + 1][pair]);
      }
      falls = index_from_other_.linear().transpose() * falls * static_cast<double>(set.stride) /
              (2 * nudge_mm);
      curvature.block<3, 3>(3L * i, 3L * j) = curvature.block<3, 3>(3L * j, 3L * i) =
          (falls + falls.transpose()) / 2;
    }
  }
  return curvature;
}

std::vector<Correlation> IntensityLevel::correlations(std::span<const Trial> trials) const {
  const std::vector<PatchSums> sums = backend_->sum(correlation_job(), patch_poses(trials));
  std::vector<Correlation> result;
  result.reserve(sums.size());
  for (const PatchSums& each : sums) {
    result.push_back({.mean = each.score / (each.weight + 1.0), .patches = each.weight});
  }
  return result;
}

std::vector<std::array<PlacedScore, 2>> IntensityLevel::scores(std::span<const Trial> trials,
                                                               HistogramScorer scorer) const {
  std::vector<PatchPose> poses = patch_poses(trials);
  std::vector<std::array<PlacedScore, 2>> both(trials.size());
  if (scorer == nullptr) {
    const std::vector<PatchSums> sums = backend_->sum(correlation_job(), poses);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      both[i][0] = placed(sums[i]);
    }
    return both;
  }
  const Histograms histograms = backend_->histograms(set_, poses);
  std::vector<HistogramSlopeJob::Pose> tables;
  for (std::size_t i = 0; i < poses.size(); ++i) {
    const HistogramScore score =
        scorer(Counts(&histograms.counts[i * kHistogramCells], kHistogramCells));
    tables.push_back({poses[i], score.by_count});
    both[i][1].value = score.value;
  }
  const auto sums = backend_->sum(HistogramSlopeJob{correlation_job()}, tables);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    both[i][0] = placed(sums[i].correlation);
    both[i][1].by_affine = placed(sums[i].histogram).by_affine;
  }
  return both;
}

Objective IntensityLevel::objective(HistogramScorer scorer) const {
  return [this, scorer](std::span<const Trial> trials) {
    std::vector<PlacedScore> result;
    for (const auto& both : scores(trials, scorer)) {
      result.push_back(both.at(scorer != nullptr ? 1 : 0));
    }
    return result;
  };
}

}  // namespace ninefold
