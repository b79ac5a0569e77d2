#include "pipeline/looks.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refine/refinement.h"
#include "pipeline/search/explicit_search.h"

namespace ninefold {
namespace {

/// Plans a grid, scores it and picks its peaks; then refines them, if the search does.
std::vector<Candidate> look(Run& run, const Pairing& pairing, const Density& density,
                            const Search& search, Result* result) {
  run.begin("plan");
  const std::optional<GridPlan> plan = plan_grid(pairing, density);
  if (!plan) {
    return {};
  }
  run.begin("features");
  const CoarseFeatures features = coarse_features(run.backend(), pairing, plan->step_mm);

  run.begin("grid");
  // The more places there are for a small probe, the more false peaks outrank the true one.
  const double places = static_cast<double>(plan->shape.translation_count()) /
                        std::pow(pairing.radius_mm() / plan->step_mm, 3);
  const int count = static_cast<int>(density.peaks * std::clamp(places / 30, 1.0, 4.0));
  Projections projections;
  const bool projects = result != nullptr && (search.keep_landscape || search.keep_fitness);
  std::vector<Candidate> peaks = search_grid(run.backend(), pairing, *plan, features, count,
                                             run.ticker(), projects ? &projections : nullptr);
  if (result != nullptr) {
    describe_grid(pairing, *plan, projections, search, *result);
  }
  if (!search.refine) {
    return peaks;
  }
  run.begin("refine");
  peaks.push_back({pairing.space.starting_pose(), 0});
  return refine_peaks(run, pairing, features, std::move(peaks));
}

/// For poses that come from no planned grid.
std::vector<Candidate> refine_given(Run& run, const Pairing& pairing,
                                    std::vector<Candidate> poses) {
  // Scans too unlike in size for a grid are too unlike for its features.
  const std::optional<GridPlan> plan = plan_grid(pairing, density_for(Effort::fast));
  if (!plan || poses.empty()) {
    return {};
  }
  run.begin("refine");
  for (Candidate& candidate : poses) {
    candidate.pose = pairing.space.confined(candidate.pose);
  }
  return refine_peaks(run, pairing, coarse_features(run.backend(), pairing, plan->step_mm),
                      std::move(poses));
}

}  // namespace

std::vector<Pairing> pairings_for(const PreparedScan& fixed, const PreparedScan& moving,
                                  const Options& options) {
  const Search& search = options.search;
  if (!search.local && !search.grid) {
    return make_pairings(fixed, moving, options.model);
  }
  std::vector<Pairing> pairings{make_pairing(fixed, moving, options.model, 0)};
  if (search.grid) {
    Freedom& freedom = pairings.front().space.freedom;
    for (const GridAxis& axis : search.grid->scale) {
      if (axis.count > 1 || axis.first != 1) {  // The caller's own nodes are always in range.
        freedom.min_log_scale =
            std::min({freedom.min_log_scale, std::log(axis.first), std::log(axis.last)});
        freedom.max_log_scale =
            std::max({freedom.max_log_scale, std::log(axis.first), std::log(axis.last)});
      }
    }
  }
  if (options.model.mirror != Mirror::off) {
    pairings.push_back(mirrored(pairings.front()));
  }
  return pairings;
}

std::vector<Candidate> first_look(Run& run, const Pairing& pairing, const Search& search,
                                  Result* result) {
  std::vector<Candidate> found;
  if (search.local) {
    found = refine_given(run, pairing, {{pairing.space.starting_pose(), 0}});
  } else if (search.grid) {
    found = search_explicit_grid(run, pairing, *search.grid, search, result);
    if (search.refine) {
      found = refine_given(run, pairing, std::move(found));
    }
  } else {
    found = look(run, pairing, density_for(search.effort), search, result);
  }
  if (!search.refine) {
    return best_distinct(pairing.space, std::move(found), kSamePose * pairing.placed_radius_mm(),
                         6);
  }
  return found.empty() ? found : refine_finalists(run, pairing, std::move(found));
}

std::vector<Candidate> second_look(Run& run, const Pairing& pairing, Effort effort,
                                   std::vector<Candidate> earlier) {
  for (const Candidate& found : look(run, pairing, denser_than(effort), {}, nullptr)) {
    earlier.push_back(found);
  }
  // A probe that is not the smaller scan wastes samples, but ranks the false peaks differently.
  const Pairing reversed = swapped(pairing);
  if (effort != Effort::fast && reversed.radius_mm() < 1.6 * pairing.placed_radius_mm()) {
    for (const Candidate& found : look(run, reversed, denser_than(effort), {}, nullptr)) {
      earlier.push_back({pairing.space.pose_of(reversed.space.moving_from_fixed(found.pose)), 0});
    }
  }
  return earlier.empty() ? earlier : refine_finalists(run, pairing, std::move(earlier));
}

}  // namespace ninefold
