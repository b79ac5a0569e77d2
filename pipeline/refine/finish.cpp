#include "pipeline/refine/finish.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refine/refinement.h"
#include "pipeline/score/covariance.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

/// Local correlation alone is best where the scans look alike: it ignores bias fields. Where they
/// do not, it can mistake one edge for its neighbour, a PET's cortex for the scalp, which mutual
/// information does not. The share fades in, so that no small change flips the choice.
double share_of_nmi(const Correlation& correlation) {
  return 1.5 * std::clamp((1.2 - correlation.mean) / 0.3, 0.0, 1.0);
}

/// If the scores are two, the histogram's is `share` of the correlation at `at`.
Objective blended(const IntensityLevel& level, const Scores& scores, double share,
                  const Trial& at) {
  if (!scores.correlation || scores.histogram == nullptr) {
    return level.objective(scores);
  }
  const auto value = [&](const Scores& part) { return level.objective(part)({&at, 1})[0].value; };
  const Scores ncc{.correlation = true};
  return share == 0
             ? level.objective(ncc)
             : level.objective(scores, share * value(ncc) /
                                           std::max(value({.histogram = scores.histogram}), 1e-6));
}

/// Holds each axis that the scans leave loose at its starting scale, if the fit is then all but as
/// good. Otherwise the data has chosen the scale, however roughly.
std::array<bool, 3> hold_weak_scales(Run& run, const Objective& objective, const Climb& limits,
                                     const FinishSchedule& schedule, const Vector3& errors,
                                     PoseSpace& space, Candidate& best) {
  // Both fits count the same patches.
  const Affine anchor = space.place(best.pose).other_from_point;
  const auto anchored = [&](std::span<const Trial> trials) {
    return objective(std::vector{Trial{trials.front().placement, anchor}});
  };
  const double bar =
      schedule.as_good * anchored(std::vector{trial_at(space, best.pose)}).front().value;
  std::array<bool, 3> held{};
  for (int axis = 0; axis < 3; ++axis) {
    if (errors[axis] > schedule.loose_scale && space.freedom.scale[axis]) {
      PoseSpace narrower = space;
      for (int i = 0; i < 3; ++i) {
        narrower.freedom.scale[i] &= i != axis && !space.freedom.one_scale;
      }
      std::vector<Candidate> tried{{narrower.confined(best.pose), 0}};
      climb(run, narrower, anchored, limits, tried);
      if (tried.front().score >= bar) {
        std::ranges::transform(held, std::array{0, 1, 2}, held.begin(), [&](bool was, int i) {
          return was || space.freedom.scale[i] != narrower.freedom.scale[i];
        });
        space = narrower;
        best = tried.front();
      }
    }
  }
  return held;
}

using ObjectiveOn = std::function<Objective(const IntensityLevel&, const Trial& at)>;

struct Climbed {
  Pose pose;
  Ending ending = Ending::converged;
};

Climbed climb_at(Run& run, const Pairing& pairing, const Pose& pose, const PatchLevel& plan,
                 double step_mm, const ObjectiveOn& objective_on,
                 const std::optional<IndexBox>& probe_region = std::nullopt) {
  std::vector<Candidate> one{{pose, 0}};
  const IntensityLevel level(run.backend(), pairing,
                             pairing.reached_by(one, 8 * step_mm * pairing.other_per_probe),
                             step_mm, plan.patches, probe_region);
  const Ending ending =
      climb(run, pairing.space, objective_on(level, trial_at(pairing.space, pose)),
            {plan.rounds, level.step_mm(), plan.tolerance * level.step_mm()}, one)
          .front();
  return {one.front().pose, ending};
}

/// Patches beside an edge gain by sliding onto it, which moves an outline by a few hundredths of a
/// voxel. With the scans' roles exchanged it moves the other way, so the mean is free of it.
Climbed climb_both_ways(Run& run, const Pairing& pairing, const Pose& pose, const PatchLevel& plan,
                        const ObjectiveOn& objective_on) {
  const PoseSpace& space = pairing.space;
  const auto [there, ending] =
      climb_at(run, pairing, pose, plan, pairing.resolution_mm(), objective_on);
  const Pairing reversed = swapped(pairing);
  const IndexBox shared =
      pairing.reached_by(std::vector{Candidate{there, 0}}, 3 * reversed.resolution_mm());
  const Climbed second =
      climb_at(run, reversed, reversed.space.pose_of(space.moving_from_fixed(there)), plan,
               reversed.resolution_mm(), objective_on, shared);
  const Pose back = space.pose_of(reversed.space.moving_from_fixed(second.pose));
  Step step;
  step << vector_from_rotation(back.rotation * there.rotation.transpose()),
      back.position_mm - there.position_mm, back.log_scale - there.log_scale,
      back.shear - there.shear;
  return {space.moved(there, space.free_steps() * step / 2), std::max(ending, second.ending)};
}

}  // namespace

Answer finish(Run& run, const Finalist& winner, const FinishSchedule& schedule) {
  run.begin("finish");
  Answer answer{.pairing = *winner.pairing, .pose = winner.pose, .metric = schedule.metric};
  if (!schedule.climbs) {
    return answer;
  }
  const Pairing& pairing = answer.pairing;
  PoseSpace& space = answer.pairing.space;
  space.freedom.min_log_scale = schedule.freedom.min_log_scale;
  space.freedom.max_log_scale = schedule.freedom.max_log_scale;
  const double share = share_of_nmi(winner.correlation);
  if (answer.metric == Metric::automatic && share == 0) {
    answer.metric = Metric::ncc;
  }
  std::vector<Candidate> best{{winner.pose, winner.score}};
  Pose& pose = best.front().pose;
  const Scores scores = scores_for(answer.metric);
  const auto objective_on = [&](const IntensityLevel& level, const Trial& at) {
    return blended(level, scores, share, at);
  };

  const IntensityLevel& first = *winner.level;
  const Objective coarse = objective_on(first, trial_at(space, pose));
  const Climb limits{schedule.first.rounds, first.step_mm(),
                     schedule.first.tolerance * first.step_mm()};
  climb(run, space, coarse, limits, best);
  const Vector3 errors =
      pose_covariance(space, first, winner.pose).diagonal().tail<3>().cwiseMax(0).cwiseSqrt();
  answer.weak_scale = hold_weak_scales(run, coarse, limits, schedule, errors, space, best.front());
  if (schedule.freedom.shear) {
    space.freedom.shear = true;
    climb(run, space, coarse, limits, best);
  }

  const double last_mm = pairing.resolution_mm();
  if (scores.ends_on_orientation) {
    const OrientationLevel& level = schedule.orientation;
    const double step_mm = std::max(pairing.radius_mm() / level.steps_per_radius, 1.5 * last_mm);
    answer.ending = climb_level(run, pairing, level, step_mm, best).front();
    answer.pose = pose;
    return answer;
  }
  const double span = first.step_mm() / pairing.other_per_probe / last_mm;
  const int levels =
      std::max(static_cast<int>(std::ceil(std::log(span) / std::log(schedule.most_shrink))), 1);
  for (int left = levels - 1; left > 0; --left) {
    const double step_mm = last_mm * std::pow(span, static_cast<double>(left) / levels);
    pose = climb_at(run, pairing, pose, schedule.middle, step_mm, objective_on).pose;
  }
  run.tick(0.5);
  const Climbed last = climb_both_ways(run, pairing, pose, schedule.last, objective_on);
  answer.pose = last.pose;
  answer.ending = last.ending;
  return answer;
}

}  // namespace ninefold
