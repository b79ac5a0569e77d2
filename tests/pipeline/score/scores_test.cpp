#include "pipeline/score/intensity_score.h"
#include "pipeline/score/orientation_score.h"
#include "pipeline/search/global_search.h"
#include "tests/support/phantom.h"

namespace ninefold::testing {
namespace {

class Scores : public Phantoms {
 protected:
  /// The error of the analytic gradient against central differences, relative to its length, with
  /// each parameter measured in the millimetres that it moves the probe.
  static double gradient_error(const PoseSpace& space, const Objective& objective,
                               const Pose& pose) {
    constexpr double kNudgeMm = 0.05;
    const Step per_mm = space.movement(pose).diagonal().cwiseSqrt().cwiseInverse();
    std::vector<Trial> trials{trial_at(space, pose)};
    for (int i = 0; i < 24; ++i) {
      const Step step = (i % 2 == 0 ? kNudgeMm : -kNudgeMm) * per_mm[i / 2] * Step::Unit(i / 2);
      trials.push_back({space.place(space.moved(pose, step)), trials.front().anchor});
    }
    const std::vector<PlacedScore> scores = objective(trials);
    Step differences;
    for (int i = 0; i < 12; ++i) {
      differences[i] = (scores[2 * i + 1].value - scores[2 * i + 2].value) / (2 * kNudgeMm);
    }
    return (space.gradient(pose, scores[0]).cwiseProduct(per_mm) - differences).norm() /
           differences.norm();
  }

  /// Calls check(pairing) with each scan as the probe, and each order of rotation and dilation.
  template <class Check>
  void each_pairing(const Check& check) {
    const PreparedScan fixed(backend(), {fixed_});
    const PreparedScan moving(backend(), {moved(pose(far_))});
    for (const ScaleAxes axes : {ScaleAxes::fixed, ScaleAxes::moving}) {
      options_.model.scale_axes = axes;
      const Pairing pairing = make_pairing(fixed, moving, schedule_for(options_).bounds, 0);
      check(pairing);
      check(swapped(pairing));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Pipeline, Scores, both_devices(), backend_label);

TEST_P(Scores, AnalyticGradientsMatchFiniteDifferences) {
  each_pairing([&](const Pairing& pairing) {
    const PoseSpace& space = pairing.space;
    const Pose off = space.pose_of(pose(far_) * pose(near_));
    const Monitor quiet;
    ninefold::Run stage(backend(), quiet);
    const CoarseFeatures features = coarse_features(stage, pairing, 6);
    const auto points = feature_points(backend(), pairing, features.probe, 4);
    EXPECT_LT(gradient_error(space, orientation_score(backend(), points, features.other), off),
              0.01);
    const IntensityLevel level(backend(), pairing, std::vector{Candidate{off, 0}}, 4, 3000);
    for (const Metric metric : {Metric::ncc, Metric::cr, Metric::nmi}) {
      EXPECT_LT(gradient_error(space, level.objective(scores_for(metric).histogram), off), 0.01)
          << static_cast<int>(metric);
    }
  });
}

TEST_P(Scores, TheGridsBestPeakIsTheNodeBesideTheTruthHoweverItIsTiled) {
  each_pairing([&](const Pairing& pairing) {
    const GridPlan plan =
        plan_grid(pairing, schedule_for(options_).search.density).value_or(GridPlan{});
    const Monitor quiet;
    ninefold::Run stage(backend(), quiet);
    const CoarseFeatures features = coarse_features(stage, pairing, plan.step_mm);
    PeakSearch search{0, 20, 1L << 30, 0, ProductScorer(backend(), pairing, plan, features), {}};
    const std::vector<Peak> whole = search_peaks(backend(), plan.shape, search);
    EXPECT_LT(
        error_mm(pairing.space.moving_from_fixed(plan.pose_at(whole.front().node)), pose(far_)),
        20);
    search.memory_budget = plan.candidate_count() * 2;  // Half of what it needs.
    const auto nodes = [](const Peak& peak) {
      return std::tuple(peak.score, peak.node.rotation, peak.node.dilation, peak.node.translation);
    };
    EXPECT_TRUE(
        std::ranges::equal(search_peaks(backend(), plan.shape, search), whole, {}, nodes, nodes));
  });
}

TEST_P(Scores, ThePlannerThinsTheGridToItsBudget) {
  each_pairing([&](const Pairing& pairing) {
    options_.search.effort = Effort::thorough;
    Density density = schedule_for(options_).search.density;
    const GridPlan full = plan_grid(pairing, density).value_or(GridPlan{});
    density.budget_flop = full.flop() / 20;
    const GridPlan thin = plan_grid(pairing, density).value_or(GridPlan{});
    EXPECT_LE(thin.flop(), density.budget_flop);
    EXPECT_GT(thin.step_mm, full.step_mm);
    EXPECT_EQ(thin.rotations.size(), full.rotations.size());
    EXPECT_FALSE(thin.part);
    density.budget_flop = full.flop() / 5000;
    const GridPlan cut = plan_grid(pairing, density).value_or(GridPlan{});
    EXPECT_TRUE(cut.part);
    EXPECT_LE(cut.flop(), density.budget_flop);
    EXPECT_GT(cut.flop(), 0);
  });
}

}  // namespace
}  // namespace ninefold::testing
