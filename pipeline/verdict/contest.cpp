#include "pipeline/verdict/contest.h"

#include <algorithm>
#include <cmath>

#include "pipeline/score/orientation_score.h"
#include "pipeline/verdict/evidence.h"

namespace ninefold {
namespace {

/// Whether the true scale may lie beyond this end of the range: 0 is the low, and 1 the high.
bool may_lie_beyond(const Ranking& ranking, const Sizes& sizes, int end) {
  const double sign = end == 0 ? -1 : 1;
  const double limit = sign * std::log(end == 0 ? sizes.min_scale : sizes.max_scale);
  if (!ranking.empty() && (sign * ranking.front().pose.log_scale).maxCoeff() > limit - 0.03) {
    return true;
  }
  // A scan far outside the range may fit nowhere near its end.
  const double apart = sign * std::log(sizes.ratio());
  return is_in_doubt(fit_of(ranking), 0.85) && apart > limit - 0.1 && apart < 0.8;
}

}  // namespace

std::pair<Searched, Ranking> contest(Run& run, std::span<const Pairing> pairings,
                                     const Schedule& schedule) {
  const Pairing& first = pairings.front();
  // For what the grid and refinement will need. Scans keep their interiors, and the run its
  // features.
  const auto prefetch = [](Run& side, const Pairing& pairing, const OrientationLevel& level) {
    return prefetch_features(side, pairing, pairing.radius_mm() / level.steps_per_radius);
  };
  const RefineSchedule& plan = schedule.refine;
  const auto inner = run.aside(
      [&](Run& side) { return prefetch(side, interiors(side.backend(), first), plan.finalists); },
      plan.climbs);
  const auto whole = run.aside(
      [&](Run& side) {
        const double step_mm = first.radius_mm() / schedule.search.density.steps_per_radius;
        return prefetch_features(side, first, step_mm, Detail::fine) &&
               prefetch(side, first, plan.shortlist) && prefetch(side, first, plan.finalists);
      },
      plan.climbs);
  Searched searched = search_each(run, pairings, schedule);
  std::vector<Shortlist>& lists = searched.shortlists;
  Ranking ranking;
  const auto ranked = [&](const std::vector<Shortlist>& all, const RefineSchedule& refine) {
    return rank(run, with_start(run, within_cuts(run, all, refine), refine), refine, ranking);
  };
  ranking = ranked(lists, schedule.refine);
  for (const int end : {0, 1}) {
    const std::optional<Bounds>& wider = schedule.beyond.at(end);
    if (wider && !searched.view.is_partial &&
        may_lie_beyond(ranking, sizes_of(first, schedule.bounds.freedom), end)) {
      std::vector<Shortlist> all =
          search_each(run, make_pairings(first.fixed(), first.moving(), *wider), schedule)
              .shortlists;
      all.insert(all.begin(), lists.begin(), lists.end());
      // Unrelated scans fit a little better at some odd size, which is no reason to leave the
      // range.
      if (Ranking with_wider = ranked(all, schedule.refine); matches(fit_of(with_wider))) {
        ranking = std::move(with_wider);
        lists = std::move(all);
      }
    }
  }
  for (const SecondLook& look : schedule.second_looks) {
    const bool is_needed = !searched.view.is_partial && !ranking.empty() &&
                           is_in_doubt(fit_of(ranking), look.rival_score);
    for (int left = is_needed ? look.most_repeats : 0; left > 0; --left) {
      const Finalist leader = ranking.front();
      look_again(run, lists, leader.moving_from_fixed(), look);
      ranking = ranked(lists, look.refine);
      left = leader.is_at(ranking.front()) ? 0 : left;
    }
  }
  return {std::move(searched), with_leader(std::move(ranking), schedule.refine.pick)};
}

}  // namespace ninefold
