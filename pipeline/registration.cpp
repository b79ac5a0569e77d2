#include "pipeline/registration.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "pipeline/looks.h"
#include "pipeline/search/explicit_search.h"
#include "pipeline/search/landscape.h"
#include "pipeline/verdict/verdict.h"

namespace ninefold {
namespace {

/// The finalists of every pairing, ranked.
struct Ranking {
  std::vector<Finalist> ranked;
  double mirror_score = 0;  ///< Of the best reflection, if reflections are only checked.
};

/// `found[i]` holds the candidates of `pairings[i]`.
Ranking weigh_all(Run& run, const std::vector<Pairing>& pairings,
                  const std::vector<std::vector<Candidate>>& found, const Options& options) {
  run.begin("weigh");
  Ranking ranking;
  for (std::size_t i = 0; i < pairings.size(); ++i) {
    if (pairings[i].mirrored && options.model.mirror == Mirror::check) {
      ranking.mirror_score =
          std::max(ranking.mirror_score, found[i].empty() ? 0 : found[i][0].score);
      continue;
    }
    for (Finalist& finalist :
         refine_on_intensity(run, pairings[i], found[i], options.search.refine ? 12 : 0)) {
      ranking.ranked.push_back(std::move(finalist));
    }
  }
  ranking.ranked = rank(std::move(ranking.ranked), options.model.start);
  return ranking;
}

/// Searches every pairing, and again more densely if the outcome is in doubt. The grid that the
/// result describes is that of the pairing with the best candidate.
Ranking search(Run& run, const std::vector<Pairing>& pairings, const Options& options,
               Result& result, const Pairing*& described) {
  std::vector<std::vector<Candidate>> found;
  double best = -HUGE_VAL;
  for (const Pairing& pairing : pairings) {
    Result description;
    found.push_back(first_look(run, pairing, options.search, &description));
    const double score = found.back().empty() ? 0 : found.back().front().score;
    if (score > best && (!pairing.mirrored || options.model.mirror == Mirror::allow)) {
      best = score;
      result = std::move(description);
      described = &pairing;
    }
  }
  Ranking ranking = weigh_all(run, pairings, found, options);
  const Search& how = options.search;
  if (how.refine && !how.local && !how.grid && !doubts(ranking.ranked).empty()) {
    for (std::size_t i = 0; i < pairings.size(); ++i) {
      // A size that is far behind is not the answer hiding.
      if (!found[i].empty() && found[i].front().score > 0.8 * best) {
        found[i] = second_look(run, pairings[i], how.effort, std::move(found[i]));
      }
    }
    ranking = weigh_all(run, pairings, found, options);
  }
  return ranking;
}

void take_rival(std::vector<Finalist>& ranked, int pick) {
  if (pick > 0 && pick >= std::ssize(ranked)) {
    throw InputError(std::format("--pick {}: the search found {} rivals", pick,
                                 std::max<std::ptrdiff_t>(std::ssize(ranked) - 1, 0)));
  }
  if (pick > 0) {
    std::rotate(ranked.begin(), ranked.begin() + pick, ranked.begin() + pick + 1);
  }
}

void record(const Answer& answer, std::span<const Finalist> ranked, Result& result) {
  const PoseSpace& space = answer.pairing.space;
  result.moving_from_fixed = space.moving_from_fixed(answer.pose);
  result.frame = space.frame;
  result.parameters = decompose(result.moving_from_fixed, space.frame);
  // Rounding would leave a held scale or an unused shear a hair from its value.
  for (int axis = 0; axis < 3; ++axis) {
    result.parameters.scale[axis] = space.start.scale[axis] * std::exp(answer.pose.log_scale[axis]);
  }
  result.parameters.shear =
      answer.pose.shear.unaryExpr([](double h) { return std::abs(h) < 1e-12 ? 0 : h; });
  std::ranges::transform(space.freedom.scale, result.scale_held.begin(), std::logical_not());
  result.metric = answer.metric;
  for (const Finalist& finalist : ranked) {
    if (&finalist == &ranked.front()) {
      result.score = finalist.score;
    } else {
      result.rivals.push_back({finalist.moving_from_fixed(), finalist.score,
                               finalist.distance_mm(result.moving_from_fixed)});
    }
  }
}

}  // namespace

std::shared_ptr<const PreparedScan> prepare(Backend& backend, const Scan& scan) {
  return std::make_shared<const PreparedScan>(backend, scan);
}

Result register_scans(Backend& backend, const PreparedScan& fixed, const PreparedScan& moving,
                      const Options& options, const Monitor& monitor) {
  validate(options);
  Run run(backend, monitor);
  Result result;
  const std::vector<Pairing> pairings = pairings_for(fixed, moving, options);
  const Pairing* described = &pairings.front();
  Ranking ranking = search(run, pairings, options, result, described);
  take_rival(ranking.ranked, options.search.pick);

  run.begin("finish");
  if (ranking.ranked.empty()) {
    const Pairing& pairing = pairings.front();
    record({pairing, pairing.space.pose_of(compose(pairing.space.start, pairing.space.frame))}, {},
           result);
    judge_empty(pairing, options, result);
  } else {
    const Finalist& winner = ranking.ranked.front();
    const Metric unrefined =
        options.search.grid ? grid_metric(options.search) : Metric::orientation;
    const Answer answer = options.search.refine ? finish(run, winner, options)
                                                : Answer{*winner.pairing, winner.pose, unrefined};
    record(answer, ranking.ranked, result);
    judge(answer, ranking.ranked, ranking.mirror_score, options, result);
    if (options.search.keep_landscape) {
      mark_landscape(*described, winner, result,
                     result.landscape ? *result.landscape : result.landscape.emplace());
    }
  }
  result.device = backend.name();
  result.seconds = run.finish();
  return result;
}

}  // namespace ninefold
