#include "pipeline/refine/finish.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refine/blend.h"
#include "pipeline/refine/scales.h"
#include "pipeline/score/covariance.h"
#include "pipeline/score/orientation_score.h"

namespace ninefold {
namespace {

/// From 0 at the first end to 1 at the second, so that no small change flips a choice.
double fade(double value, const std::array<double, 2>& ends) {
  return std::clamp((value - ends[0]) / (ends[1] - ends[0]), 0.0, 1.0);
}

struct Climbed {
  Pose pose;
  std::shared_ptr<const IntensityLevel> level;
};

Climb limits_of(const PatchLevel& plan, const IntensityLevel& level) {
  return {.rounds = plan.rounds,
          .longest_step_mm = level.step_mm(),
          .tolerance_mm = std::max(plan.tolerance * level.step_mm(), plan.enough_mm),
          .first_step = plan.first_step};
}

Climbed climb_on(Run& run, const Pairing& pairing, const Pose& pose, const PatchLevel& plan,
                 std::shared_ptr<const IntensityLevel> level, const Objective& objective) {
  std::vector<Candidate> one{{pose, 0}};
  climb(run, pairing.space, objective, limits_of(plan, *level), one);
  return {one.front().pose, std::move(level)};
}

Climbed climb_at(Run& run, const Pairing& pairing, const Pose& pose, const PatchLevel& plan,
                 double step_mm, const Blend& blend) {
  const auto level = std::make_shared<const IntensityLevel>(
      run.backend(), pairing, std::vector{Candidate{pose, 0}}, step_mm, plan.patches,
      pairing.shared_at(pose));
  return climb_on(run, pairing, pose, plan, level, blend.on(run, pairing, *level, pose));
}

/// Patches beside an edge gain by sliding onto it, and the orientation score by shrinking the
/// probe. With the scans' roles exchanged both pull the other way, so the mean of the two is free
/// of them.
Climbed climb_back(Run& run, const Pairing& pairing, const Pose& from, const PatchLevel& plan,
                   Blend blend) {
  const PoseSpace& space = pairing.space;
  Pairing reversed = swapped(pairing);
  reversed.probe_bounds.clamp(pairing.reached_by(std::vector{Candidate{from, 0}}, 0));
  if (reversed.probe_bounds.isEmpty()) {
    return {from, nullptr};
  }
  blend.orientation.steps_per_radius *= reversed.radius_mm() / pairing.placed_radius_mm();
  Climbed back = climb_at(run, reversed, reversed.space.pose_of(space.moving_from_fixed(from)),
                          plan, reversed.resolution_mm(), blend);
  back.pose = space.pose_of(reversed.space.moving_from_fixed(back.pose));
  return back;
}

Pose halfway(const PoseSpace& space, const Pose& a, const Pose& b) {
  return space.moved(a, space.free_steps() * space.step_between(a, b) / 2);
}

}  // namespace

Answer finish(Run& run, const Finalist& winner, const FinishSchedule& schedule,
              const std::function<bool()>& is_one_individual) {
  run.begin("finish");
  Answer answer{.pairing = winner.pairing, .pose = winner.pose, .metric = schedule.metric};
  if (!schedule.climbs) {
    return answer;
  }
  answer.pairing = broadened(run.backend().host(), winner.pairing, winner.pose);
  const Pairing& pairing = answer.pairing;
  PoseSpace& space = answer.pairing.space;
  space.freedom.min_log_scale = schedule.freedom.min_log_scale;
  space.freedom.max_log_scale = schedule.freedom.max_log_scale;

  const auto edges_ahead =
      run.aside([pairing, &schedule](
                    Run& side) { return prefetch_edges(side, pairing, schedule.orientation); },
                scores_for(schedule.metric).orientation &&
                    fade(winner.correlation.mean, schedule.not_close) > 0);

  // How firmly the local correlation places the scans by itself decides what else is needed.
  const double first_mm = winner.level->step_mm() / pairing.other_per_probe;
  const Scores ncc{.correlation = true};
  const Climbed alone = pairing.probe_bounds.isApprox(winner.pairing.probe_bounds)
                            ? climb_on(run, pairing, winner.pose, schedule.first, winner.level,
                                       winner.level->objective())
                            : climb_at(run, pairing, winner.pose, schedule.first, first_mm,
                                       {.scores = ncc, .orientation = {}});
  const Matrix9 covariance = pose_covariance(space, *alone.level, alone.pose);
  const double loose_mm =
      std::sqrt(space.movement(alone.pose).topLeftCorner<9, 9>().cwiseProduct(covariance).sum());
  const double unlikeness = fade(winner.correlation.mean, schedule.unlike);
  const double looseness = fade(winner.correlation.mean, schedule.not_close) *
                           fade(loose_mm / pairing.placed_radius_mm(), schedule.loose_pose);
  Pose& pose = answer.pose;
  Blend blend{.scores = scores_for(schedule.metric), .orientation = schedule.orientation};
  if (pairing.overlap_at(winner.pose) > schedule.whole_overlap) {
    blend.orientation.margin.reset();
  }
  // Where the scans share little but an outline, edges would draw it to its neighbour's.
  const bool has_detail = winner.rise.value_or(1) > schedule.least_rise * winner.correlation.mean;
  Objective objective;
  const auto reweigh = [&] {
    const bool edges_lead = has_detail && space.freedom.scale == std::array<bool, 3>{};
    if (schedule.metric == Metric::automatic) {
      blend.histogram_weight =
          schedule.histogram_weight * unlikeness * (edges_lead ? 1 - looseness : 1);
      blend.orientation_weight =
          looseness * looseness *
          (edges_lead ? schedule.orientation_weight : schedule.orientation_weight_scaled);
    }
    pose = space.confined(pose);
    objective = blend.on(run, pairing, *alone.level, pose);
  };
  const auto refit = [&] {
    pose = climb_on(run, pairing, pose, schedule.first, alone.level, objective).pose;
  };
  pose = unlikeness + looseness > 0 ? winner.pose : alone.pose;
  reweigh();
  if (blend.is_correlation_alone()) {
    pose = alone.pose;
  } else {
    refit();
  }
  answer.metric = blend.is_correlation_alone() ? Metric::ncc : answer.metric;
  const Pose free = pose;
  answer.is_rigid = may_hold_scales(space.freedom) && !pairing.is_interior &&
                    is_outlines_doing(pairing, free, looseness) && is_one_individual();
  const Scales scales =
      answer.is_rigid
          ? Scales{{}, free}
          : without_weak_scales(run, space, objective, limits_of(schedule.first, *alone.level),
                                free, covariance, is_one_individual);
  std::ranges::transform(space.freedom.scale, scales.fitted, answer.weak_scale.begin(),
                         std::not_equal_to());
  space.freedom.scale = scales.fitted;
  space.freedom.shear = schedule.freedom.shear;
  pose = scales.pose;
  if (answer.is_rigid || space.freedom.shear) {
    reweigh();
    refit();
  }
  const double held_mm =
      answer.weak_scale == std::array<bool, 3>{} ? 0 : movement_mm(pairing, pose, free);

  // Steps far smaller than the standard error gain nothing.
  PatchLevel middle = schedule.middle;
  PatchLevel last = schedule.last;
  middle.enough_mm = last.enough_mm = 0.05 * std::min(loose_mm, alone.level->step_mm());
  const double last_mm = pairing.resolution_mm();
  const double span = first_mm / last_mm;
  const int levels =
      std::max(static_cast<int>(std::ceil(std::log(span) / std::log(schedule.most_shrink))), 1);
  for (int left = levels - 1; left > 0; --left) {
    const double step_mm = last_mm * std::pow(span, static_cast<double>(left) / levels);
    pose = climb_at(run, pairing, pose, middle, step_mm, blend).pose;
  }
  run.tick(0.5);
  Climbed there;
  Climbed back;
  double scatter_mm = 0;
  // Noise, and anatomy that disagrees, show in the covariance. A score's own bias shows in how far
  // a second opinion lies: the correlation's alone where others outweigh it, and the way back's.
  const auto climb_there = [&] {
    there = climb_at(run, pairing, pose, last, last_mm, blend);
    const Climbed& own = looseness > 0 ? alone : there;
    const bool is_known = looseness > 0 && answer.weak_scale == std::array<bool, 3>{};
    scatter_mm = movement_mm(pairing, pose,
                             is_known ? covariance : pose_covariance(space, *own.level, own.pose));
    there.level.reset();
  };
  run.backend().overlap(climb_there, [&] { back = climb_back(run, pairing, pose, last, blend); });
  if (scatter_mm > kSamePose * pairing.radius_mm()) {  // Another score may hold what that cannot.
    const Objective all = blend.on(run, pairing, *alone.level, pose);
    scatter_mm = std::min(
        scatter_mm, movement_mm(pairing, pose, pose_covariance(space, *alone.level, pose, all)));
  }
  pose = back.level ? halfway(space, there.pose, back.pose) : there.pose;
  // Even a tight fit is in doubt if another score has led it well away from the correlation's.
  const double apart_mm = movement_mm(pairing, pose, alone.pose);
  const double bias_mm =
      std::hypot(movement_mm(pairing, pose, there.pose),
                 std::max({held_mm, looseness * apart_mm, apart_mm - alone.level->step_mm()}));
  answer.uncertainty_mm =
      std::min(std::hypot(scatter_mm, bias_mm), pairing.fixed().anatomy().radius_mm);
  return answer;
}

}  // namespace ninefold
