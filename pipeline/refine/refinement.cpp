#include "pipeline/refine/refinement.h"

#include <algorithm>
#include <cmath>

#include "pipeline/score/orientation_score.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

Climb climb_for(const Pairing& pairing, const OrientationLevel& level, double step_mm) {
  const double step = step_mm * pairing.other_per_probe;
  return {.rounds = level.rounds,
          .longest_step_mm = 0.8 * step,
          .tolerance_mm = 0.02 * step,
          .prior = {pairing.log_size, 2 * level.prior, level.prior},
          .hopeful_score = level.hopeful_score};
}

/// The best distinct poses, with the prior's favour.
std::vector<Candidate> survivors(const Pairing& pairing, const std::vector<Candidate>& candidates,
                                 const OrientationLevel& level, int peaks) {
  return best_distinct(pairing.space, candidates, kSamePose * pairing.placed_radius_mm(),
                       std::clamp(peaks / level.keep_one_in, level.keep_least, level.keep_most),
                       header_prior(pairing));
}

}  // namespace

// Together they stay under the lead that a verdict asks for, so that the headers never make a
// wrong pose confident by themselves.
std::function<double(const Pose&)> header_prior(const Pairing& pairing) {
  constexpr double kUpright = 0.06;
  constexpr double kInPlace = 0.02;  // Equal fits differ by this much through their sample points.
  const PoseSpace& space = pairing.space;
  const Pose start = space.starting_pose();
  return [&pairing, &space, start, placed = space.place(start).other_from_point](const Pose& pose) {
    const double turn = vector_from_rotation(pose.rotation * start.rotation.transpose()).norm();
    const double travel = rms_distance(space.place(pose).other_from_point, placed, Vector3::Zero(),
                                       space.probe_covariance_mm2) /
                          pairing.placed_radius_mm();
    return 1 + kUpright * std::exp(-std::pow(turn, 4)) +
           (pairing.mirrored ? -kInPlace
                             : kInPlace * std::exp(-std::pow(travel / kSamePose / 2, 2)));
  };
}

void climb_level(Run& run, const Pairing& pairing, const OrientationLevel& level, double step_mm,
                 std::vector<Candidate>& candidates) {
  const auto climb_together = [&](std::vector<Candidate>& group) {
    climb(run, pairing.space, orientation_score(run, pairing, level, step_mm, group.front().pose),
          climb_for(pairing, level, step_mm), group);
  };
  if (is_other_whole(pairing, step_mm)) {
    climb_together(candidates);
    return;
  }
  probe_features(run, pairing, step_mm);  // Once, for all.
  run.backend().host().each(std::ssize(candidates), [&](std::int64_t i) {
    std::vector<Candidate> alone{candidates[i]};
    climb_together(alone);
    candidates[i] = alone.front();
  });
}

std::vector<Candidate> refine_peaks(Run& run, const Pairing& pairing, Candidates found,
                                    const RefineSchedule& schedule) {
  std::vector<Candidate>& peaks = found.poses;
  if (!schedule.climbs || peaks.empty()) {
    return std::move(peaks);
  }
  run.begin("refine");
  const CoarseFeatures& features = found.features;
  const int count = static_cast<int>(peaks.size());
  climb(run, pairing.space,
        orientation_score(run.backend(),
                          feature_points(run.backend(), pairing, features.probe,
                                         schedule.peaks.point_spacing * features.step_mm),
                          features.other),
        climb_for(pairing, schedule.peaks, features.step_mm), peaks);
  peaks = survivors(pairing, peaks, schedule.peaks, count);
  run.tick(0.2);
  const OrientationLevel& level = schedule.shortlist;
  climb_level(run, pairing, level,
              std::min(pairing.radius_mm() / level.steps_per_radius, 0.6 * features.step_mm),
              peaks);
  run.tick(0.5);
  return survivors(pairing, peaks, level, count);
}

std::vector<Candidate> refine_finalists(Run& run, const Pairing& pairing,
                                        std::vector<Candidate> candidates,
                                        const RefineSchedule& schedule) {
  const OrientationLevel& level = schedule.finalists;
  if (!schedule.climbs || candidates.empty()) {
    return best_distinct(pairing.space, candidates, kSamePose * pairing.placed_radius_mm(),
                         level.keep_most);
  }
  climb_level(run, pairing, level, pairing.radius_mm() / level.steps_per_radius, candidates);
  run.tick(1);
  return survivors(pairing, candidates, level, 0);
}

}  // namespace ninefold
