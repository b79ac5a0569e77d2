#include "ninefold/evaluate.h"

#include <gtest/gtest.h>

#include "ninefold/engine.h"

namespace ninefold {
namespace {

TEST(Evaluate, MeasuresAShiftThatIsLeft) {
  const Affine shift(Eigen::Translation3d(2, 0, 0));
  const Image bar({.size = {8, 3, 2}}, std::vector<float>(48, 7));
  const std::vector<LabelAgreement> labels = evaluate_labels(bar, bar, shift);
  ASSERT_EQ(labels.size(), 1U);
  EXPECT_EQ(labels[0].label, 7);
  EXPECT_DOUBLE_EQ(labels[0].dice, 0.75);
  EXPECT_DOUBLE_EQ(labels[0].surface.value().hausdorff_mm, 2);

  const std::vector<Vector3> points = {{1, 2, 3}};
  EXPECT_DOUBLE_EQ(evaluate_landmarks(points, points, shift).mean_mm, 2);
  EXPECT_DOUBLE_EQ(evaluate_inverse(bar.grid(), shift, shift).max_mm, 4);
  EXPECT_THROW((void)evaluate_landmarks(points, {}, shift), InputError);
}

TEST(Evaluate, MeasuresAChainWithAWarp) {
  const Image bar({.size = {8, 3, 2}}, std::vector<float>(48, 7));
  const Warp diagonal(Grid{.size = {12, 12, 12}}, std::vector<float>(3UL * 12 * 12 * 12, 1));
  const TransformChain shift = {diagonal, Affine(Eigen::Translation3d(1, -1, -1))};
  const std::vector<Vector3> points = {{1, 2, 3}};
  EXPECT_NEAR(evaluate_landmarks(points, points, shift).mean_mm, 2, 1e-5);
  EXPECT_NEAR(evaluate_inverse(bar.grid(), shift, shift).max_mm, 4, 1e-5);
  EXPECT_DOUBLE_EQ(evaluate_labels(bar, bar, TransformChain{Affine::Identity()}).at(0).dice, 1);
  EXPECT_LT(evaluate_labels(bar, bar, shift).at(0).dice, 0.9);
}

TEST(Evaluate, AWarpThatFoldsHasNoWayBack) {
  const Warp still(Grid{.size = {2, 2, 2}}, std::vector<float>(24));
  Result result;
  result.warp = WarpFit{.forward = still, .inverse = still, .misfit_mm = {}};
  EXPECT_EQ(inverse_chain_of(result).size(), 2U);
  result.warp->min_jacobian = -0.1;
  EXPECT_THROW((void)inverse_chain_of(result), InputError);
}

}  // namespace
}  // namespace ninefold
