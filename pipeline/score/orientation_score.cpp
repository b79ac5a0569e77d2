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

PlacedScore combine(std::span<const OrientationJob::Sums> chunks, const Matrix3& turn,
                    const FeatureTurn& feature_turn, const Matrix3& index_from_world) {
  static const std::array<ChannelMatrix, 3> kRates = turn_rates();
  double agreement = 0;
  double energy = kEnergyFloor;
  AffineSlope agreement_slope = AffineSlope::Zero();
  AffineSlope energy_slope = AffineSlope::Zero();
  ChannelMatrix products = ChannelMatrix::Zero();  // The other's channel by the probe's.
  for (const OrientationJob::Sums& chunk : chunks) {
    agreement += chunk.agreement;
    energy += chunk.energy;
    agreement_slope += Eigen::Matrix<float, 3, 4>(chunk.agreement_slope.data()).cast<double>();
    energy_slope += Eigen::Matrix<float, 3, 4>(chunk.energy_slope.data()).cast<double>();
    for (int c = 0; c < kChannels; ++c) {
      products.col(c) += Eigen::Vector<float, kChannels>(chunk.products[c].data()).cast<double>();
    }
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

}  // namespace

Buffer<const FeaturePoint> feature_points(Backend& backend, const Pairing& pairing,
                                          const WorkingFeatures& features, double step_mm) {
  return feature_points(backend, *pairing.probe, pairing.probe_bounds, features, step_mm,
                        pairing.space.probe_centre_mm);
}

Buffer<const FeaturePoint> feature_points(Backend& backend, const PreparedScan& scan,
                                          const IndexBox& bounds, const WorkingFeatures& features,
                                          double step_mm, const Vector3& origin_mm) {
  constexpr float kLeastEnergy = 0.01F;
  const std::vector<Float3> points =
      scatter_points(scan, around(scan, bounds, step_mm), step_mm, origin_mm);
  const std::vector<Feature> values =
      backend.download(features_at(backend, features, shift_by(origin_mm), points));
  std::vector<FeaturePoint> kept;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (values[i].v[kEnergy] > kLeastEnergy) {
      FeaturePoint& point = kept.emplace_back();
      point.at = points[i];
      std::copy_n(values[i].v.begin(), point.q.size(), point.q.begin());
    }
  }
  return backend.upload(std::move(kept));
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
  return run.features()(*pairing.other,
                        is_other_whole(pairing, step_mm)
                            ? around(*pairing.other, pairing.other_bounds, 1.5 * step)
                            : pairing.reached_by(std::vector{Candidate{near, 0}}, 3 * step),
                        step, detail);
}

Objective orientation_score(Backend& backend, Buffer<const FeaturePoint> points,
                            WorkingFeatures other) {
  const Affine index_from_world = other.grid.world_from_index.inverse();
  return [&backend, index_from_world, points = std::move(points),
          other = std::move(other)](std::span<const Trial> trials) {
    std::vector<OrientationJob::Pose> poses;
    poses.reserve(trials.size());
    for (const Trial& trial : trials) {
      poses.push_back({feature_turn(narrow_linear(trial.placement.turn)),
                       narrow(index_from_world * trial.placement.other_from_point)});
    }
    const std::vector<OrientationJob::Sums> sums =
        backend.sum(OrientationJob{other.view(), points.data(), points.size}, poses);
    const std::size_t chunks = divide_up(points.size, OrientationJob::kChunk);
    std::vector<PlacedScore> scores;
    scores.reserve(trials.size());
    for (std::size_t i = 0; i < trials.size(); ++i) {
      scores.push_back(combine(std::span(sums).subspan(i * chunks, chunks),
                               trials[i].placement.turn, poses[i].turn, index_from_world.linear()));
    }
    return scores;
  };
}

}  // namespace ninefold
