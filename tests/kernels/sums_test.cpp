#include <numeric>
#include <thread>

#include "tests/support/reference.h"
#include "transforms/rotation.h"

namespace ninefold::testing {
namespace {

using reference::Field;
using Slope = Eigen::Matrix<double, 3, 4>;

/// Central differences by each entry of the matrix.
template <class Function>
Slope differences(const Affine& at, const Function& function) {
  constexpr double kStep = 1e-6;
  Slope slope;
  for (int i = 0; i < 12; ++i) {
    Affine above = at;
    Affine below = at;
    above(i % 3, i / 3) += kStep;
    below(i % 3, i / 3) -= kStep;
    slope(i) = (function(above) - function(below)) / (2 * kStep);
  }
  return slope;
}

class Sums : public OnBackend {
 protected:
  const Field own_ = reference::smooth_field({19, 17, 23}, 1);
  const Field other_ = reference::smooth_field({21, 15, 19}, 2);
  const Affine own_from_point_ = shift_by({9.1, 8.2, 11.3});
  const Matrix3 turn_ = rotation_from_euler({13, -29, 47});
  const Affine pose_ =
      widened(narrow(affine_from(turn_ * Vector3(1.1, 0.9, 1).asDiagonal(), {10.2, 7.1, 8.7})));
  const Affine anchor_ = shift_by({0.4, -0.3, 0.2}) * pose_;
  std::vector<Vector3> centres_;
  std::vector<Vector3> offsets_;
  Buffer<Patch> patches_;
  Volume volume_;

  static Affine widened(const Affine3f& m) { return affine_from(widen(m.linear), widen(m.shift)); }

  static Scatter scatter() {
    return {{7, 6, 7}, {4, 3, 5}, narrow(shift_by({-7, -6, -7}) * Eigen::Scaling(2.0)), {}};
  }

  PatchSet patch_set() {
    PatchSet set{};
    const Scatter places = scatter();
    for (std::int64_t i = 0; i < places.count(); ++i) {
      if (places[i].is_used) {
        centres_.push_back(widen(places[i].point));
      }
    }
    for (const FeaturePoint& point : reference::random_feature_points(kPatchPoints, 1.5F, 4)) {
      set.offsets.set(static_cast<int>(offsets_.size()), point.at);
      offsets_.push_back(widen(point.at));
    }
    patches_ = backend().allocate<Patch>(places.count());
    backend().map(SamplePatchesJob{volume_of(own_.voxels, own_.size).view(),
                                   narrow(own_from_point_), places, set.offsets, patches_.data()});
    volume_ = volume_of(other_.voxels, other_.size);
    set.other = volume_.view();
    set.patches = patches_.data();
    set.count = patches_.size;
    return set;
  }

  [[nodiscard]] PatchPose patch_pose() const { return {narrow(pose_), narrow(anchor_), {1, 1, 1}}; }

  /// Calls visit(weight, own values, values seen) for each patch.
  template <class Visit>
  void each_patch(const Affine& pose, const Visit& visit) const {
    for (const Vector3& centre : centres_) {
      const Eigen::Array3d at = anchor_ * centre;
      const Eigen::Array3d depth = at.min(widen(other_.size).array() - 1 - at);
      Eigen::ArrayXd own(kPatchPoints);
      Eigen::ArrayXd seen(kPatchPoints);
      for (int i = 0; i < kPatchPoints; ++i) {
        own[i] = own_.linear(own_from_point_ * Vector3(centre + offsets_[i]));
        seen[i] = other_.linear(pose * centre + anchor_.linear() * offsets_[i]);
      }
      visit((depth - 0.5).max(0).min(1).prod(), own, seen);
    }
  }

  [[nodiscard]] std::vector<double> histogram(const Affine& pose) const {
    std::vector<double> counts(kHistogramCells);
    each_patch(pose, [&](double weight, const Eigen::ArrayXd& own, const Eigen::ArrayXd& seen) {
      for (int i = 0; i < kPatchPoints; ++i) {
        for (int column = 0; column < kHistogramColumns; ++column) {
          counts[static_cast<int>(own[i] * kHistogramRows) * kHistogramColumns + column] +=
              weight * reference::cubic_bspline(seen[i] * kColumnsPerUnit + 1 - column);
        }
      }
    });
    return counts;
  }

  std::vector<std::uint64_t> counts_of(const PatchSet& set, std::vector<PatchPose> poses) {
    return backend().histograms(set, poses).counts;
  }

  static std::pair<double, Slope> total(const std::vector<PatchSums>& sums) {
    EXPECT_EQ(sums.size(), 1);
    return {sums.front().score, widened(sums.front().slope).affine()};
  }
};
INSTANTIATE_TEST_SUITE_P(Kernels, Sums, every_backend(), backend_label);

TEST_P(Sums, SamplesMatch) {
  const reference::TensorField field({9, 7, 11}, 1);
  std::vector<Float3> points;
  for (const FeaturePoint& point : reference::random_feature_points(263, 12, 2)) {
    points.push_back(point.at);
  }
  const Buffer<const Float3> shared = backend().upload(points);
  const Affine map = Eigen::Scaling(0.5) * pose_;
  const Buffer<float> values = backend().allocate<float>(shared.size);
  backend().map(SampleJob{volume_of(own_.voxels, own_.size).view(), narrow(pose_), shared.data(),
                          shared.size, values.data()});
  const std::vector<float> found_values = backend().download(values);
  constexpr Int3 kNodes{5, 4, 7};
  const Buffer<Feature> features = backend().allocate<Feature>(cell_count(kNodes));
  backend().map(SampleFeaturesJob{
      {backend().upload(field.voxels).data(), field.size}, narrow(map), kNodes, features.data()});
  const std::vector<Feature> found_features = backend().download(features);
  for (std::size_t i = 0; i < points.size(); ++i) {
    EXPECT_NEAR(found_values[i], own_.linear(pose_ * widen(points[i])), 2e-6);
  }
  for (std::int64_t i = 0; i < features.size; ++i) {
    const Matrix3 expected = field.at(map * widen(cell_at(i, kNodes))).q;
    EXPECT_LT((reference::tensor_of(found_features[i].v).q - expected).norm(), 2e-6);
  }
}

TEST_P(Sums, ScatterPutsOnePointInEachCellThatTheMaskAdmits) {
  const reference::TensorField field({21, 19, 21}, 1);
  const Affine map = shift_by({10, 9, 10});
  const Volume mask = volume_of({1, 0}, {2, 1, 1});
  Scatter places = scatter();
  places.mask = {mask.view(), {{{0.1F, 0, 0}, {}, {}}, {}}};
  Buffer<FeaturePoint> out = backend().allocate<FeaturePoint>(places.count());
  out.size = backend().scatter(ScatterFeaturesJob{
      {backend().upload(field.voxels).data(), field.size}, narrow(map), places, out.data()});
  std::vector<int> counts(cell_count({5, 6, 7}));
  for (const FeaturePoint& point : backend().download(out)) {
    if (point.q[kEnergy] > 0) {
      const Eigen::Array3i cell = ((widen(point.at) + Vector3(7, 6, 7)) / 2).cast<int>();
      ASSERT_TRUE(contains({5, 6, 7}, {cell.x(), cell.y(), cell.z()}));
      ++counts[flat_index({cell.x(), cell.y(), cell.z()}, {5, 6, 7})];
      EXPECT_LT((reference::tensor_of(point.q).q - field.at(map * widen(point.at)).q).norm(), 1e-5);
    }
  }
  EXPECT_EQ(counts, std::vector<int>(counts.size(), 1));
}

TEST_P(Sums, OrientationAndItsSlopesMatch) {
  const reference::TensorField field({21, 15, 19}, 1);
  std::vector<FeaturePoint> points = reference::random_feature_points(2048 + 77, 8, 2);
  std::erase_if(points, [&](const FeaturePoint& point) {  // The slope jumps at a cell's face.
    const Eigen::Array3d at = pose_ * widen(point.at);
    return (at - at.round()).abs().minCoeff() < 1e-4;
  });
  const Affine cube = affine_from(turn_ / 7, {0.2, -0.1, 0.3});
  const auto expected = [&](const Affine& pose,
                            const Affine& within = Affine(Eigen::Scaling(0.0))) {
    reference::Significance sum;
    for (const FeaturePoint& point : points) {
      if ((within * widen(point.at)).cwiseAbs().maxCoeff() <= 1) {
        sum.add(reference::tensor_of(point.q), turn_, field.at(pose * widen(point.at)));
      }
    }
    return sum;
  };
  const FeatureTurn turn = feature_turn(narrow_linear(turn_));
  const std::vector<OrientationJob::Pose> poses{
      {turn, {}}, {turn, narrow(pose_)}, {turn, narrow(pose_), narrow(cube)}};
  const std::vector<OrientationJob::Sums> sums =
      backend().sum(OrientationJob{{backend().upload(field.voxels).data(), field.size},
                                   backend().upload(points).data(),
                                   std::ssize(points)},
                    poses);
  ASSERT_EQ(sums.size(), 3);
  EXPECT_NEAR(sums[2].energy, expected(pose_, cube).energy, 1e-3);
  EXPECT_LT(sums[2].energy, 0.9 * sums[1].energy);
  const auto slope_of = [&](auto member) -> Slope {
    using Floats = Eigen::Matrix<float, 3, 4>;
    return Floats((sums[1].*member).data()).cast<double>();
  };
  double from_products = 0;
  for (int i = 0; i < kChannels * kChannels; ++i) {
    const int own = i / kChannels;
    const int other = i % kChannels;
    from_products += turn[own].v[other] * sums[1].products[own][other];
  }
  EXPECT_NEAR(sums[1].agreement, expected(pose_).agreement, 1e-3);
  EXPECT_NEAR(from_products, expected(pose_).agreement, 1e-3);
  EXPECT_NEAR(sums[1].energy, expected(pose_).energy, 1e-3);
  EXPECT_TRUE(
      slope_of(&OrientationJob::Sums::agreement_slope)
          .isApprox(differences(pose_, [&](const Affine& at) { return expected(at).agreement; }),
                    1e-3));
  EXPECT_TRUE(
      slope_of(&OrientationJob::Sums::energy_slope)
          .isApprox(differences(pose_, [&](const Affine& at) { return expected(at).energy; }),
                    1e-3));
}

TEST_P(Sums, CorrelationAndItsSlopeMatch) {
  constexpr double kNoise = 1e-3;
  constexpr double kTrust = 0.9;
  const CorrelationJob job{patch_set(), kNoise, kTrust};
  const auto expected = [&](const Affine& pose) {
    double score = 0;
    each_patch(pose, [&](double weight, Eigen::ArrayXd own, Eigen::ArrayXd seen) {
      own -= own.mean();
      seen -= seen.mean();
      if (own.square().mean() >= kNoise) {
        score -= weight *
                 std::log(1 - kTrust * std::pow((own * seen).mean(), 2) /
                                  (own.square().mean() + kNoise) / (seen.square().mean() + kNoise));
      }
    });
    return score;
  };
  const auto [score, slope] = total(backend().sum(job, std::vector{patch_pose()}));
  EXPECT_NEAR(score / expected(pose_), 1, 1e-5);
  EXPECT_TRUE(slope.isApprox(differences(pose_, expected), 1e-3)) << slope;
}

TEST_P(Sums, HistogramAndItsSlopeMatch) {
  const PatchSet set = patch_set();
  const std::vector<std::uint64_t> counts = counts_of(set, {PatchPose{}, patch_pose()});
  std::vector<double> found;
  found.reserve(kHistogramCells);
  for (int cell = 0; cell < kHistogramCells; ++cell) {
    found.push_back(static_cast<double>(counts[kHistogramCells + cell]) / kCountUnit);
  }
  EXPECT_LT(worst_error(found, histogram(pose_)), 1e-3);

  std::vector<HistogramSlopeJob::Pose> poses{{patch_pose(), {}}};
  std::ranges::copy(random_values(kHistogramCells, 5), poses[0].by_count.begin());
  const Slope expected = differences(pose_, [&](const Affine& pose) {
    const std::vector<double> cells = histogram(pose);
    return std::inner_product(cells.begin(), cells.end(), poses[0].by_count.begin(), 0.0);
  });
  const CorrelationJob job{set, 1e-3F, 0.9F};
  const HistogramSlopeJob::Sums both = backend().sum(HistogramSlopeJob{job}, poses).front();
  EXPECT_TRUE(total({both.histogram}).second.isApprox(expected, 1e-3));
  const auto [score, slope] = total(backend().sum(job, std::vector{patch_pose()}));
  EXPECT_NEAR(both.correlation.score / score, 1, 1e-5);
  EXPECT_TRUE(total({both.correlation}).second.isApprox(slope, 1e-5));
}

TEST_P(Sums, PullMomentsAreThoseOfEachPatchsPull) {
  const CorrelationJob job{patch_set(), 1e-3F, 0.9F};
  const Buffer<PatchSums> each = backend().allocate<PatchSums>(patches_.size);
  backend().map(EachPatchJob{job, patch_pose(), each.data()});
  const std::vector<PatchSums> pulls = backend().download(each);
  const std::vector<Patch> patches = backend().download(patches_);
  const PullMomentsJob::Sums found =
      backend().sum(PullMomentsJob{job}, std::vector{patch_pose()})[0];
  for (int i = 0, pair = 0; i < 4; ++i) {
    for (int j = 0; j <= i; ++j, ++pair) {
      Vector3 expected = Vector3::Zero();
      for (std::size_t k = 0; k < patches.size(); ++k) {
        const Eigen::Vector4d at = widen(patches[k].centre).homogeneous();
        expected += at[i] * at[j] * widen(pulls[k].slope.shift);
      }
      EXPECT_GT(expected.norm(), 0.1);
      EXPECT_TRUE(widen(found[pair]).isApprox(expected, 1e-3)) << i << ' ' << j;
    }
  }
}

TEST_P(Sums, APoseScoresTheSameAloneInACrowdAndBesideOtherThreads) {
  const CorrelationJob job{patch_set(), 1e-4F, 0.85F};
  const std::vector one{patch_pose()};
  const auto alone = total(backend().sum(job, one));
  const std::vector<std::uint64_t> counts = counts_of(job.set, one);
  std::vector<PatchPose> crowd(150);
  crowd.back() = one.front();
  const auto check = [&] {
    EXPECT_EQ(total({backend().sum(job, crowd).back()}), alone);
    const std::vector<std::uint64_t> all = counts_of(job.set, crowd);
    EXPECT_TRUE(std::ranges::equal(std::span(all).last(kHistogramCells), counts));
  };
  std::vector<std::jthread> callers(14);  // More than a GPU has lanes.
  std::ranges::generate(callers, [&] { return std::jthread(check); });
}

TEST_P(Sums, KeptSamplesChangeNoScore) {
  const PatchSet set = patch_set();
  const std::vector fresh{PatchPose{}, patch_pose()};
  std::vector<PatchPose> poses = fresh;
  const Histograms kept = backend().histograms(set, poses);
  EXPECT_EQ(poses[1].kept == nullptr, is_gpu());
  const CorrelationJob job{set, 1e-4F, 0.85F};
  std::vector<HistogramSlopeJob::Pose> both{{fresh[1], {}}, {poses[1], {}}};
  std::ranges::copy(random_values(kHistogramCells, 5), both[0].by_count.begin());
  both[1].by_count = both[0].by_count;
  const auto sums = backend().sum(HistogramSlopeJob{job}, both);
  EXPECT_NEAR(sums[1].correlation.score / sums[0].correlation.score, 1, 1e-6);
  for (const auto part :
       {&HistogramSlopeJob::Sums::correlation, &HistogramSlopeJob::Sums::histogram}) {
    EXPECT_TRUE(total({sums[1].*part}).second.isApprox(total({sums[0].*part}).second, 1e-6));
  }
}

}  // namespace
}  // namespace ninefold::testing
