#include "ninefold/error.h"
#include "tests/support/phantom.h"

namespace ninefold::testing {
namespace {

using Models = Phantoms;
INSTANTIATE_TEST_SUITE_P(Pipeline, Models, both_devices(), backend_label);

TEST_P(Models, EachDegreeOfFreedomFitsItsOwnFamily) {
  const std::array<std::pair<int, Parameters>, 3> cases{{
      {6, {far_.rotation_deg, far_.translation_mm}},
      {7, {far_.rotation_deg, far_.translation_mm, Vector3::Constant(1.1)}},
      {12, {far_.rotation_deg, far_.translation_mm, far_.scale, {0.06, -0.04, 0.05}}},
  }};
  for (const auto& [dof, truth] : cases) {
    options_.model.dof = dof;
    const Result result = run(moved(pose(truth)));
    EXPECT_LT(error_mm(result, pose(truth)), kPreciseMm) << dof;
    EXPECT_EQ(result.parameters.scale == Vector3::Ones(), dof == 6);
    EXPECT_EQ(result.parameters.scale.x() == result.parameters.scale.z(), dof < 9);
    EXPECT_EQ(result.parameters.shear.isZero(0), dof < 12);
  }
}

TEST_P(Models, ScalesFollowTheMovingAxesAndALockHolds) {
  options_.model.scale_axes = ScaleAxes::moving;
  options_.model.lock_scale = {false, false, true};
  const Affine truth = pose({far_.rotation_deg, far_.translation_mm, {1.15, 0.88, 1}});
  const Result result = run(moved(truth));
  EXPECT_LT(error_mm(result, truth), kPreciseMm);
  EXPECT_EQ(result.parameters.scale.z(), 1);
  EXPECT_EQ(result.scale_held, (std::array{false, false, true}));
}

TEST_P(Models, ASmallDriftIsRecovered) {
  const Affine truth = pose({near_.rotation_deg, near_.translation_mm, {1.002, 1, 0.998}});
  const Grid fine = grid_around({0, 0, 0}, {95, 83, 67}, {5, -7, 11}, {1.5, 1.5, 1.5});
  const Grid other = grid_around({0, 0, 0}, {97, 89, 71}, {9, 3, -6}, {1.5, 1.5, 1.5});
  const Result result = run({draw(body_, fine)}, {draw(body_, other, truth)});
  EXPECT_LT((result.parameters.scale - Vector3(1.002, 1, 0.998)).cwiseAbs().maxCoeff(), 5e-4);
  EXPECT_TRUE(result.warnings.empty());
}

TEST_P(Models, TheScaleAlongARodIsHeld) {
  const auto rod = [&](const Vector3& at) { return body_({at.x(), at.y(), 0}); };
  const Affine truth = pose({{0, 0, 25}, {5, -3, 0}, {1, 1, 1}});
  const Result result = run({draw(rod, grid_around({0, 0, 0}, {49, 47, 25}, {0, 0, 0}))},
                            {draw(rod, grid_around({0, 0, 0}, {53, 51, 31}, {0, 0, 10}), truth)});
  EXPECT_TRUE(has(result.warnings, "weak_scale"));
  EXPECT_EQ(result.scale_held, (std::array{false, false, true}));
  EXPECT_EQ(result.parameters.scale.z(), 1);
}

TEST_P(Models, ALocalSearchRefinesItsStartAndDoubtsAWrongOne) {
  const Image moving = moved(pose(far_));
  options_.search.local = true;
  options_.model.start =
      pose({far_.rotation_deg + near_.rotation_deg, far_.translation_mm + near_.translation_mm});
  const Result result = run(moving);
  EXPECT_LT(error_mm(result, pose(far_)), kPreciseMm);
  EXPECT_EQ(result.verdict, Verdict::confident);
  EXPECT_EQ(result.grid.candidates, 0);
  options_.model.start = pose({{0, 0, 0}, far_.translation_mm + Vector3(0, 75, 0)});
  EXPECT_NE(run(moving).verdict, Verdict::confident);
  options_.model.start = shift_by({5000, 0, 0});
  EXPECT_EQ(run(moving).verdict, Verdict::no_match);
}

TEST_P(Models, LimitsAreKept) {
  const Affine truth = pose({{0, 0, 30}, {20, 0, 0}});
  const Image moving = moved(truth);
  options_.model.max_rotation_deg = 40;
  options_.model.max_translation_mm = 25;
  EXPECT_LT(error_mm(run(moving), truth), kPreciseMm);
  options_.model.max_rotation_deg = 20;
  options_.model.max_translation_mm = 12;
  const Result result = run(moving);
  EXPECT_LE(result.parameters.translation_mm.norm(), 12 + 1e-9);
  EXPECT_LE(vector_from_rotation(rotation_from_euler(result.parameters.rotation_deg)).norm(),
            20 * kRadiansPerDegree + 1e-9);
  EXPECT_NE(result.verdict, Verdict::confident);
}

TEST_P(Models, AReflectionIsReportedOrReturned) {
  const Affine truth = pose({far_.rotation_deg, far_.translation_mm, {-1.1, 0.95, 1}});
  options_.model.mirror = Mirror::check;
  const Result checked = run(moved(truth));
  EXPECT_TRUE(has(checked.warnings, "mirror"));
  EXPECT_GT(checked.moving_from_fixed.linear().determinant(), 0);
  EXPECT_FALSE(has(run(moved(pose(far_))).warnings, "mirror"));
  options_.model.mirror = Mirror::allow;
  EXPECT_LT(error_mm(run(moved(truth)), truth), kPreciseMm);
}

TEST_P(Models, ASymmetricShapeIsAmbiguousAndTheHeadersWinTheTie) {
  const auto egg = [](const Vector3& at) {
    return blob(at, {58, 44, 30}) + blob(at, {30, 15, 20});
  };
  const Scan fixed{draw(egg, fixed_.grid())};
  const Scan moving{draw(egg, moving_grid(Affine::Identity()))};
  const Result result = run(fixed, moving);
  EXPECT_EQ(result.verdict, Verdict::ambiguous);
  EXPECT_TRUE(has(result.reasons, "close_rival"));
  EXPECT_LT(error_mm(result, Affine::Identity()), 0.5);
  ASSERT_GE(result.rivals.size(), 3);
  options_.search.pick = 2;
  EXPECT_LT(error_mm(run(fixed, moving), result.rivals[1].moving_from_fixed), 2);
  options_.search.pick = 50;
  EXPECT_THROW(run(fixed, moving), InputError);
}

TEST_P(Models, NoiseOtherAnatomyAndWrongUnitsAreNeverConfident) {
  const Grid grid = moving_grid(Affine::Identity());
  EXPECT_EQ(run(Image(grid, random_values(grid.voxel_count(), 3))).verdict, Verdict::no_match);
  const Anatomy3 stranger = body(2);
  const auto crate = [&](const Vector3& at) {
    return stranger(0.55 * at) * (at.cwiseAbs().maxCoeff() < 45 ? 1 : 0);
  };
  EXPECT_NE(run(draw(crate, grid)).verdict, Verdict::confident);

  Grid microns = fixed_.grid();
  microns.world_from_index.prescale(1000);
  const Result result = run(Image::borrow(microns, fixed_.voxels()));
  EXPECT_EQ(result.verdict, Verdict::no_match);
  EXPECT_TRUE(has(result.warnings, "size_mismatch"));
}

TEST_P(Models, BlankImagesAndEmptyMasksAreBadInput) {
  const Image blank(fixed_.grid(), std::vector<float>(fixed_.voxels().size()));
  EXPECT_THROW(prepare(backend(), {blank}), InputError);
  EXPECT_THROW(prepare(backend(), {fixed_, blank}), InputError);
}

}  // namespace
}  // namespace ninefold::testing
