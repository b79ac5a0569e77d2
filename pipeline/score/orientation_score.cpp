#include "pipeline/score/orientation_score.h"

#include <algorithm>
#include <cmath>

#include "transforms/narrow.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

using ChannelMatrix = Eigen::Matrix<double, kChannels, kChannels>;
using AffineSlope = Eigen::Matrix<double, 3, 4>;

ChannelMatrix as_matrix(const FeatureTurn& map) {
  ChannelMatrix matrix;
  for (int column = 0; column < kChannels; ++column) {
    matrix.col(column) = Eigen::Vector<float, kChannels>(map[column].v.data()).cast<double>();
  }
  return matrix;
}

/// How a feature changes for a small turn about each axis.
std::array<ChannelMatrix, 3> turn_rates() {
  std::array<ChannelMatrix, 3> rates;
  for (int axis = 0; axis < 3; ++axis) {
    rates[axis] = 2 * as_matrix(feature_map(narrow_linear(cross_matrix(Vector3::Unit(axis))), {}));
  }
  return rates;
}

PlacedScore combine(const OrientationJob::Sums& sums, const Matrix3& turn,
                    const FeatureTurn& feature_turn, const Matrix3& index_from_world) {
  static const std::array<ChannelMatrix, 3> kRates = turn_rates();
  using Floats = Eigen::Matrix<float, 3, 4>;
  const double agreement = sums.agreement;
  const double energy = double{kEnergyFloor} + sums.energy;
  const AffineSlope agreement_slope = Floats(sums.agreement_slope.data()).cast<double>();
  const AffineSlope energy_slope = Floats(sums.energy_slope.data()).cast<double>();
  ChannelMatrix products;  // The other's channel by the probe's.
  for (int c = 0; c < kChannels; ++c) {
    products.col(c) = Eigen::Vector<float, kChannels>(sums.products[c].data()).cast<double>();
  }
  const double norm = std::sqrt(energy);
  const ChannelMatrix turned_products = products.lazyProduct(as_matrix(feature_turn).transpose());
  Vector3 torque;
  for (int axis = 0; axis < 3; ++axis) {
    torque[axis] = kRates[axis].cwiseProduct(turned_products).sum() / norm;
  }
  return {.value = agreement / norm,
          .by_affine = index_from_world.transpose() *
                       (agreement_slope - agreement / (2 * energy) * energy_slope) / norm,
          .by_turn = cross_matrix(torque) * turn / 2};
}

/// The other scan's field of view, less the margin, as a map onto a cube from -1 to 1.
std::optional<Affine> inside_of(const Pairing& pairing, const OrientationLevel& level,
                                double step_mm) {
  if (!level.margin) {
    return std::nullopt;
  }
  const Grid& grid = pairing.other->grid();
  constexpr double kLeastShare = 0.7;  // Of a thin slab.
  const Vector3 half = widen(narrow(grid.size)) / 2;
  const Vector3 margin =
      *level.margin * step_mm * pairing.other_per_probe * grid.spacing_mm().cwiseInverse();
  return Eigen::Scaling(Vector3((half - margin).cwiseMax(half * kLeastShare).cwiseInverse())) *
         shift_by(0.5 - half.array()) * grid.world_from_index.inverse();
}

}  // namespace

Buffer<const FeaturePoint> feature_points(Backend& backend, const Pairing& pairing,
                                          const WorkingFeatures& features, double step_mm) {
  return feature_points(backend, *pairing.probe, pairing.probe_bounds, features, step_mm,
                        pairing.space.probe_centre_mm);
}

Buffer<const FeaturePoint> feature_points(Backend& backend, const PreparedScan& scan,
                                          const IndexBox& bounds, const WorkingFeatures& features,
                                          double step_mm, const Vector3& origin_mm) {
  const Scatter places = scatter_over(scan, around(scan, bounds, step_mm), step_mm, origin_mm);
  const Buffer<FeaturePoint> points = backend.allocate<FeaturePoint>(places.count());
  const std::int64_t count = backend.scatter(ScatterFeaturesJob{
      features.view(), narrow(features.grid.world_from_index.inverse() * shift_by(origin_mm)),
      places, points.data()});
  return {points.memory, count};
}

WorkingFeatures probe_features(Run& run, const Pairing& pairing, double step_mm, Detail detail) {
  return run.features()(*pairing.probe, around(*pairing.probe, pairing.probe_bounds, 1.5 * step_mm),
                        step_mm, detail);
}

bool is_other_whole(const Pairing& pairing, double step_mm) {
  constexpr double kMostSteps = 5e5;  // About 4 million voxels.
  const double step = step_mm * pairing.other_per_probe;
  return around(*pairing.other, pairing.other_bounds, 1.5 * step).volume() *
             std::pow(pairing.other->voxel_mm() / step, 3) <
         kMostSteps;
}

WorkingFeatures other_features(Run& run, const Pairing& pairing, double step_mm, const Pose& near,
                               Detail detail) {
  const double step = step_mm * pairing.other_per_probe;
  if (is_other_whole(pairing, step_mm)) {
    return run.features()(*pairing.other, around(*pairing.other, pairing.other_bounds, 1.5 * step),
                          step, detail);
  }
  return orientation_features(run.backend(), *pairing.other,
                              around(*pairing.other, pairing.covered_at(near), 3 * step), step,
                              detail);
}

bool prefetch_features(Run& run, const Pairing& pairing, double step_mm, Detail detail) {
  if (!is_other_whole(pairing, step_mm)) {
    return false;
  }
  probe_features(run, pairing, step_mm, detail);
  other_features(run, pairing, step_mm, {}, detail);
  return true;
}

Objective orientation_score(Backend& backend, Buffer<const FeaturePoint> points,
                            WorkingFeatures other, const std::optional<Affine>& inside) {
  const Affine index_from_world = other.grid.world_from_index.inverse();
  return [&backend, index_from_world, inside, points = std::move(points),
          other = std::move(other)](std::span<const Trial> trials) {
    std::vector<OrientationJob::Pose> poses;
    poses.reserve(trials.size());
    for (const Trial& trial : trials) {
      poses.push_back({feature_turn(narrow_linear(trial.placement.turn)),
                       narrow(index_from_world * trial.placement.other_from_point)});
      if (inside) {
        poses.back().cube_from_point = narrow(*inside * trial.anchor);
      }
    }
    const std::vector<OrientationJob::Sums> sums =
        backend.sum(OrientationJob{other.view(), points.data(), points.size}, poses);
    std::vector<PlacedScore> scores(trials.size());
    for (std::size_t i = 0; i < trials.size(); ++i) {
      scores[i] =
          combine(sums[i], trials[i].placement.turn, poses[i].turn, index_from_world.linear());
    }
    return scores;
  };
}

Objective orientation_score(Run& run, const Pairing& pairing, const OrientationLevel& level,
                            double step_mm, const Pose& near, Detail detail) {
  Buffer<const FeaturePoint> points;
  WorkingFeatures other;
  run.backend().overlap(
      [&] {
        points =
            feature_points(run.backend(), pairing, probe_features(run, pairing, step_mm, detail),
                           level.point_spacing * step_mm);
      },
      [&] { other = other_features(run, pairing, step_mm, near, detail); });
  return orientation_score(run.backend(), std::move(points), std::move(other),
                           inside_of(pairing, level, step_mm));
}

}  // namespace ninefold
