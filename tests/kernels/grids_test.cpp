#include <numeric>

#include "tests/support/reference.h"
#include "transforms/rotation.h"

namespace ninefold::testing {
namespace {

using reference::Field;
using reference::TensorField;

class Grids : public OnBackend {
 protected:
  /// Checks a product of the given shape, and returns its RMS error. Scores of unrelated features
  /// are about 1, and a true peak's 10 to 30.
  double product_error(int rotation_count, int sample_count, int column_count) {
    const TensorField probe({19, 17, 15}, 1);
    const TensorField other({23, 9, 7}, 5);
    const Vector3 centre(9.3, 7.6, 7.1);
    const Matrix3 right = rotation_from_euler({5, 10, 15});
    const std::vector<Float3> dilations{{1, 1, 1}, {0.9F, 1.1F, 1}, {1.2F, 0.8F, 1.1F}};
    std::vector<Matrix3> turns;
    std::vector<RotationNode> rotations;
    for (int i = 0; i < rotation_count; ++i) {
      turns.push_back(rotation_from_euler({37.0 * i, 11.0 * i, -53.0 * i}));
      rotations.push_back({feature_turn(narrow_linear(turns.back())),
                           narrow_linear(turns.back().transpose()), narrow_linear(right)});
    }
    std::vector<Float3> samples;
    for (const FeaturePoint& point : reference::random_feature_points(sample_count, 6.5F, 2)) {
      samples.push_back(point.at);
    }
    std::vector<std::int64_t> sample_offsets(sample_count);
    std::vector<std::int64_t> column_offsets(column_count);
    std::iota(sample_offsets.begin(), sample_offsets.end(), 240);
    std::iota(column_offsets.rbegin(), column_offsets.rend(), 0);

    const auto held = std::tuple(backend().upload(probe.voxels), backend().upload(rotations),
                                 backend().upload(dilations), backend().upload(samples),
                                 backend().upload(sample_offsets), backend().upload(other.voxels),
                                 backend().upload(column_offsets));
    const Buffer<float> fitness = backend().allocate<float>(3L * rotation_count * column_count);
    backend().score_grid(ProductJob{{std::get<0>(held).data(), probe.size},
                                    narrow_point(centre),
                                    std::get<1>(held).data(),
                                    rotation_count,
                                    std::get<2>(held).data(),
                                    3,
                                    std::get<3>(held).data(),
                                    std::get<4>(held).data(),
                                    sample_count,
                                    std::get<5>(held).data(),
                                    std::get<6>(held).data(),
                                    column_count,
                                    fitness.data()},
                         {});
    const std::vector<float> found = backend().download(fitness);

    std::vector<reference::Tensor> others;
    others.reserve(other.voxels.size());
    for (const Feature& feature : other.voxels) {
      others.push_back(reference::tensor_of(feature.v));
    }
    double errors = 0;
    for (int row = 0; row < 3 * rotation_count; ++row) {
      const Matrix3& turn = turns[row / 3];
      const Matrix3 linear = turn.transpose() * widen(dilations[row % 3]).asDiagonal() * right;
      std::vector<reference::Significance> sums(column_count);
      for (int u = 0; u < sample_count; ++u) {
        const reference::Tensor own = probe.at(centre + linear * widen(samples[u]));
        for (int t = 0; t < column_count; ++t) {
          sums[t].add(own, turn, others[column_offsets[t] + sample_offsets[u]]);
        }
      }
      for (int t = 0; t < column_count; ++t) {
        errors += std::pow(found[row * column_count + t] - sums[t].value(), 2);
      }
    }
    return std::sqrt(errors / static_cast<double>(found.size()));
  }

  /// Rounding to steps of d leaves a channel d / sqrt(12) off, and a score about three times that
  /// for each operand rounded. A GPU rounds the rows to 0.0064; a CPU rounds both to 0.017.
  static double product_tolerance() { return is_gpu() ? 6e-3 : 3e-2; }
};
INSTANTIATE_TEST_SUITE_P(Kernels, Grids, every_backend(), backend_label);

TEST_P(Grids, ProductMatchesAtSizesThatFitNoTile) {
  EXPECT_LT(product_error(47, 131, 167), product_tolerance());
  EXPECT_LT(product_error(23, 53, 651), product_tolerance());
  EXPECT_LT(product_error(1, 517, 1), product_tolerance());
  EXPECT_LT(product_error(5, 3, 321), product_tolerance());
}

TEST_P(Grids, ProductOfTheLongestFeaturesDoesNotOverflow) {
  constexpr int kSamples = 3001;
  const Feature edge = reference::feature_of_gradient({0, 0, 1}, 0);
  TensorField probe({5, 5, 5}, 1);
  probe.voxels[flat_index({2, 2, 2}, probe.size)] = edge;
  const auto held = std::tuple(
      backend().upload(probe.voxels), backend().upload<RotationNode>({{feature_turn({}), {}, {}}}),
      backend().upload<Float3>({{1, 1, 1}}), backend().upload(std::vector<Float3>(kSamples)),
      backend().upload(std::vector<std::int64_t>(kSamples)), backend().upload<Feature>({edge}));
  const Buffer<float> fitness = backend().allocate<float>(1);
  backend().score_grid(ProductJob{{std::get<0>(held).data(), probe.size},
                                  {2, 2, 2},
                                  std::get<1>(held).data(),
                                  1,
                                  std::get<2>(held).data(),
                                  1,
                                  std::get<3>(held).data(),
                                  std::get<4>(held).data(),
                                  kSamples,
                                  std::get<5>(held).data(),
                                  std::get<4>(held).data(),
                                  1,
                                  fitness.data()},
                       {});
  EXPECT_NEAR(backend().download(fitness)[0] / std::sqrt(kSamples), 1, 2e-3);
}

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
