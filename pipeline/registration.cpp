#include "pipeline/registration.h"

#include <algorithm>
#include <cmath>

#include "pipeline/refine/refinement.h"
#include "pipeline/search/landscape.h"
#include "pipeline/verdict/evidence.h"

namespace ninefold {
namespace {

struct Searched {
  std::vector<Shortlist> shortlists;
  // Of the pairing with the best candidate that may be the answer.
  const Pairing* leading = nullptr;
  double best_score = -HUGE_VAL;
  GridView view;
};

/// One pairing at a time, so that only one's features are held.
Searched search_each(Run& run, std::span<const Pairing> pairings, const Schedule& schedule) {
  Searched searched;
  for (const Pairing& pairing : pairings) {
    Candidates found = search(run, pairing, schedule.search);
    GridView view = std::move(found.view);
    std::vector<Candidate> few = refine_peaks(run, pairing, std::move(found), schedule.refine);
    const Shortlist& shortlist = searched.shortlists.emplace_back(
        &pairing, refine_finalists(run, pairing, std::move(few), schedule.refine));
    if (shortlist.best_score() > searched.best_score &&
        (!pairing.mirrored || schedule.bounds.mirror == Mirror::allow)) {
      searched.leading = &pairing;
      searched.best_score = shortlist.best_score();
      searched.view = std::move(view);
    }
  }
  return searched;
}

/// A denser grid, from each scan's side, whose finds compete with the earlier ones.
std::vector<Shortlist> search_again(Run& run, const Searched& earlier, const SecondSearch& second,
                                    const RefineSchedule& refine) {
  std::vector<Shortlist> shortlists = earlier.shortlists;
  for (Shortlist& shortlist : shortlists) {
    if (shortlist.best_score() <= std::max(second.least_score * earlier.best_score, 0.0)) {
      continue;
    }
    const Pairing& pairing = *shortlist.pairing;
    std::vector<Candidate>& all = shortlist.candidates;
    const auto look = [&](const Pairing& side) {
      return refine_peaks(run, side, search(run, side, second.search), refine);
    };
    std::ranges::move(look(pairing), std::back_inserter(all));
    const Pairing reversed = swapped(pairing);
    if (reversed.radius_mm() < second.most_size_ratio * pairing.placed_radius_mm()) {
      for (const Candidate& found : look(reversed)) {
        all.push_back({pairing.space.pose_of(reversed.space.moving_from_fixed(found.pose)), 0});
      }
    }
    all = refine_finalists(run, pairing, std::move(all), refine);
  }
  return shortlists;
}

bool is_in_doubt(const Ranking& ranking) {
  return ranking.finalists.empty() ||
         !doubts(measure_fit(ranking, ranking.finalists.front().pose)).empty();
}

Answer unmoved(const Pairing& pairing) {
  return {pairing, pairing.space.pose_of(compose(pairing.space.start, pairing.space.frame))};
}

Result result_of(const Answer& answer, const Ranking& ranking, const Evidence& evidence,
                 Searched searched, const Schedule& schedule, Run& run) {
  Result result;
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

  Judgement judgement = judge(evidence);
  result.verdict = judgement.verdict;
  result.reasons = std::move(judgement.reasons);
  result.warnings = std::move(judgement.warnings);
  result.overlap = evidence.overlap;
  result.grid = std::move(searched.view.summary);
  result.fitness = std::move(searched.view.fitness);
  if (!ranking.finalists.empty()) {
    const Finalist& leader = ranking.finalists.front();
    result.score = leader.score;
    for (const Finalist& rival : std::span(ranking.finalists).subspan(1)) {
      result.rivals.push_back(
          {rival.moving_from_fixed(), rival.score, rival.distance_mm(result.moving_from_fixed)});
    }
    if (schedule.search.keep_landscape) {
      result.landscape = marked(std::move(searched.view.landscape).value_or(Landscape{}),
                                *searched.leading, *leader.pairing, *leader.level, result);
    }
  }
  result.device = run.backend().name();
  result.seconds = run.finish();
  return result;
}

}  // namespace

void validate(const Options& options) { schedule_for(options); }

std::shared_ptr<const PreparedScan> prepare(Backend& backend, const Scan& scan) {
  return std::make_shared<const PreparedScan>(backend, scan);
}

Result register_scans(Backend& backend, const PreparedScan& fixed, const PreparedScan& moving,
                      const Options& options, const Monitor& monitor) {
  const Schedule schedule = schedule_for(options);
  Run run(backend, monitor);
  const std::vector<Pairing> pairings = make_pairings(fixed, moving, schedule.bounds);

  Searched searched = search_each(run, pairings, schedule);
  Ranking ranking = rank(run, searched.shortlists, schedule.bounds, schedule.refine);
  if (schedule.second_search && is_in_doubt(ranking)) {
    ranking = rank(run, search_again(run, searched, *schedule.second_search, schedule.refine),
                   schedule.bounds, schedule.refine);
  }
  ranking = with_leader(std::move(ranking), schedule.refine.pick);

  const Answer answer = ranking.finalists.empty()
                            ? unmoved(pairings.front())
                            : finish(run, ranking.finalists.front(), schedule.finish);
  const Evidence evidence = measure(answer, ranking, schedule.finish);
  return result_of(answer, ranking, evidence, std::move(searched), schedule, run);
}

}  // namespace ninefold
