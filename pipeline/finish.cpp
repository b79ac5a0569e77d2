#include "pipeline/finish.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refinement.h"
#include "pipeline/scale_evidence.h"
#include "pipeline/tune.h"

namespace ninefold {
namespace {

/// Local correlation alone is best where the scans look alike: it ignores bias fields. Where they
/// do not, it can mistake one edge for its neighbour, a PET's cortex for the scalp, which mutual
/// information does not. The share fades in, so that no small change flips the choice.
double share_of_nmi(const Correlation& correlation) {
  return tune("MIX", 1) * std::clamp((tune("M0", 1.2) - correlation.mean) / 0.3, 0.0, 1.0);
}

/// Local correlation plus `share` of mutual information, each relative to its value at `at`.
Objective blended(const IntensityLevel& level, double share, const Trial& at) {
  Objective ncc = level.objective(Metric::ncc);
  if (share == 0) {
    return ncc;
  }
  const Objective nmi = level.objective(Metric::nmi);
  const double weight = share * ncc({&at, 1})[0].value / std::max(nmi({&at, 1})[0].value, 1e-6);
  return [ncc, nmi, weight](std::span<const Trial> trials) {
    std::vector<PlacedScore> scores = ncc(trials);
    const std::vector<PlacedScore> more = nmi(trials);
    for (std::size_t i = 0; i < scores.size(); ++i) {
      scores[i].value += weight * more[i].value;
      scores[i].by_affine += weight * more[i].by_affine;
    }
    return scores;
  };
}

/// An axis is held if the scans leave it loose, and do not clearly speak against the start.
std::array<bool, 3> weak_axes(const Vector3& log_scale, const Vector3& errors) {
  const double kLoose = tune("LOOSE", 0.04);
  std::array<bool, 3> weak{};
  for (int axis = 0; axis < 3; ++axis) {
    weak[axis] =
        errors[axis] > kLoose && std::abs(log_scale[axis]) < tune("HOLD", 2) * errors[axis];
  }
  return weak;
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
  const auto climb_on = [&](const IntensityLevel& level, int rounds, double tolerance) {
    const bool is_blend =
        answer.metric == Metric::automatic || answer.metric == Metric::orientation;
    run.climb(
        space,
        is_blend ? blended(level, share, trial_at(space, pose)) : level.objective(answer.metric),
        {rounds, level.step_mm(), tolerance * level.step_mm()}, best);
  };

  climb_on(*winner.level, 30, 0.01);
  const Vector3 errors = scale_errors(space, *winner.level, pose);
  if (g_err) {
    std::vector<double> x{errors[0],         errors[1],         errors[2],
                          pose.log_scale[0], pose.log_scale[1], pose.log_scale[2]};
    Pose t = pose;
    for (int a = 0; a < 3; ++a) {
      double bs = 0, be = 1e9;
      for (double s = -0.3; s < 0.3; s += 0.004) {
        t.log_scale[a] = s;
        double e = g_err(space.moving_from_fixed(t));
        if (e < be) {
          be = e;
          bs = s;
        }
      }
      t.log_scale[a] = bs;
      x.push_back(bs);
    }
    dump("f1", pairing, best, {x});
  }
  answer.weak_scale = weak_axes(pose.log_scale, errors);
  for (int axis = 0; axis < 3; ++axis) {
    space.freedom.scale[axis] = space.freedom.scale[axis] && !answer.weak_scale[axis];
  }
  space.freedom.shear = options.model.dof == 12;
  if (space.freedom.shear || answer.weak_scale != std::array<bool, 3>{}) {
    pose = space.confined(pose);
    climb_on(*winner.level, 30, 0.01);
  }

  const double last_mm = pairing.resolution_mm();
  if (answer.metric == Metric::orientation) {
    refine_at(run, pairing, std::max(pairing.radius_mm() / 28, 1.5 * last_mm), 40, best);
  } else {
    const double span = winner.level->step_mm() / pairing.other_per_probe / last_mm;
    const int levels = std::max(static_cast<int>(std::ceil(std::log(span) / std::log(3))), 1);
    for (int left = levels - 1; left >= 0; --left) {
      run.tick(1 - (left + 1.0) / (levels + 1));
      const double step_mm = last_mm * std::pow(span, static_cast<double>(left) / levels);
      const IntensityLevel level(run.backend(), pairing,
                                 pairing.reached_by(best, 8 * step_mm * pairing.other_per_probe),
                                 step_mm, left == 0 ? (int)tune("N5", 20000) : 5000);
      climb_on(level, left == 0 ? (int)tune("R5", 40) : 20, left == 0 ? tune("T5", 0.002) : 0.02);
    }
  }
  answer.pose = pose;
  return answer;
}

}  // namespace ninefold
