#include "pipeline/refine/refinement.h"

#include <algorithm>
#include <cmath>

#include "pipeline/score/orientation_score.h"

namespace ninefold {
namespace {

struct Level {
  double step_mm = 0;
  double point_spacing = 1;  ///< In steps.
  Detail detail = Detail::plain;
  int rounds = 0;
  double prior = 0;  ///< How firmly implausible scales are held back.
  // A coarse score can be bought by stretching: left free, true peaks of slabs run to the bounds
  // and are lost. The hold slackens as the step shrinks.
};

Climb climb_for(const Pairing& pairing, const Level& level) {
  const double step = level.step_mm * pairing.other_per_probe;
  return {.rounds = level.rounds,
          .longest_step_mm = 0.8 * step,
          .tolerance_mm = 0.02 * step,
          .prior = {pairing.log_size, 2 * level.prior, level.prior}};
}

void climb_level(Run& run, const Pairing& pairing, const Level& level,
                 std::vector<Candidate>& candidates) {
  Backend& backend = run.backend();
  const PreparedScan& probe = *pairing.probe;
  const PreparedScan& other = *pairing.other;
  const Buffer<const FeaturePoint> points = feature_points(
      backend, probe,
      orientation_features(backend, probe, around_foreground(probe, 1.5 * level.step_mm),
                           level.step_mm, level.detail),
      level.point_spacing * level.step_mm, pairing.space.probe_centre_mm);
  const double step = level.step_mm * pairing.other_per_probe;
  const auto climb_in = [&](const IndexBox& region, std::vector<Candidate>& group) {
    run.climb(pairing.space,
              orientation_score(backend, points,
                                orientation_features(backend, other, region, step, level.detail)),
              climb_for(pairing, level), group);
  };
  // For a small probe in a large scan, features are made only around each candidate.
  const IndexBox whole = around_foreground(other, 1.5 * step);
  const double steps_cubed = whole.volume() * std::pow(other.voxel_mm() / step, 3);
  if (steps_cubed < (level.detail == Detail::fine ? 1.2e5 : 5e5)) {  // About 4 million voxels.
    climb_in(whole, candidates);
    return;
  }
  for (Candidate& candidate : candidates) {
    std::vector<Candidate> alone{candidate};
    climb_in(pairing.reached_by(alone, 3 * step), alone);
    candidate = alone.front();
  }
}

/// The best `count` distinct poses, and the one nearest the start if it is close behind them.
std::vector<Candidate> survivors(const Pairing& pairing, std::vector<Candidate> candidates,
                                 int count) {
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

std::vector<Candidate> refine_peaks(Run& run, const Pairing& pairing,
                                    const CoarseFeatures& features, std::vector<Candidate> peaks) {
  const int count = static_cast<int>(peaks.size());
  const Level first{.step_mm = features.step_mm, .detail = Detail::fine, .rounds = 8, .prior = 3};
  run.climb(pairing.space,
            orientation_score(run.backend(),
                              feature_points(run.backend(), *pairing.probe, features.probe,
                                             first.step_mm, pairing.space.probe_centre_mm),
                              features.other),
            climb_for(pairing, first), peaks);
  peaks = survivors(pairing, std::move(peaks), std::max(count / 3, 8));
  run.tick(0.2);
  const double step_mm = std::min(pairing.radius_mm() / 8, 0.6 * features.step_mm);
  climb_level(run, pairing, {.step_mm = step_mm, .point_spacing = 1.15, .rounds = 12, .prior = 1.5},
              peaks);
  run.tick(0.5);
  peaks = survivors(pairing, std::move(peaks), std::clamp(count / 12, 6, 32));
  return peaks;
}

std::vector<Candidate> refine_finalists(Run& run, const Pairing& pairing,
                                        std::vector<Candidate> candidates) {
  climb_level(
      run, pairing,
      {.step_mm = pairing.radius_mm() / 15, .point_spacing = 1.4, .rounds = 16, .prior = 0.75},
      candidates);
  run.tick(1);
  candidates = survivors(pairing, std::move(candidates), 6);
  return candidates;
}

void refine_at(Run& run, const Pairing& pairing, double step_mm, int rounds,
               std::vector<Candidate>& candidates) {
  climb_level(run, pairing, {.step_mm = step_mm, .point_spacing = 1.4, .rounds = rounds},
              candidates);
}

}  // namespace ninefold
