#include "pipeline/refine/ranking.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/refine/refinement.h"
#include "pipeline/score/orientation_score.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

/// Sets the correlation, and a serious finalist's rise. Smooth patches correlate by chance, and
/// misplacing them measures that on the scans themselves.
void measure_correlation(Finalist& finalist, bool is_serious) {
  const Pairing& pairing = finalist.pairing;
  const double away_mm = std::max(3 * finalist.level->step_mm(), 0.12 * pairing.placed_radius_mm());
  std::vector<Trial> trials(is_serious ? 5 : 1, trial_at(pairing.space, finalist.pose));
  for (int i = 0; i + 1 < std::ssize(trials); ++i) {  // To the corners of a tetrahedron.
    const Vector3 corner(i < 2 ? 1 : -1, i % 2 == 0 ? 1 : -1, i % 3 == 0 ? 1 : -1);
    trials[i].placement.other_from_point.pretranslate(away_mm * pairing.other->grid().axes() *
                                                      corner.normalized());
  }
  const std::vector<Correlation> found = finalist.level->correlations(trials);
  finalist.correlation = found.back();
  if (is_serious) {
    finalist.rise =
        found[4].mean - (found[0].mean + found[1].mean + found[2].mean + found[3].mean) / 4;
  }
}

/// There are three witnesses. An outline that fits anywhere along itself gives the cells' relief
/// and the correlation's rise above chance nothing, and neither grows with the overlap. The
/// orientation score does, and keeps a sliver that matches by chance from winning. The powers are
/// those of a logistic fit that told the true pose from the others on 400 real pairs, and the
/// floors keep a witness with nothing to say from deciding by its noise.
double merit_of(double edges, double relief, double rise) {
  constexpr double kUnrelated = 1.15;  // The most that unrelated scans reach, but for a few.
  return std::cbrt(std::max(edges, 1e-9)) * std::sqrt(std::max(relief, 0.0) + 0.02) *
         std::pow(std::max(rise, 0.0) + 0.03, 1.0 / 6) / kUnrelated;
}

/// A serious finalist climbs on the local correlation, and gets its merit.
void weigh(Run& run, Finalist& finalist, bool is_serious, const RefineSchedule& schedule) {
  if (!is_serious) {
    measure_correlation(finalist, false);
    return;
  }
  const Pairing& pairing = finalist.pairing;
  const Pose by_edges = finalist.pose;
  const double step_mm = pairing.radius_mm() / schedule.finalists.steps_per_radius;
  const auto correlate = [&] {
    if (schedule.climbs) {
      const IntensityLevel& level = *finalist.level;
      const PatchLevel& plan = schedule.intensity;
      const ScalePrior prior{pairing.log_size, plan.prior, plan.prior};
      std::vector<Candidate> one{{by_edges, 0}};
      climb(run, pairing.space, level.objective(),
            {plan.rounds, level.step_mm(), plan.tolerance * level.step_mm(), prior}, one);
      finalist.pose = one[0].pose;
    }
    measure_correlation(finalist, true);
  };
  Relief relief;
  run.backend().overlap(correlate, [&] {
    relief = relief_of(cell_shifts(run, pairing, by_edges, step_mm, Nodes::some));
  });
  // A grid's own score may be of another kind, and its node is judged where it stands.
  const double edges = schedule.climbs
                           ? finalist.edges
                           : orientation_score(run, pairing, schedule.finalists, step_mm, by_edges)(
                                 std::vector{trial_at(pairing.space, by_edges)})[0]
                                 .value;
  finalist.merit =
      merit_of(edges, schedule.climbs ? relief.best : relief.still, finalist.rise.value_or(0));
}

}  // namespace

double Finalist::distance_mm(const Affine& other_moving_from_fixed) const {
  const PoseSpace& space = pairing.space;
  const auto from_probe = [&](const Affine& matrix) {
    return space.probe_is_moving ? matrix.inverse() : matrix;
  };
  return rms_distance(from_probe(moving_from_fixed()), from_probe(other_moving_from_fixed),
                      space.probe_centre_mm, space.probe_covariance_mm2);
}

Ranking rank(Run& run, std::span<const Shortlist> shortlists, const RefineSchedule& schedule,
             const Ranking& known) {
  run.begin("weigh");
  Ranking all;
  for (const auto& [pairing, candidates] : shortlists) {
    if (candidates.empty()) {
      continue;
    }
    const PatchLevel& plan = schedule.intensity;
    const auto level = std::make_shared<const IntensityLevel>(
        run.backend(), pairing, candidates,
        std::max(pairing.resolution_mm(), pairing.radius_mm() / plan.steps_per_radius),
        plan.patches);
    for (const Candidate& candidate : candidates) {
      all.push_back({pairing, candidate.pose, {}, level, candidate.score});
    }
  }
  if (all.empty()) {
    return all;
  }
  const auto first = std::ranges::max_element(all, {}, &Finalist::edges);
  const double overlap = std::max(first->pairing.overlap_at(first->pose), 1e-9);
  const double best = first->edges;
  run.backend().host().each(std::ssize(all), [&](std::int64_t i) {
    const auto is_this = [&](const Finalist& old) {
      return old.rise && old.edges == all[i].edges && old.pairing.has_scans_of(all[i].pairing);
    };
    if (const auto old = std::ranges::find_if(known, is_this); old != known.end()) {
      all[i] = *old;
      return;
    }
    // The edges' score grows as the root of the overlap.
    const double share = all[i].pairing.overlap_at(all[i].pose) / overlap;
    const double least = schedule.serious_score * std::sqrt(std::clamp(share, 0.1, 1.0));
    weigh(run, all[i], &all[i] == &*first || all[i].edges >= least * best, schedule);
  });
  for (Finalist& each : all) {
    // One that was far behind on its edges is taken to be as far behind on the rest.
    each.merit =
        each.rise ? each.merit : first->merit * std::max(each.edges, 1e-9) / std::max(best, 1e-9);
    each.score = schedule.climbs ? each.merit * header_prior(each.pairing)(each.pose) : each.edges;
  }
  std::ranges::stable_sort(all, std::greater(), &Finalist::score);
  Ranking ranking;
  for (const Finalist& finalist : all) {
    if (std::ssize(ranking) < schedule.most_ranked &&
        std::ranges::none_of(ranking, [&](const Finalist& kept) { return kept.is_at(finalist); })) {
      ranking.push_back(finalist);
    }
  }
  return ranking;
}

Ranking with_leader(Ranking ranking, int pick) {
  if (pick > 0 && pick >= std::ssize(ranking)) {
    throw InputError(formatted("--pick {}: the search found {} rivals", pick,
                               std::max<std::ptrdiff_t>(std::ssize(ranking) - 1, 0)));
  }
  if (pick > 0) {
    std::rotate(ranking.begin(), ranking.begin() + pick, ranking.begin() + pick + 1);
  }
  return ranking;
}

}  // namespace ninefold
