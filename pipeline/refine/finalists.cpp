#include "pipeline/refine/finalists.h"

#include <algorithm>

#include "pipeline/refine/refinement.h"

namespace ninefold {

double Finalist::distance_mm(const Affine& other_moving_from_fixed) const {
  const PoseSpace& space = pairing->space;
  const auto from_probe = [&](const Affine& matrix) {
    return space.probe_is_moving ? matrix.inverse() : matrix;
  };
  return rms_distance(from_probe(moving_from_fixed()), from_probe(other_moving_from_fixed),
                      space.probe_centre_mm, space.probe_covariance_mm2);
}

std::vector<Finalist> refine_on_intensity(Run& run, const Pairing& pairing,
                                          std::vector<Candidate> candidates, int rounds) {
  constexpr double kSerious = 0.7;  // Of the best score.
  std::vector<Finalist> finalists;
  finalists.reserve(candidates.size());
  for (const Candidate& candidate : candidates) {
    finalists.push_back({&pairing, candidate.pose, candidate.score, {}, nullptr});
  }
  if (candidates.empty()) {
    return finalists;
  }
  const double step_mm = std::max(pairing.resolution_mm(), pairing.radius_mm() / 28);
  const auto level = std::make_shared<const IntensityLevel>(
      run.backend(), pairing, pairing.reached_by(candidates, 8 * step_mm * pairing.other_per_probe),
      step_mm, kCoarsePatches);
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return candidate.score < std::min(kSerious * finalists.front().score, finalists.front().score);
  });
  if (rounds > 0) {
    run.climb(pairing.space, level->objective(Metric::ncc),
              {rounds, level->step_mm(), 0.03 * level->step_mm(), {pairing.log_size, 0.25, 0.25}},
              candidates);
  }
  std::vector<Trial> trials;
  trials.reserve(candidates.size());
  for (const Candidate& candidate : candidates) {
    trials.push_back(trial_at(pairing.space, candidate.pose));
  }
  const std::vector<Correlation> correlations = level->correlations(trials);
  for (std::size_t i = 0; i < finalists.size(); ++i) {
    finalists[i].level = level;
    if (i < candidates.size()) {
      finalists[i].pose = candidates[i].pose;
      finalists[i].correlation = correlations[i];
    }
  }
  return finalists;
}

std::vector<Finalist> rank(std::vector<Finalist> finalists, const Affine& start) {
  constexpr double kTie = 0.98;  // Equal fits differ by this much through their sample points.
  constexpr std::size_t kMost = 6;
  std::ranges::stable_sort(finalists, std::greater(), &Finalist::score);
  if (finalists.empty()) {
    return finalists;
  }
  const auto tied_end =
      std::find_if(finalists.begin() + 1, finalists.end(),
                   [&](const Finalist& f) { return f.score < kTie * finalists.front().score; });
  const auto first =
      std::ranges::min_element(finalists.begin(), tied_end, {}, [&](const Finalist& f) {
        // Only the start's own neighbourhood has a claim, and after it the start's handedness.
        const double radii = f.distance_mm(start) / f.pairing->placed_radius_mm();
        return std::min(radii, 2 * kSamePose) + (f.pairing->mirrored ? 1 : 0);
      });
  std::rotate(finalists.begin(), first, first + 1);
  std::vector<Finalist> kept;
  for (const Finalist& finalist : finalists) {
    if (kept.size() < kMost && std::ranges::none_of(kept, [&](const Finalist& better) {
          return better.distance_mm(finalist.moving_from_fixed()) <
                 kSamePose * better.pairing->placed_radius_mm();
        })) {
      kept.push_back(finalist);
    }
  }
  return kept;
}

}  // namespace ninefold
