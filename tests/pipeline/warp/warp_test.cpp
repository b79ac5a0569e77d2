#include "ninefold/error.h"
#include "pipeline/resample/mapping.h"
#include "tests/support/phantom.h"

namespace ninefold::testing {
namespace {

using Bend = std::function<Vector3(const Vector3&)>;

Mapping mapping_of(const Warp& warp) {
  std::vector<Float3> vectors(warp.grid().voxel_count());
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    const auto three = warp.vectors_mm().subspan(3 * i, 3);
    vectors[i] = {three[0], three[1], three[2]};
  }
  return {"warp", warp.grid(), std::move(vectors)};
}

class Warps : public Phantoms {
 protected:
  Warps() {
    options_.model.dof = 6;
    options_.warp.emplace();
  }

  /// The body, with a grain that leaves no part of it featureless.
  const Anatomy3 grained_ = [this](const Vector3& at) {
    const double grain = std::sin(0.33 * at.x() + std::sin(0.2 * at.y())) *
                         std::sin(0.29 * at.y() + std::sin(0.17 * at.z())) *
                         std::sin(0.31 * at.z() + std::sin(0.13 * at.x()));
    return body_(at) * (1 + 0.4 * grain);
  };
  const Affine truth_ = pose({far_.rotation_deg, far_.translation_mm});
  const Image moving_ = draw(grained_, moving_grid(truth_), truth_);
  const Bend bend_ = [](const Vector3& at) {
    return Vector3(4 * std::sin(at.y() / 22), 4 * std::cos(at.x() / 25), 3 * std::sin(at.x() / 20));
  };

  [[nodiscard]] Image bent(const Bend& bend, const std::optional<Grid>& grid = {}) const {
    return draw([&](const Vector3& at) { return grained_(at + bend(at)); },
                grid.value_or(fixed_.grid()));
  }
  /// The mean of `distance(point)` over the body's inside.
  static double mean_mm(const std::function<double(const Vector3&)>& distance) {
    const std::vector<float> v = random_values(600, 5, -1, 1);
    double sum = 0;
    for (std::size_t i = 0; i < v.size(); i += 3) {
      sum += distance({34 * v[i], 26 * v[i + 1], 21 * v[i + 2]});
    }
    return sum / 200;
  }
  [[nodiscard]] double miss_mm(const Result& result, const Bend& bend) const {
    const Mapping whole = result.moving_from_fixed * mapping_of(result.warp.value().forward);
    return mean_mm(
        [&](const Vector3& at) { return (whole(at) - truth_ * (at + bend(at))).norm(); });
  }
};
INSTANTIATE_TEST_SUITE_P(Pipeline, Warps, both_devices(), backend_label);

TEST_P(Warps, ABendIsFoundWithItsInverseAndItsFigures) {
  const Result result = run({bent(bend_)}, {moving_});
  const WarpFit& fit = result.warp.value();
  EXPECT_EQ(result.verdict, Verdict::confident);
  EXPECT_LT(miss_mm(result, bend_), 0.4);
  const Mapping both = mapping_of(fit.inverse) * mapping_of(fit.forward);
  EXPECT_LT(mean_mm([&](const Vector3& at) { return (both(at) - at).norm(); }), 0.03);
  EXPECT_LT(fit.inverse_error_mm, 0.05);
  EXPECT_GT(fit.rms_mm, 1.5);
  EXPECT_GT(fit.max_mm, fit.rms_mm);
  EXPECT_GT(fit.min_jacobian, 0.3);
  EXPECT_LT(fit.min_jacobian, 1);
  EXPECT_LT(fit.misfit_mm.value(), result.misfit_mm.value() / 3);
}

TEST_P(Warps, ContrastMayBeReversed) {
  const Anatomy3 reversed = [&](const Vector3& at) { return 1.5 - grained_(at); };
  const Result result = run({bent(bend_)}, {draw(reversed, moving_grid(truth_), truth_)});
  EXPECT_LT(miss_mm(result, bend_), 0.5);
}

TEST_P(Warps, ScansThatShowNoDeformationGetNone) {
  const Anatomy3 toned = [&](const Vector3& at) {
    return (1.5 - grained_(at)) * (1 + at.x() / 300);
  };
  const Result result = run({draw(toned, fixed_.grid())}, {moving_});
  EXPECT_LT(result.warp.value().rms_mm, 0.1);
}

TEST_P(Warps, APartThatHasGrownIsFollowedAndTheRestStays) {
  const Bend growth = [](const Vector3& at) -> Vector3 {
    const Vector3 from = at - Vector3(-20, 0, 0);
    return -0.35 * from * std::exp(-from.squaredNorm() / 200);
  };
  const Result result = run({bent(growth)}, {moving_});
  const Mapping warp = mapping_of(result.warp.value().forward);
  const Vector3 side(-20, 10, 0);
  EXPECT_LT((warp(side) - side - growth(side)).norm(), growth(side).norm() / 2);
  EXPECT_LT((warp({35, 5, 5}) - Vector3(35, 5, 5)).norm(), 0.2);
}

TEST_P(Warps, AWarpAlongOneAxisMovesNothingAcrossIt) {
  const Vector3 axis =
      (truth_.inverse() * moving_.grid().world_from_index).linear().col(1).normalized();
  const Bend pushed = [&](const Vector3& at) -> Vector3 {
    return 5 * axis * std::exp(-(at - Vector3(25, 0, 0)).squaredNorm() / 1200);
  };
  options_.warp = WarpOptions{.along = 1, .stiffness = {}};
  const Result result = run({bent(pushed)}, {moving_});
  EXPECT_LT(miss_mm(result, pushed), 0.4);
  const Mapping warp = mapping_of(result.warp.value().forward);
  const Matrix3 index_from_fixed =
      (moving_.grid().world_from_index.inverse() * result.moving_from_fixed).linear();
  const auto across = [&](const Vector3& at) {
    const Vector3 shift = index_from_fixed * (warp(at) - at);
    return std::hypot(shift.x(), shift.z());
  };
  EXPECT_LT(mean_mm(across), 1e-4);
}

TEST_P(Warps, WhatAMaskLeavesOutDoesNotPull) {
  const Bend half = [](const Vector3& at) { return Vector3(0, at.x() > 25 ? 6 : 0, 0); };
  const Image mask = draw([](const Vector3& at) { return at.x() < 12 ? 1 : -1; }, fixed_.grid());
  EXPECT_GT(run({bent(half)}, {moving_}).warp.value().max_mm, 3);
  EXPECT_LT(run({bent(half), mask}, {moving_}).warp.value().max_mm, 1);
}

TEST_P(Warps, AWarpTooStiffToFitIsFlagged) {
  const Bend far = [&](const Vector3& at) -> Vector3 { return 1.8 * bend_(at); };
  options_.warp = WarpOptions{.along = {}, .stiffness = 100};
  const Result stiff = run({bent(far)}, {moving_});
  EXPECT_EQ(stiff.warp.value().stiffness, 100);
  EXPECT_TRUE(has(stiff.reasons, "warp_misfit"));
  options_.warp = WarpOptions{};
  EXPECT_EQ(run({bent(far)}, {moving_}).verdict, Verdict::confident);
}

TEST_P(Warps, NoWarpFoldsEvenBetweenStrangersOrOnOneSlice) {
  options_.warp = WarpOptions{.along = {}, .stiffness = 0.5};
  const Image slice = bent(bend_, grid_around({0, 0, 0}, {49, 47, 1}, {5, -7, 11}));
  for (const Image& fixed : {draw(body(2), fixed_.grid()), slice}) {
    const WarpFit fit = run({fixed}, {moving_}).warp.value();
    EXPECT_GT(fit.min_jacobian, 0);
    EXPECT_TRUE(
        std::ranges::all_of(fit.inverse.vectors_mm(), [](float v) { return std::isfinite(v); }));
  }
}

TEST_P(Warps, AWarpRepeatsBitForBit) {
  const Image fixed = bent(bend_);
  const auto other = is_gpu() ? make_cuda_backend(0, 1) : make_cpu_backend(5);
  const WarpFit a = run({fixed}, {moving_}).warp.value();
  const WarpFit b =
      register_scans(*other, *prepare(*other, {fixed}), *prepare(*other, {moving_}), options_)
          .warp.value();
  EXPECT_TRUE(std::ranges::equal(a.forward.vectors_mm(), b.forward.vectors_mm()));
  EXPECT_TRUE(std::ranges::equal(a.inverse.vectors_mm(), b.inverse.vectors_mm()));
}

TEST(WarpOptions, AreChecked) {
  for (const WarpOptions& bad : {WarpOptions{3, {}}, WarpOptions{{}, 0}, WarpOptions{{}, NAN}}) {
    EXPECT_THROW(validate({{}, {}, bad}), InputError);
  }
}

}  // namespace
}  // namespace ninefold::testing
