#include "pipeline/registration.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "pipeline/refine/region_fit.h"
#include "pipeline/refine/side_search.h"
#include "pipeline/scan/region.h"
#include "pipeline/search/landscape.h"
#include "pipeline/verdict/contest.h"
#include "pipeline/verdict/evidence.h"
#include "pipeline/verdict/misfit.h"
#include "pipeline/warp/warp.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

/// All that one pass of the method found.
struct Attempt {
  Searched searched;
  Ranking ranking;
  Answer answer;
  Misfit misfit;
  Evidence evidence;
};

Answer unmoved(const Pairing& pairing) {
  return {pairing, pairing.space.pose_of(compose(pairing.space.start, pairing.space.frame))};
}

Attempt attempt(Run& run, const PreparedScan& fixed, const PreparedScan& moving,
                const Schedule& schedule) {
  Attempt made;
  auto& [searched, ranking, answer, misfit, evidence] = made;
  const std::vector<Pairing> pairings = make_pairings(fixed, moving, schedule.bounds);
  const bool wants_mirror =
      schedule.finish.climbs &&
      (schedule.bounds.mirror == Mirror::check || schedule.bounds.same_subject || schedule.warp);
  const MirrorSearch mirror(
      run,
      std::ranges::min(pairings, {}, [](const Pairing& each) { return std::abs(each.log_size); }),
      schedule.evidence.mirror, wants_mirror);
  std::tie(searched, ranking) = contest(run, pairings, schedule);
  const bool is_refined = !ranking.empty() && schedule.finish.climbs;
  const bool needs_mirror = is_refined && wants_mirror;
  const auto reflection =
      run.aside([&](Run& side) { return mirror.score(side, ranking.front()); }, needs_mirror);
  const auto is_one_individual = [&] {
    return schedule.bounds.same_subject || shows_one_individual(reflection.get());
  };
  FinishSchedule last = schedule.finish;
  last.freedom = matches(fit_of(ranking)) ? last.freedom : schedule.bounds.freedom;
  answer = ranking.empty() ? unmoved(searched.viewed)
                           : finish(run, ranking.front(), last, is_one_individual);
  if (is_refined) {
    misfit = measure_misfit(run, answer.pairing, answer.pose,
                            answer.pairing.radius_mm() / schedule.evidence.steps_per_radius);
  }
  evidence = measure(run, answer, ranking, schedule);
  evidence.misfit_mm = misfit.mean_mm;
  evidence.mirror_score = needs_mirror ? reflection.get() : std::nullopt;
  evidence.is_partial = searched.view.is_partial;
  return made;
}

/// Throws InputError if the region is given twice, for the wrong scan, or to no effect.
std::optional<Image> region_of(const PreparedScan& fixed, const PreparedScan& moving,
                               const Schedule& schedule) {
  const auto& box_mm = schedule.region.box_mm;
  if (moving.scan().region) {
    throw InputError("a region is a part of the fixed scan, not of the moving one");
  }
  if (box_mm && fixed.scan().region) {
    throw InputError("--region cannot go with --region-box");
  }
  std::optional<Image> region = box_mm ? box_image(*box_mm) : fixed.scan().region;
  if (region && !schedule.finish.climbs) {
    throw InputError("a region is for the last refinement, so it cannot go with --no-refine");
  }
  if (region && !part_of(fixed.scan(), *region)) {
    throw InputError(formatted("the region is empty, or holds no voxel of the fixed scan{}",
                               fixed.scan().mask ? " within its mask" : ""));
  }
  return region;
}

/// Moves the answer to the region's, and has the cells and the overlap speak of the region alone.
/// Returns how far that is. The rest of the evidence is of the search, which saw the whole scans.
double focus(Run& run, Attempt& made, const PreparedScan& part, const Schedule& schedule) {
  const auto [answer, moved_mm, own_pose, correlation] =
      fit_region(run, made.answer, part, schedule);
  const Pairing& pairing = answer.pairing;
  const double step_mm = std::min(made.evidence.radius_mm / schedule.evidence.steps_per_radius,
                                  pairing.radius_mm() / kCellSteps);
  made.misfit =
      measure_misfit(run, pairing, answer.pose, std::max(step_mm, pairing.resolution_mm()));
  made.evidence.misfit_mm = made.misfit.mean_mm;
  made.evidence.uncertainty_mm = answer.uncertainty_mm.value_or(0);
  made.evidence.inner_relief.reset();
  made.evidence.pose_at_limit |= is_at_limit(pairing.space, own_pose);
  constexpr double kLeastPatches = 10;  // With fewer that show detail, the region is plain.
  if (correlation.patches >= kLeastPatches) {
    made.evidence.region_correlation = correlation.mean;
  }
  made.evidence.overlap = pairing.overlap_at(answer.pose);
  Pose pose = made.answer.pairing.space.pose_of(pairing.space.moving_from_fixed(answer.pose));
  pose.log_scale = made.answer.pose.log_scale;  // Without the rounding.
  made.answer.pose = pose;
  made.answer.uncertainty_mm = answer.uncertainty_mm;
  return moved_mm;
}

/// Finds the warp, which may refit the answer, and has the evidence speak of both.
WarpFit bend(Run& run, Attempt& made, const PreparedScan& fixed, const PreparedScan& moving,
             const Schedule& schedule) {
  auto& [searched, ranking, answer, misfit, evidence] = made;
  WarpFit warp = find_warp(run, fixed, moving, answer, misfit, evidence.mirror_score, schedule);
  const Pairing& pairing = answer.pairing;
  evidence.misfit_mm = misfit.mean_mm;
  evidence.uncertainty_mm = answer.uncertainty_mm.value_or(0);
  evidence.warped_misfit_mm = warp.misfit_mm;
  evidence.min_jacobian = warp.min_jacobian;
  evidence.voxel_mm = pairing.resolution_mm() * evidence.radius_mm / pairing.radius_mm();
  return warp;
}

Result result_of(Attempt made, const Schedule& schedule, Run& run) {
  auto& [searched, ranking, answer, misfit, evidence] = made;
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
  result.mirror_score = evidence.checks_mirror ? evidence.mirror_score : std::nullopt;
  result.misfit_mm = misfit.mean_mm;
  result.uncertainty_mm = answer.uncertainty_mm;
  result.local_shifts = std::move(misfit.shifts);
  result.grid = std::move(searched.view.summary);
  result.fitness = std::move(searched.view.fitness);
  if (!ranking.empty()) {
    const Finalist& leader = ranking.front();
    result.score = leader.score;
    for (const Finalist& rival : std::span(ranking).subspan(1)) {
      result.rivals.push_back(
          {rival.moving_from_fixed(), rival.score, rival.distance_mm(result.moving_from_fixed)});
    }
    if (schedule.search.keep_landscape) {
      result.landscape = marked(std::move(searched.view.landscape).value_or(Landscape{}),
                                searched.viewed, leader.pairing, *leader.level, result);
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
  const std::optional<Image> region = region_of(fixed, moving, schedule);
  Run run(backend, monitor);
  Attempt best = attempt(run, fixed, moving, schedule);
  std::optional<double> moved_mm;
  if (region && !best.ranking.empty()) {
    // Within any cut, unless the region lies wholly on it.
    auto part = best.answer.pairing.fixed().part(backend, *region);
    part = part ? std::move(part) : fixed.part(backend, *region);
    moved_mm = focus(run, best, *part, schedule);
  }
  std::optional<WarpFit> warp;
  if (schedule.warp) {
    warp = bend(run, best, fixed, moving, schedule);
  }
  Result result = result_of(std::move(best), schedule, run);
  result.warp = std::move(warp);
  result.region_moved_mm = moved_mm;
  return result;
}

}  // namespace ninefold
