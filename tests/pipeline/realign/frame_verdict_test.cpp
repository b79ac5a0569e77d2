#include "pipeline/realign/frame_verdict.h"

#include <gtest/gtest.h>

namespace ninefold::series {
namespace {

class FrameVerdict : public ::testing::Test {
 protected:
  static constexpr int kOdd = 10;

  FrameVerdict() {
    for (int i = 0; i < 21; ++i) {
      frames_.push_back({Fit{.frame_from_average = Affine(Eigen::Translation3d(0.1 * i, 0, 0)),
                             .score = 0.9 + 0.001 * (i % 3),
                             .slab_scores = {NAN, 0.9F, 0.9F + 0.001F * static_cast<float>(i % 3)},
                             .overlap = 1,
                             .uncertainty_mm = 0.01,
                             .has_converged = true},
                         1000});
    }
  }

  /// The odd frame's reason, or "" if it is confident.
  template <class Change>
  std::string code_after(const Change& change) {
    std::vector<Tracked> frames = frames_;
    Fit fit = frames[kOdd].fit.value_or(Fit{});
    change(fit);
    frames[kOdd].fit = fit;
    const Ladder ladder{{{{}, 3, {}}}, Vector3::Zero(), 900 * Matrix3::Identity(), 52};
    judged_ = judge_frames(frames, ladder)[kOdd];
    return judged_.verdict == Verdict::confident ? "" : judged_.reasons.at(0).code;
  }

  std::vector<Tracked> frames_;
  FrameMotion judged_;
};

TEST_F(FrameVerdict, EachBoundHasTwoSides) {
  EXPECT_EQ(code_after([](Fit& fit) { fit.sharpness = 0.16; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.sharpness = 0.14; }), "faint_frame");
  EXPECT_EQ(code_after([](Fit& fit) { fit.sharpness = 0.04; }), "poor_fit");
  EXPECT_EQ(code_after([](Fit& fit) { fit.overlap = 0.35; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.overlap = 0.25; }), "poor_fit");
  EXPECT_EQ(code_after([](Fit& fit) { fit.flat = 0.2; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.flat = 0.3; }), "partly_blank");
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores[1] = 0.86F; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores[1] = 0.83F; }), "damaged_frame");
  EXPECT_EQ(code_after([](Fit& fit) { fit.uncertainty_mm = 1.4; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.uncertainty_mm = 1.6; }), "imprecise");
  EXPECT_EQ(code_after([](Fit& fit) { fit.has_converged = false; }), "not_converged");
}

TEST_F(FrameVerdict, AFrameOfAnotherKindIsNotHeldToItsNeighboursScore) {
  const auto worse = [](Fit& fit) { fit.slab_scores = {0.6F, 0.6F, 0.6F}; };
  EXPECT_EQ(code_after(worse), "damaged_frame");
  frames_[kOdd].contrast = -0.5;
  EXPECT_EQ(code_after(worse), "");
  frames_[kOdd].contrast = 1;
  frames_[kOdd].brightness = 3000;
  EXPECT_EQ(code_after(worse), "");
}

TEST_F(FrameVerdict, ButOneOfItsSlabsIsHeldToTheOthers) {
  for (Tracked& frame : frames_) {
    frame.fit = Fit{.score = 0.8,
                    .slab_scores = {0.8F, 0.8F, 0.7F, 0.8F},
                    .overlap = 1,
                    .uncertainty_mm = 0.01,
                    .has_converged = true};
  }
  frames_[kOdd].brightness = 3000;
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores = {0.6F, 0.5F, 0.45F, 0.6F}; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores = {0.6F, 0.3F, 0.55F, 0.6F}; }),
            "damaged_frame");
}

TEST_F(FrameVerdict, ASlabIsHeldToTheRunsOwnSpread) {
  for (int i = 0; i < std::ssize(frames_); i += 2) {
    frames_[i].fit = Fit{.score = 0.9,
                         .slab_scores = {NAN, 0.86F, 0.9F},
                         .overlap = 1,
                         .uncertainty_mm = 0.01,
                         .has_converged = true};
  }
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores[1] = 0.75F; }), "");
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores[2] = 0.75F; }), "damaged_frame");
}

TEST_F(FrameVerdict, AScoreThatRisesSlowlyIsNoDamage) {
  for (int i = 0; i < kOdd; ++i) {
    frames_[i].fit.reset();
  }
  for (int i = 1; i <= kOdd; ++i) {
    const float score = 0.4F + 0.05F * static_cast<float>(i);
    frames_[kOdd + i].fit = Fit{.score = score, .slab_scores = {score, score, score}, .overlap = 1};
  }
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores = {0.4F, 0.4F, 0.4F}; }), "");
}

TEST_F(FrameVerdict, NorIsTheFirstFrameThatATracerHasMadeAsBright) {
  for (int i = 0; i < kOdd; ++i) {
    frames_[i] = {Fit{.score = 0.5, .slab_scores = {0.5F, 0.5F, 0.5F}, .overlap = 1}, 500};
  }
  EXPECT_EQ(code_after([](Fit& fit) { fit.slab_scores = {0.6F, 0.6F, 0.6F}; }), "");
}

TEST_F(FrameVerdict, ADoubtfulPoseStandsOnlyNearANeighbours) {
  code_after([](Fit& fit) { fit.uncertainty_mm = 2; });
  EXPECT_EQ(judged_.verdict, Verdict::ambiguous);
  EXPECT_DOUBLE_EQ(judged_.moving_from_fixed.translation().x(), 1);
  code_after([](Fit& fit) {
    fit.uncertainty_mm = 2;
    fit.frame_from_average.rotate(Eigen::AngleAxisd(0.19, Vector3::UnitZ()));
  });
  EXPECT_EQ(judged_.verdict, Verdict::no_match);
  code_after([](Fit& fit) {
    fit.slab_scores[1] = 0.6F;
    fit.frame_from_average.translation().y() = 20;
  });
  EXPECT_EQ(judged_.verdict, Verdict::no_match);
  EXPECT_TRUE(judged_.moving_from_fixed.translation().isApprox(Vector3(0.9, 0, 0)));
  EXPECT_FALSE(judged_.uncertainty_mm);
}

}  // namespace
}  // namespace ninefold::series
