#include <numeric>

#include "tests/support/reference.h"
#include "transforms/rotation.h"

namespace ninefold::testing {
namespace {

using reference::Field;
using reference::TensorField;

/// An explicit grid of 1.1e10 candidates, of which a run that straddles 2^33 is scored.
class DirectGrid : public OnBackend {
 protected:
  static constexpr std::int64_t kFirst = (std::int64_t{1} << 33) - 150;
  static constexpr std::int64_t kCount = 301;
  const std::array<int, 9> counts_{7, 11, 13, 3, 5, 7, 41, 47, 53};  // t, s, r; fastest first.
  const Matrix3 axes_ = rotation_from_euler({10, 20, 30});
  const Affine index_from_moving_ =
      affine_from(0.8 * rotation_from_euler({-5, 7, 3}), {9.5, 8.25, 7});

  DirectJob job(DirectScore score, bool stretch_first) {
    fitness_ = backend().allocate<float>(kCount);
    return {.axes = {{{41, 47, 53}, {-1, -0.5F, -2}, {0.05F, 0.02F, 0.06F}},
                     {{3, 5, 7}, {0.9F, 0.8F, 0.7F}, {0.1F, 0.1F, 0.1F}},
                     {{7, 11, 13}, {-3, -5, -6}, {1, 1, 1}}},
            .stretch_left = narrow_linear(axes_),
            .stretch_right = narrow_linear(axes_.transpose()),
            .stretch_first = stretch_first,
            .reflection = {},
            .index_from_moving = narrow(index_from_moving_),
            .score = score,
            .moving_features = {},
            .moving = {},
            .mask = {},
            .first = kFirst,
            .count = kCount,
            .fitness = fitness_.data()};
  }

  std::vector<float> run(const DirectJob& job) {
    backend().score_grid(job, {});
    return backend().download(fitness_);
  }

  /// The candidate's map to the moving indices, and its rotation.
  [[nodiscard]] std::pair<Affine, Matrix3> candidate(std::int64_t index, bool stretch_first) const {
    std::array<double, 9> n{};
    for (int axis = 0; axis < 9; ++axis) {
      n[axis] = static_cast<double>(index % counts_[axis]);
      index /= counts_[axis];
    }
    const Matrix3 rotation = rotation_from_euler(
        Vector3(-1 + 0.05 * n[6], -0.5 + 0.02 * n[7], -2 + 0.06 * n[8]) / kRadiansPerDegree);
    const Matrix3 stretch =
        axes_ * Vector3(0.9 + 0.1 * n[3], 0.8 + 0.1 * n[4], 0.7 + 0.1 * n[5]).asDiagonal() *
        axes_.transpose();
    return {
        index_from_moving_ * affine_from(stretch_first ? rotation * stretch : stretch * rotation,
                                         {n[0] - 3, n[1] - 5, n[2] - 6}),
        rotation};
  }

 private:
  Buffer<float> fitness_;
};
INSTANTIATE_TEST_SUITE_P(Kernels, DirectGrid, every_backend(), backend_label);

double entropy(const Eigen::ArrayXd& counts) {
  const Eigen::ArrayXd shares = counts / counts.sum();
  return -(shares * (shares + 1e-300).log()).sum();
}

/// From (fixed, moving) pairs.
double intensity_score(DirectScore score, const std::vector<std::array<double, 2>>& pairs) {
  const Eigen::Map<const Eigen::Array2Xd> values(pairs[0].data(), 2, std::ssize(pairs));
  const Eigen::Array2Xd centred = values.colwise() - values.rowwise().mean();
  if (score == DirectScore::ncc) {
    return (centred.row(0) * centred.row(1)).sum() /
           std::sqrt(centred.square().rowwise().sum().prod());
  }
  Eigen::ArrayXXd joint = Eigen::ArrayXXd::Zero(kDirectBins, kDirectBins);
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(kDirectBins);
  for (const auto& [own, seen] : pairs) {
    const int row = static_cast<int>(own * kDirectBins);
    sums[row] += seen - values.row(1).mean();
    for (int column = 0; column < kDirectBins; ++column) {
      joint(row, column) += Field::tent(seen * (kDirectBins - 1) - column);
    }
  }
  if (score == DirectScore::cr) {
    return (sums.square() / (joint.rowwise().sum() + 1e-300)).sum() / centred.row(1).square().sum();
  }
  return (entropy(joint.rowwise().sum()) + entropy(joint.colwise().sum().transpose())) /
             entropy(joint.reshaped()) -
         1;
}

TEST_P(DirectGrid, IntensityScoresMatchPast32Bits) {
  const Field moving = reference::smooth_field({21, 17, 15}, 3);
  std::vector<ValuePoint> points;
  for (const FeaturePoint& point : reference::random_feature_points(613, 8, 4)) {
    points.push_back(
        {point.at, static_cast<float>(moving.linear(index_from_moving_ * widen(point.at)))});
  }
  std::ranges::sort(points, {}, &ValuePoint::value);
  const Volume volume = volume_of(moving.voxels, moving.size);
  const Volume mask = volume_of({1, 0}, {2, 1, 1});
  const Buffer<const ValuePoint> shared = backend().upload(points);
  for (const DirectScore score : {DirectScore::ncc, DirectScore::cr, DirectScore::nmi}) {
    for (const bool masked : {false, true}) {
      DirectJob direct = job(score, masked);
      direct.sample_count = shared.size;
      direct.moving = volume.view();
      direct.mask = {masked ? mask.view() : VolumeView{}, {{{0.04F, 0, 0}, {}, {}}, {}}};
      direct.value_points = shared.data();
      direct.least_overlap = 450;
      for (int bin = 0; bin < kDirectBins; ++bin) {
        direct.bin_ends[bin] =
            static_cast<int>(std::ranges::count_if(points, [&](const auto& point) {
              return static_cast<int>(point.value * kDirectBins) <= bin;
            }));
      }
      std::vector<double> expected;
      for (std::int64_t i = kFirst; i < kFirst + kCount; ++i) {
        const Affine map = candidate(i, masked).first;
        std::vector<std::array<double, 2>> pairs;
        for (const ValuePoint& point : points) {
          if (const Vector3 at = map * widen(point.at);
              moving.covers(at) && (!masked || at.x() < 12.5)) {
            pairs.push_back({point.value, moving.linear(at)});
          }
        }
        expected.push_back(intensity_score(score, pairs) *
                           std::min(static_cast<double>(pairs.size()) / 450, 1.0));
      }
      // Texture weights have eight bits.
      EXPECT_LT(worst_error(run(direct), expected), is_gpu() ? 1e-3 : 2e-5)
          << static_cast<int>(score) << (masked ? " masked" : "");
    }
  }
}

TEST_P(DirectGrid, OrientationMatchesPast32Bits) {
  const TensorField moving({21, 17, 15}, 3);
  const std::vector<FeaturePoint> points = reference::random_feature_points(97, 8, 4);
  const Buffer<const Feature> features = backend().upload(moving.voxels);
  const Buffer<const FeaturePoint> shared = backend().upload(points);
  DirectJob direct = job(DirectScore::orientation, true);
  direct.sample_count = shared.size;
  direct.moving_features = {features.data(), moving.size};
  direct.feature_points = shared.data();
  std::vector<double> expected;
  for (std::int64_t i = kFirst; i < kFirst + kCount; ++i) {
    const auto [map, rotation] = candidate(i, true);
    reference::Significance sum;
    Eigen::Array2d energies(0.01, 0.01);
    for (const FeaturePoint& point : points) {
      const reference::Tensor seen = moving.at(map * widen(point.at));
      sum.add(reference::tensor_of(point.q), rotation, seen);
      energies += Eigen::Array2d(point.q[kEnergy], seen.energy);
    }
    expected.push_back(sum.agreement / std::sqrt(energies.prod()));
  }
  EXPECT_LT(worst_error(run(direct), expected), 2e-5);
}

}  // namespace
}  // namespace ninefold::testing
