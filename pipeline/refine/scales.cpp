#include "pipeline/refine/scales.h"

#include <algorithm>
#include <cmath>

namespace ninefold {

namespace {

/// The best pose near `from` with only these scales free, and its share of the free fit's score.
Candidate fit_with(Run& run, PoseSpace space, const FreeFit& fit, const std::array<bool, 3>& fitted,
                   const Pose& from, const PatchLevel& plan) {
  const Trial free = trial_at(space, fit.pose);
  const auto anchored = [&](std::span<const Trial> trials) {  // Both count the same patches.
    return fit.objective(std::vector{Trial{trials.front().placement, free.anchor}});
  };
  space.freedom.scale = fitted;
  std::vector<Candidate> tried{{space.confined(from), 0}};
  const double step_mm = fit.level->step_mm();
  climb(run, space, anchored, {plan.rounds, step_mm, plan.tolerance * step_mm}, tried);
  return {tried.front().pose, tried.front().score / anchored({&free, 1}).front().value};
}

}  // namespace

bool may_hold_scales(const Freedom& freedom) {
  return freedom.scale != std::array<bool, 3>{} && freedom.min_log_scale <= 0 &&
         freedom.max_log_scale >= 0;
}

std::optional<Pose> rigid_if_as_good(Run& run, const PoseSpace& space, const FreeFit& fit,
                                     const FinishSchedule& schedule) {
  if (fit.pose.log_scale.cwiseAbs().maxCoeff() > schedule.most_false_scale) {
    return std::nullopt;
  }
  const Candidate rigid = fit_with(run, space, fit, {}, fit.pose, schedule.first);
  const Trial free = trial_at(space, fit.pose);
  const std::vector<Correlation> both =
      fit.level->correlations(std::vector{Trial{space.place(rigid.pose), free.anchor}, free});
  const bool is_as_good = rigid.score > schedule.rigid_enough[0] &&
                          both[0].total > schedule.rigid_enough[1] * both[1].total;
  return is_as_good ? std::optional(rigid.pose) : std::nullopt;
}

Scales without_weak_scales(Run& run, const PoseSpace& space, const FreeFit& fit,
                           const Matrix9& covariance, const FinishSchedule& schedule) {
  Scales scales{space.freedom.scale, fit.pose};
  for (int axis = 0; axis < 3 && may_hold_scales(space.freedom); ++axis) {
    if (scales.fitted[axis] && covariance(6 + axis, 6 + axis) > std::pow(schedule.loose_scale, 2)) {
      std::array<bool, 3> fewer = space.freedom.one_scale ? std::array<bool, 3>{} : scales.fitted;
      fewer[axis] = false;
      const Candidate tried = fit_with(run, space, fit, fewer, scales.pose, schedule.first);
      scales = tried.score >= schedule.as_good ? Scales{fewer, tried.pose} : scales;
    }
  }
  return scales;
}

}  // namespace ninefold
