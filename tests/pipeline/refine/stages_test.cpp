#include "pipeline/refine/refinement.h"
#include "pipeline/score/covariance.h"
#include "pipeline/verdict/contest.h"
#include "pipeline/verdict/evidence.h"
#include "pipeline/verdict/misfit.h"
#include "tests/support/phantom.h"

namespace ninefold::testing {
namespace {

/// The stages one at a time, on the body and a copy of it that was turned.
class Stages : public Phantoms {
 protected:
  void SetUp() override {
    Phantoms::SetUp();
    if (!IsSkipped()) {
      first_ = prepare(backend(), {fixed_});
      second_ = prepare(backend(), {moved(truth_)});
      pairing_ = make_pairing(*first_, *second_, schedule_.bounds, 0);
      run_.emplace(backend(), monitor_);
    }
  }

  /// Poses with these scores, as refinement might have left them.
  Ranking ranked(const std::vector<std::pair<Affine, double>>& poses) {
    Shortlist shortlist{pairing_, {}};
    for (const auto& [matrix, score] : poses) {
      shortlist.candidates.push_back({pairing_.space.pose_of(matrix), score});
    }
    return rank(*run_, {&shortlist, 1}, schedule_.refine);
  }

  const Affine truth_ = pose({far_.rotation_deg, far_.translation_mm});
  const Affine wrong_ = truth_ * pose({{0, 0, 170}});
  const Schedule schedule_ = schedule_for(options_);
  const Monitor monitor_{};
  std::shared_ptr<const PreparedScan> first_;
  std::shared_ptr<const PreparedScan> second_;
  Pairing pairing_;
  std::optional<ninefold::Run> run_;
};
INSTANTIATE_TEST_SUITE_P(Pipeline, Stages, both_devices(), backend_label);

TEST_P(Stages, TheRankingOverrulesEdgesThatFitOnlyTheOutline) {
  const Ranking ranking = ranked({{wrong_, 50}, {truth_, 40}});
  EXPECT_LT(error_mm(ranking.front().moving_from_fixed(), truth_), 1);
  EXPECT_LT(ranking.back().score, 0.8 * ranking.front().score);
}

TEST_P(Stages, AFinalistFarBehindHasItsCorrelationMeasured) {
  const Ranking ranking = with_leader(ranked({{wrong_, 10}, {truth_, 5}}), 1);
  EXPECT_GT(ranking.front().correlation.mean, 1.2);
  EXPECT_EQ(finish(*run_, ranking.front(), schedule_.finish, [] { return true; }).metric,
            Metric::ncc);
}

TEST_P(Stages, ThePriorFavoursUprightPosesByLessThanAVerdictAsks) {
  const auto prior = [&](const Affine& matrix) {
    return header_prior(pairing_)(pairing_.space.pose_of(matrix));
  };
  const double flipped = prior(pose({{0, 180, 0}}));
  EXPECT_GT(prior(Affine::Identity()), prior(shift_by({50, 0, 0})));
  EXPECT_GT(prior(pose({{20, 0, 0}, {50, 0, 0}})), 1.05 * flipped);
  EXPECT_TRUE(is_in_doubt(Fit{2, 1, {{flipped / prior(Affine::Identity()), 50}}}, 0.88));
}

TEST_P(Stages, ASecondSearchFindsWhatTheFirstMissed) {
  Schedule schedule = schedule_;
  schedule.search.source = SearchSchedule::Source::start;
  schedule.beyond = {};
  for (SecondLook& look : schedule.second_looks) {
    look.rival_score = 0;
  }
  const Affine turned = pose({far_.rotation_deg});
  const auto other = prepare(backend(), {moved(turned)});
  const auto error_of = [&] {
    const Ranking ranking =
        contest(*run_, make_pairings(*first_, *other, schedule.bounds), schedule).second;
    return error_mm(ranking.front().moving_from_fixed(), turned);
  };
  EXPECT_LT(error_of(), 1);
  std::erase_if(schedule.second_looks,
                [](const SecondLook& look) { return look.search.has_value(); });
  EXPECT_GT(error_of(), 10);
}

TEST_P(Stages, CellsPointFromAWrongPoseToTheRightOne) {
  const auto misfit_at = [&](const Affine& matrix) {
    return measure_misfit(*run_, pairing_, pairing_.space.pose_of(matrix),
                          pairing_.radius_mm() / schedule_.evidence.steps_per_radius);
  };
  EXPECT_LT(misfit_at(truth_).mean_mm.value_or(9), 0.5);
  const Vector3 off(3, -2, 2.5);
  const Misfit wrong = misfit_at(truth_ * shift_by(-off));
  Vector3 sum = Vector3::Zero();
  for (const LocalShift& cell : wrong.shifts) {
    sum += cell.shift_mm;
  }
  EXPECT_LT((sum / static_cast<double>(wrong.shifts.size()) - off).norm(), 1.5);
}

TEST_P(Stages, ARigidFitHasACovariance) {
  pairing_.space.freedom.scale = {};
  const Finalist fit = ranked({{truth_, 10}}).front();
  const Matrix9 covariance = pose_covariance(pairing_.space, *fit.level, fit.pose);
  const double error = std::sqrt(covariance.block<3, 3>(3, 3).trace());
  EXPECT_GT(error, 1e-3);
  EXPECT_LT(error, kPreciseMm);
  EXPECT_TRUE(covariance.bottomRows<3>().isZero(1e-15));
}

TEST_P(Stages, ThreeShiftsGiveTheCurvatureByAllTwelveEntries) {
  constexpr double kNudgeMm = 0.05;
  const Finalist fit = ranked({{truth_, 10}}).front();
  const Trial at = trial_at(pairing_.space, fit.pose);
  Eigen::Vector<double, 12> per_mm = Eigen::Vector<double, 12>::Ones();
  per_mm.head<9>() /= pairing_.radius_mm();
  Eigen::Matrix<double, 12, 12> expected;
  for (int i = 0; i < 12; ++i) {
    std::vector<Trial> both(2, at);
    both[0].placement.other_from_point(i % 3, i / 3) -= kNudgeMm * per_mm[i];
    both[1].placement.other_from_point(i % 3, i / 3) += kNudgeMm * per_mm[i];
    const std::vector<PlacedScore> scores = fit.level->objective()(both);
    expected.col(i) = (scores[0].by_affine - scores[1].by_affine).reshaped().cwiseProduct(per_mm) /
                      (2 * kNudgeMm);
  }
  const Eigen::Matrix<double, 12, 12> found =
      fit.level->correlation_curvature(at, kNudgeMm)
          .cwiseProduct(per_mm.lazyProduct(per_mm.transpose()));
  EXPECT_LT((found - expected).norm(), 0.1 * expected.norm());
}

TEST_P(Stages, NeighbourhoodsAddUpToTheScore) {
  const Finalist fit = ranked({{truth_, 10}}).front();
  const Trial trial = trial_at(pairing_.space, fit.pose);
  double sum = 0;
  int busy = 0;
  for (const PlacedScore& part : fit.level->correlation_parts(trial)) {
    sum += part.value;
    busy += part.value > 0 ? 1 : 0;
  }
  EXPECT_NEAR(sum / fit.level->objective()({&trial, 1})[0].value, 1, 1e-4);
  EXPECT_GT(busy, 20);
}

}  // namespace
}  // namespace ninefold::testing
