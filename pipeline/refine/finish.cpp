#include "pipeline/refine/finish.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refine/refinement.h"
#include "pipeline/verdict/scale_evidence.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

/// Local correlation alone is best where the scans look alike: it ignores bias fields. Where they
/// do not, it can mistake one edge for its neighbour, a PET's cortex for the scalp, which mutual
/// information does not. The share fades in, so that no small change flips the choice.
double share_of_nmi(const Correlation& correlation) {
  return 1.5 * std::clamp((1.2 - correlation.mean) / 0.3, 0.0, 1.0);
}

/// Local correlation plus `share` of mutual information, each relative to its value at `at`.
Objective blended(const IntensityLevel& level, double share, const Trial& at) {
  Objective ncc = level.objective(Metric::ncc);
  if (share == 0) {
    return ncc;
  }
  const Objective nmi = level.objective(Metric::nmi);
  const double weight = share * ncc({&at, 1})[0].value / std::max(nmi({&at, 1})[0].value, 1e-6);
  return level.blend(weight);
}

/// Holds each axis that the scans leave loose at its starting scale, if the fit is then all but as
/// good. Otherwise the data has chosen the scale, however roughly.
std::array<bool, 3> hold_weak_scales(Run& run, const Objective& objective, const Climb& limits,
                                     const Vector3& errors, PoseSpace& space, Candidate& best) {
  constexpr double kLoose = 0.02;  // A standard error of the log scale.
  constexpr double kAsGood = 0.997;
  // Both fits count the same patches.
  const Affine anchor = space.place(best.pose).other_from_point;
  const auto anchored = [&](std::span<const Trial> trials) {
    return objective(std::vector{Trial{trials.front().placement, anchor}});
  };
  const double bar = kAsGood * anchored(std::vector{trial_at(space, best.pose)}).front().value;
  std::array<bool, 3> held{};
  for (int axis = 0; axis < 3; ++axis) {
    if (errors[axis] > kLoose && space.freedom.scale[axis]) {
      PoseSpace narrower = space;
      for (int i = 0; i < 3; ++i) {
        narrower.freedom.scale[i] &= i != axis && !space.freedom.one_scale;
      }
      std::vector<Candidate> tried{{narrower.confined(best.pose), 0}};
      run.climb(narrower, anchored, limits, tried);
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

struct Pass {
  double step_mm = 0;
  int patches = 0;
  double tolerance = 0;  ///< In steps.
  std::optional<IndexBox> probe_region;
};

Pose climb_at(Run& run, const Pairing& pairing, const Pose& pose, const Pass& pass,
              const ObjectiveOn& objective_on) {
  std::vector<Candidate> one{{pose, 0}};
  const IntensityLevel level(run.backend(), pairing,
                             pairing.reached_by(one, 8 * pass.step_mm * pairing.other_per_probe),
                             pass.step_mm, pass.patches, pass.probe_region);
  run.climb(pairing.space, objective_on(level, trial_at(pairing.space, pose)),
            {40, level.step_mm(), pass.tolerance * level.step_mm()}, one);
  return one.front().pose;
}

/// Patches beside an edge gain by sliding onto it, which moves an outline by a few hundredths of a
/// voxel. With the scans' roles exchanged it moves the other way, so the mean is free of it.
Pose climb_both_ways(Run& run, const Pairing& pairing, const Pose& pose,
                     const ObjectiveOn& objective_on) {
  constexpr double kTolerance = 0.002;
  const PoseSpace& space = pairing.space;
  const Pose there = climb_at(
      run, pairing, pose, {pairing.resolution_mm(), kFinePatches, kTolerance, {}}, objective_on);
  const Pairing reversed = swapped(pairing);
  const IndexBox shared =
      pairing.reached_by(std::vector{Candidate{there, 0}}, 3 * reversed.resolution_mm());
  const Pose back = space.pose_of(reversed.space.moving_from_fixed(
      climb_at(run, reversed, reversed.space.pose_of(space.moving_from_fixed(there)),
               {reversed.resolution_mm(), kFinePatches, kTolerance, shared}, objective_on)));
  Step step;
  step << vector_from_rotation(back.rotation * there.rotation.transpose()),
      back.position_mm - there.position_mm, back.log_scale - there.log_scale,
      back.shear - there.shear;
  return space.moved(there, space.free_steps() * step / 2);
}

}  // namespace

Answer finish(Run& run, const Finalist& winner, const Options& options) {
  Answer answer{.pairing = *winner.pairing, .pose = winner.pose, .metric = options.search.metric};
  const Pairing& pairing = answer.pairing;
  PoseSpace& space = answer.pairing.space;
  const Freedom model = freedom_of(options.model);
  space.freedom.min_log_scale = std::min(space.freedom.min_log_scale, model.min_log_scale);
  space.freedom.max_log_scale = std::max(space.freedom.max_log_scale, model.max_log_scale);
  const double share = share_of_nmi(winner.correlation);
  if (answer.metric == Metric::automatic && share == 0) {
    answer.metric = Metric::ncc;
  }
  std::vector<Candidate> best{{winner.pose, winner.score}};
  Pose& pose = best.front().pose;
  const Metric metric = answer.metric == Metric::orientation ? Metric::automatic : answer.metric;
  const auto objective_on = [&](const IntensityLevel& level, const Trial& at) {
    return metric == Metric::automatic ? blended(level, share, at) : level.objective(metric);
  };

  const Objective coarse = objective_on(*winner.level, trial_at(space, pose));
  const Climb limits{30, winner.level->step_mm(), 0.01 * winner.level->step_mm()};
  run.climb(space, coarse, limits, best);
  answer.weak_scale = hold_weak_scales(
      run, coarse, limits, scale_errors(space, *winner.level, winner.pose), space, best.front());
  if (options.model.dof == 12) {
    space.freedom.shear = true;
    run.climb(space, coarse, limits, best);
  }

  const double last_mm = pairing.resolution_mm();
  if (answer.metric == Metric::orientation) {
    refine_at(run, pairing, std::max(pairing.radius_mm() / 28, 1.5 * last_mm), 40, best);
  } else {
    // Steps shrink by at most three times a level.
    const double span = winner.level->step_mm() / pairing.other_per_probe / last_mm;
    const int levels = std::max(static_cast<int>(std::ceil(std::log(span) / std::log(3))), 1);
    for (int left = levels - 1; left > 0; --left) {
      const double step_mm = last_mm * std::pow(span, static_cast<double>(left) / levels);
      pose = climb_at(run, pairing, pose, {step_mm, kCoarsePatches, 0.02, {}}, objective_on);
    }
    run.tick(0.5);
    pose = climb_both_ways(run, pairing, pose, objective_on);
  }
  answer.pose = pose;
  return answer;
}

}  // namespace ninefold
