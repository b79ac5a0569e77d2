#include "pipeline/refine/refinement.h"

#include <algorithm>
#include <cmath>

#include "pipeline/score/orientation_score.h"

namespace ninefold {
namespace {

Climb climb_for(const Pairing& pairing, const OrientationLevel& level, double step_mm) {
  const double step = step_mm * pairing.other_per_probe;
  return {.rounds = level.rounds,
          .longest_step_mm = 0.8 * step,
          .tolerance_mm = 0.02 * step,
          .prior = {pairing.log_size, 2 * level.prior, level.prior}};
}

/// The best distinct poses, and the one nearest the start if it is close behind them.
std::vector<Candidate> survivors(const Pairing& pairing, std::vector<Candidate> candidates,
                                 const OrientationLevel& level, int peaks) {
  const int count = std::clamp(peaks / level.keep_one_in, level.keep_least, level.keep_most);
  const PoseSpace& space = pairing.space;
  const Affine start = space.place(space.starting_pose()).other_from_point;
  const auto from_start = [&](const Candidate& candidate) {
    return rms_distance(space.place(candidate.pose).other_from_point, start, Vector3::Zero(),
                        space.probe_covariance_mm2);
  };
  if (candidates.empty()) {
    return {};
  }
  const Candidate nearest = *std::ranges::min_element(candidates, {}, from_start);
  const double same_mm = kSamePose * pairing.placed_radius_mm();
  std::vector<Candidate> kept = best_distinct(space, std::move(candidates), same_mm, count);
  if (from_start(nearest) < 2 * same_mm && nearest.score > 0.9 * kept.front().score) {
    kept.push_back(nearest);
    kept = best_distinct(space, kept, same_mm, count + 1);
  }
  return kept;
}

}  // namespace

std::vector<Ending> climb_level(Run& run, const Pairing& pairing, const OrientationLevel& level,
                                double step_mm, std::vector<Candidate>& candidates) {
  Backend& backend = run.backend();
  const PreparedScan& probe = *pairing.probe;
  const PreparedScan& other = *pairing.other;
  const Buffer<const FeaturePoint> points =
      feature_points(backend, probe,
                     orientation_features(backend, probe, around_foreground(probe, 1.5 * step_mm),
                                          step_mm, Detail::plain),
                     level.point_spacing * step_mm, pairing.space.probe_centre_mm);
  const double step = step_mm * pairing.other_per_probe;
  const auto climb_in = [&](const IndexBox& region, std::vector<Candidate>& group) {
    return climb(
        run, pairing.space,
        orientation_score(backend, points,
                          orientation_features(backend, other, region, step, Detail::plain)),
        climb_for(pairing, level, step_mm), group);
  };
  // For a small probe in a large scan, features are made only around each candidate.
  constexpr double kMostSteps = 5e5;  // About 4 million voxels.
  const IndexBox whole = around_foreground(other, 1.5 * step);
  if (whole.volume() * std::pow(other.voxel_mm() / step, 3) < kMostSteps) {
    return climb_in(whole, candidates);
  }
  std::vector<Ending> endings;
  for (Candidate& candidate : candidates) {
    std::vector<Candidate> alone{candidate};
    endings.push_back(climb_in(pairing.reached_by(alone, 3 * step), alone).front());
    candidate = alone.front();
  }
  return endings;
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
                          feature_points(run.backend(), *pairing.probe, features.probe,
                                         schedule.peaks.point_spacing * features.step_mm,
                                         pairing.space.probe_centre_mm),
                          features.other),
        climb_for(pairing, schedule.peaks, features.step_mm), peaks);
  peaks = survivors(pairing, std::move(peaks), schedule.peaks, count);
  run.tick(0.2);
  const OrientationLevel& level = schedule.shortlist;
  climb_level(run, pairing, level,
              std::min(pairing.radius_mm() / level.steps_per_radius, 0.6 * features.step_mm),
              peaks);
  run.tick(0.5);
  return survivors(pairing, std::move(peaks), level, count);
}

std::vector<Candidate> refine_finalists(Run& run, const Pairing& pairing,
                                        std::vector<Candidate> candidates,
                                        const RefineSchedule& schedule) {
  const OrientationLevel& level = schedule.finalists;
  if (!schedule.climbs || candidates.empty()) {
    return best_distinct(pairing.space, std::move(candidates),
                         kSamePose * pairing.placed_radius_mm(), level.keep_most);
  }
  climb_level(run, pairing, level, pairing.radius_mm() / level.steps_per_radius, candidates);
  run.tick(1);
  return survivors(pairing, std::move(candidates), level, 0);
}

}  // namespace ninefold
