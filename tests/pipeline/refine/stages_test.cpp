#include "pipeline/refine/refinement.h"
#include "pipeline/score/covariance.h"
#include "pipeline/verdict/evidence.h"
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
    return rank(*run_, {&shortlist, 1}, schedule_.bounds, schedule_.refine);
  }

  Evidence measured(const Answer& answer, const Ranking& ranking) {
    Schedule schedule = schedule_;
    schedule.evidence.checks_mirror = false;
    return measure(*run_, answer, measure_misfit(*run_, pairing_, answer.pose, schedule.evidence),
                   ranking, {}, schedule);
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

TEST_P(Stages, AClimbSaysWhetherItArrived) {
  for (const auto& [rounds, ending] :
       {std::pair{2, Ending::out_of_rounds}, std::pair{60, Ending::converged}}) {
    std::vector<Candidate> one{{pairing_.space.pose_of(truth_ * pose(near_)), 0}};
    EXPECT_EQ(climb_level(*run_, pairing_, {.rounds = rounds}, 6, one).front(), ending);
  }
}

TEST_P(Stages, AFinalistFarBehindHasItsCorrelationMeasured) {
  const Ranking ranking = with_leader(ranked({{wrong_, 10}, {truth_, 5}}), 1);
  EXPECT_GT(ranking.finalists.front().correlation.mean, 1.2);
  EXPECT_EQ(finish(*run_, ranking.finalists.front(), schedule_.finish).metric, Metric::ncc);
}

TEST_P(Stages, EvidenceIsOfTheFinalPose) {
  const Ranking ranking = ranked({{truth_, 10}, {wrong_, 5}});
  const auto verdict_at = [&](const Affine& matrix) {
    const Answer answer{pairing_, pairing_.space.pose_of(matrix)};
    return judge(measured(answer, ranking)).verdict;
  };
  EXPECT_EQ(verdict_at(truth_), Verdict::confident);
  EXPECT_NE(verdict_at(truth_ * shift_by({15, 0, 10})), Verdict::confident);
}

TEST_P(Stages, CellsPointFromAWrongPoseToTheRightOne) {
  const auto misfit_at = [&](const Affine& matrix) {
    return measure_misfit(*run_, pairing_, pairing_.space.pose_of(matrix), schedule_.evidence);
  };
  const Misfit right = misfit_at(truth_);
  EXPECT_LT(right.cells.misfit_mm.value_or(9), 0.5);
  EXPECT_FALSE(points_elsewhere(right.cells));

  const Vector3 off(3, -2, 2.5);
  const Misfit wrong = misfit_at(truth_ * shift_by(-off));
  EXPECT_TRUE(points_elsewhere(wrong.cells));
  EXPECT_LT(error_mm(pairing_.space.moving_from_fixed(wrong.suggested), truth_), 1.5);
  Vector3 sum = Vector3::Zero();
  for (const LocalShift& cell : wrong.shifts) {
    sum += cell.shift_mm;
  }
  EXPECT_LT((sum / static_cast<double>(wrong.shifts.size()) - off).norm(), 1.5);
}

TEST_P(Stages, ARigidFitHasACovariance) {
  pairing_.space.freedom.scale = {};
  const Finalist fit = ranked({{truth_, 10}}).finalists.front();
  const Matrix9 covariance = pose_covariance(pairing_.space, *fit.level, fit.pose);
  const double error = std::sqrt(covariance.block<3, 3>(3, 3).trace());
  EXPECT_GT(error, 1e-3);
  EXPECT_LT(error, kPreciseMm);
  EXPECT_TRUE(covariance.bottomRows<3>().isZero(1e-15));
}

TEST_P(Stages, NeighbourhoodsAddUpToTheScore) {
  const Finalist fit = ranked({{truth_, 10}}).finalists.front();
  const Trial trial = trial_at(pairing_.space, fit.pose);
  double sum = 0;
  int busy = 0;
  for (const PlacedScore& part : fit.level->correlation_parts(trial)) {
    sum += part.value;
    busy += part.value > 0 ? 1 : 0;
  }
  EXPECT_NEAR(sum / fit.level->objective(scores_for(Metric::ncc))({&trial, 1})[0].value, 1, 1e-4);
  EXPECT_GT(busy, 20);
}

}  // namespace
}  // namespace ninefold::testing
