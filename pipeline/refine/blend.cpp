#include "pipeline/refine/blend.h"

#include <algorithm>

#include "pipeline/score/orientation_score.h"

namespace ninefold {
namespace {

/// A step of under this many of the coarser scan's voxels would show the sharper one's detail
/// against the other's noise.
constexpr double kFinestStep = 1.5;
constexpr double kLeastValue = 1e-6;
/// Under a strong bias field the histogram holds less than this, and must not be made to weigh as
/// if it held more.
constexpr double kLeastInformation = 0.05;

double step_for(const Pairing& pairing, const OrientationLevel& level) {
  return std::max(pairing.radius_mm() / level.steps_per_radius,
                  kFinestStep * pairing.resolution_mm());
}

Objective edge_orientations(Run& run, const Pairing& pairing, const OrientationLevel& level,
                            const Pose& pose) {
  return orientation_score(run, pairing, level, step_for(pairing, level), pose, Detail::faint);
}

/// A pose's local correlation, histogram score and edge orientations.
using Terms = std::array<PlacedScore, 3>;

PlacedScore weighed(const Terms& terms, const std::array<double, 3>& weights) {
  PlacedScore sum;
  for (int i = 0; i < 3; ++i) {
    sum.value += weights[i] * terms[i].value;
    sum.by_affine += weights[i] * terms[i].by_affine;
    sum.by_turn += weights[i] * terms[i].by_turn;
  }
  return sum;
}

}  // namespace

bool prefetch_edges(Run& run, const Pairing& pairing, const OrientationLevel& level) {
  return prefetch_features(run, pairing, step_for(pairing, level), Detail::faint);
}

Objective Blend::on(Run& run, const Pairing& pairing, const IntensityLevel& level,
                    const Pose& pose) const {
  if (!scores.correlation) {
    return scores.orientation ? edge_orientations(run, pairing, orientation, pose)
                              : level.objective(scores.histogram);
  }
  if (is_correlation_alone()) {
    return level.objective();
  }
  const auto terms_at =
      [&backend = run.backend(), &level, scorer = histogram_weight > 0 ? scores.histogram : nullptr,
       edges = orientation_weight > 0 ? edge_orientations(run, pairing, orientation, pose)
                                      : Objective()](std::span<const Trial> trials) {
        std::vector<std::array<PlacedScore, 2>> patches;
        std::vector<PlacedScore> turned(trials.size());
        backend.overlap([&] { patches = level.scores(trials, scorer); },
                        [&] { turned = edges ? edges(trials) : turned; });
        std::vector<Terms> terms;
        terms.reserve(trials.size());
        for (std::size_t i = 0; i < trials.size(); ++i) {
          terms.push_back({patches[i][0], patches[i][1], turned[i]});
        }
        return terms;
      };
  const Trial start = trial_at(pairing.space, pose);
  const Terms first = terms_at({&start, 1}).front();
  const double unit = std::max(first[0].value, kLeastValue);
  const std::array weights{1.0,
                           histogram_weight * unit / std::max(first[1].value, kLeastInformation),
                           orientation_weight * unit / std::max(first[2].value, kLeastValue)};
  return [=](std::span<const Trial> trials) {
    std::vector<PlacedScore> sums;
    const bool is_known = trials.size() == 1 && trials.front() == start;
    for (const Terms& terms : is_known ? std::vector{first} : terms_at(trials)) {
      sums.push_back(weighed(terms, weights));
    }
    return sums;
  };
}

}  // namespace ninefold
