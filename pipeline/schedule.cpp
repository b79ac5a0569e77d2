#include "pipeline/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "ninefold/error.h"
#include "transforms/formatted.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

void require(bool condition, const std::string& problem) {
  if (!condition) {
    throw InputError(problem);
  }
}

void validate_model(const Options& options) {
  constexpr double kWidest = 10;
  const Model& model = options.model;
  const int dof = options.dof();
  const auto [min_scale, max_scale] = options.scale_range();
  require(dof == 3 || dof == 6 || dof == 7 || dof == 9 || dof == 12,
          formatted("--dof must be 3, 6, 7, 9 or 12, not {}", dof));
  require(min_scale >= 1 / kWidest && min_scale <= max_scale && max_scale <= kWidest,
          formatted("--scale-range {}:{} must run from low to high within 0.1:10. For a larger "
                    "difference, correct the voxel size or give --init",
                    min_scale, max_scale));
  require(
      (min_scale <= 1 && max_scale >= 1) ||
          (dof > 6 && std::ranges::count(model.lock_scale, false) > 0),
      formatted("--scale-range {}:{} leaves out 1, where --dof or --lock-scale holds every scale",
                min_scale, max_scale));
  require(model.max_rotation_deg.value_or(0) >= 0, "--max-rotation cannot be negative");
  require(model.max_translation_mm.value_or(0) >= 0, "--max-translation cannot be negative");
  if (const auto& box = model.region_box_mm) {
    require(box->sizes().allFinite() && box->sizes().minCoeff() > 0,
            "--region-box needs two corners that differ along each axis");
  }
  const Matrix3 linear = model.start.linear();
  require(model.start.matrix().allFinite() &&
              std::abs(linear.colwise().normalized().determinant()) > 1e-6,
          "--init must be a finite, invertible transform");
}

Freedom freedom_of(const Options& options) {
  const Model& model = options.model;
  const int dof = options.dof();
  const auto [min_scale, max_scale] = options.scale_range();
  Freedom freedom{.scale = {},
                  .one_scale = dof == 7,
                  .shear = dof == 12,
                  .min_log_scale = std::log(min_scale),
                  .max_log_scale = std::log(max_scale),
                  .max_rotation_rad = std::nullopt,
                  .max_translation_mm = model.max_translation_mm};
  for (int axis = 0; axis < 3; ++axis) {
    freedom.scale[axis] = dof > 6 && !model.lock_scale[axis];
    freedom.locked_angle[axis] = dof == 3 || model.lock[axis];
    freedom.locked_translation[axis] = model.lock[axis + 3];
  }
  if (model.max_rotation_deg) {
    freedom.max_rotation_rad = *model.max_rotation_deg * kRadiansPerDegree;
  }
  return freedom;
}

double node_count(const std::array<GridAxis, 3>& axes) {
  return static_cast<double>(axes[0].count) * static_cast<double>(axes[1].count) *
         static_cast<double>(axes[2].count);
}

void validate_grid(const ExplicitGrid& grid, const Options& options) {
  constexpr double kMostCandidates = 1e11;
  constexpr double kMostNodes = 8e6;  // Of translations, and of rotations x dilations.
  constexpr double kMostKept = 2.5e8;
  for (const auto* axes : {&grid.rotation_deg, &grid.translation_mm, &grid.scale}) {
    for (const GridAxis& axis : *axes) {
      if (axis.count < 1 || !std::isfinite(axis.first) || !std::isfinite(axis.last)) {
        throw InputError("--grid: each axis needs finite values and at least one node");
      }
    }
  }
  const Freedom freedom = freedom_of(options);
  for (int i = 0; i < 3; ++i) {
    const auto keeps_to = [&](bool is_locked, const GridAxis& offsets, char kind) {
      require(
          !is_locked || (offsets.first == 0 && offsets.last == 0),
          formatted("--grid varies {}{}, which --dof or --lock does not allow", kind, "xyz"[i]));
    };
    keeps_to(freedom.locked_angle[i], grid.rotation_deg[i], 'r');
    keeps_to(freedom.locked_translation[i], grid.translation_mm[i], 't');
    const GridAxis& axis = grid.scale[i];
    if (axis.first <= 0 || axis.last <= 0) {
      throw InputError(formatted("--grid: s{} must be above 0; 1 is no change", "xyz"[i]));
    }
    if ((axis.count > 1 || axis.first != 1) && (!freedom.scale[i] || freedom.one_scale)) {
      throw InputError(
          formatted("--grid varies s{}, which --dof or --lock-scale does not allow", "xyz"[i]));
    }
  }
  const double rows = node_count(grid.rotation_deg) * node_count(grid.scale);
  const double columns = node_count(grid.translation_mm);
  const auto limit = [](double count, double most, std::string_view what) {
    if (count > most) {
      throw InputError(formatted("--grid has {:.3g} {}, and the limit is {:.3g}. Use fewer nodes",
                                 count, what, most));
    }
  };
  limit(rows * columns, kMostCandidates, "candidates");
  limit(rows, kMostNodes, "rotations x dilations");
  limit(columns, kMostNodes, "translations");
  if (options.search.keep_fitness) {
    limit(rows * columns, kMostKept, "scores for --out-fitness");
  }
}

void validate_options(const Options& options) {
  validate_model(options);
  if (options.warp) {
    const int axis = options.warp->along.value_or(0);
    const double stiffness = options.warp->stiffness.value_or(1);
    require(axis >= 0 && axis < 3, "--warp-along must be i, j or k");
    require(stiffness >= 0.5 && stiffness <= 100,
            formatted("--stiffness must be auto, or from 0.5 to 100, not {}", stiffness));
  }
  const Search& search = options.search;
  require(search.pick >= 0, "--pick counts the rivals from 1");
  if (search.local) {
    require(!search.grid, "--local only refines the starting pose, so it cannot go with --grid");
    require(search.refine,
            "--local only refines the starting pose, so it cannot go with --no-refine");
    require(!search.keep_fitness, "--local scores no grid, so there is no fitness volume to write");
    require(search.pick == 0, "--local finds no rivals, so it cannot go with --pick");
    require(options.mirror() == Mirror::off,
            "--local searches no reflections, so it cannot go with --mirror");
  }
  if (search.grid) {
    validate_grid(*search.grid, options);
  } else {
    require(
        search.refine || search.metric == Metric::automatic || search.metric == Metric::orientation,
        "with --no-refine, --metric applies only to an explicit --grid");
  }
}

/// Pitches that give 648, 1992 and 4344 rotations, and leave none more than 21, 17 and 13 degrees
/// from a node.
constexpr double kCoarseTurns = 0.3358;
constexpr double kMiddleTurns = 0.2597;
constexpr double kFineTurns = 0.1898;

/// By effort. The second search trades the dilations, which
/// refinement recovers, for a finer pitch.
constexpr std::array<Density, 3> kDensities{{{4, kCoarseTurns, 1, 64, 1e11},
                                             {4, kCoarseTurns, 2, 128, 2.5e11},
                                             {6, kFineTurns, 2, 512, 1.5e13}}};
constexpr std::array<Density, 3> kDenser{{{5, kMiddleTurns, 1, 128, 3.5e11},
                                          {6, kMiddleTurns, 1, 384, 7e11},
                                          {8, kFineTurns, 1, 1024, 1.5e13}}};
constexpr std::array kGridStepsPerRadius{5.0, 7.0, 11.0};

/// One grid, with refinement, reaches this far in log scale. Features
/// are made for one size, and much further from it a pose would only fit them by accident.
constexpr double kScaleReach = 0.3;
constexpr double kFurthestFromSize = 1.25 * kScaleReach;

void split_sizes(Bounds& bounds) {
  const Freedom& freedom = bounds.freedom;
  const double span = freedom.max_log_scale - freedom.min_log_scale;
  const int sizes = span <= 2 * kScaleReach ? 1 : static_cast<int>(std::ceil(span / kScaleReach));
  bounds.log_sizes.clear();
  for (int i = 0; i < sizes; ++i) {
    const double log_size = freedom.min_log_scale + (i + 0.5) * span / sizes;
    // The starting scale itself is the likeliest, so the grid nearest to it is centred on it.
    const bool is_start =
        std::abs(log_size) < 0.05 && freedom.min_log_scale * freedom.max_log_scale <= 0;
    bounds.log_sizes.push_back(is_start ? 0 : log_size);
  }
  bounds.size_reach = kFurthestFromSize;
}

Bounds bounds_of(const Options& options) {
  const auto& [model, search, warp] = options;
  Bounds bounds{model.start, model.scale_axes, freedom_of(options), options.mirror(),
                model.same_subject};
  Freedom& freedom = bounds.freedom;
  const ExplicitGrid grid = search.grid.value_or(ExplicitGrid{});
  for (const GridAxis& axis : grid.scale) {
    if (axis.count > 1 || axis.first != 1) {  // The caller's own nodes are always in range.
      const auto [low, high] = std::minmax({std::log(axis.first), std::log(axis.last)});
      freedom.min_log_scale = std::min(freedom.min_log_scale, low);
      freedom.max_log_scale = std::max(freedom.max_log_scale, high);
    }
  }
  if (!search.local && !search.grid && freedom.scale != std::array<bool, 3>{}) {
    split_sizes(bounds);
  }
  return bounds;
}

SearchSchedule search_of(const Search& search, const Bounds& bounds) {
  using Source = SearchSchedule::Source;
  const auto effort = static_cast<int>(search.effort);
  SearchSchedule schedule;
  schedule.density = kDensities.at(search.local || search.grid ? 0 : effort);
  // Many sizes lie close enough together to stand in for dilations, and share the budget.
  if (const auto sizes = static_cast<double>(bounds.log_sizes.size()); sizes > 3) {
    schedule.density.dilations_per_axis = 1;
    schedule.density.budget_flop *= 3 / sizes;
    schedule.density.peaks = static_cast<int>(schedule.density.peaks * 3 / sizes);
  }
  if (search.local) {
    schedule.source = Source::start;
  } else if (search.grid) {
    schedule.source = Source::explicit_grid;
    schedule.grid = *search.grid;
    schedule.grid_metric = search.metric == Metric::automatic ? Metric::ncc : search.metric;
    schedule.grid_steps_per_radius = kGridStepsPerRadius.at(effort);
    schedule.grid_peaks = kDensities.at(effort).peaks;
  }
  schedule.feeds_refinement = search.refine;
  schedule.keep_landscape = search.keep_landscape;
  schedule.keep_fitness = search.keep_fitness;
  return schedule;
}

// A coarse score can be bought by stretching: left free, true peaks of slabs run to the bounds and
// are lost. So the priors hold the scales, and slacken as the step shrinks. Each level keeps fewer
// poses, since a finer step costs its cube and tells them apart better.
RefineSchedule refine_of(const Search& search) {
  return {.climbs = search.refine,
          .peaks = {.rounds = 8,
                    .prior = 3,
                    .keep_one_in = 3,
                    .keep_least = 8,
                    .keep_most = search.effort == Effort::thorough ? 9999 : 128},
          .shortlist = {8, 1.15, 12, 1.5, 12, 6, 32, 0.6, 0.5},
          .finalists = {15, 1.4, 16, 0.75, 1, 6, 6, 0.6, 1},
          .intensity = {28, 5000, 12, 0.03, 0.25},
          .hopeful_score = 0.6,
          .serious_score = 0.72,
          .tries_start = search.refine && !search.grid,
          .most_ranked = 6,
          .pick = search.pick};
}

// The cheaper a look, the less doubt it takes.
std::vector<SecondLook> second_looks_of(const Search& search) {
  if (!search.refine || search.local || search.grid) {
    return {};
  }
  RefineSchedule refine = refine_of(search);
  refine.serious_score = 0.6;
  // Along a trunk or a spine, the grid is too coarse to tell one level from the next.
  const SecondLook beside{.rival_score = 0.8, .refine = refine, .most_repeats = 3};
  const SearchSchedule denser{
      .density = kDenser.at(static_cast<int>(search.effort)), .grid = {}, .is_whole_or_none = true};
  return {beside, {0.85, refine, denser}, beside};
}

// More patches and tighter tolerances buy precision with time, and only the last level's shows.
// That level begins near its top, so its first step is short.
// The correlation's standard error is up to 0.004 radii between two MRs of one head, and from 0.01
// for PET or a template. The orientations' weight is large because their peak is much broader.
FinishSchedule finish_of(const Search& search, const Schedule& earlier) {
  return {.climbs = search.refine,
          .metric = search.refine ? search.metric : earlier.search.grid_metric,
          .freedom = earlier.bounds.freedom,
          .first = {.patches = earlier.refine.intensity.patches, .rounds = 30, .tolerance = 0.01},
          .middle = {.patches = 5000, .rounds = 40, .tolerance = 0.02},
          .last = {.patches = 14000, .rounds = 40, .tolerance = 0.002, .first_step = 0.2},
          .most_shrink = 3,
          .orientation = {.steps_per_radius = 12, .point_spacing = 1.15, .margin = 1},
          .loose_pose = {0.005, 0.01},
          .unlike = {1.2, 0.9},
          .not_close = {1.5, 1.2},
          .histogram_weight = 1.5,
          .orientation_weight = 40,
          .orientation_weight_scaled = 2.5,
          .least_rise = 0.17,
          .whole_overlap = 0.85};
}

// A part of a body moves by a few degrees, and a few per cent of the body's radius.
RegionSchedule region_of(const Model& model) {
  return {.box_mm = model.region_box_mm,
          .capture = {.steps_per_radius = 3.5, .point_spacing = 0.7, .rounds = 16},
          .likely_turn_rad = 0.05,
          .likely_shift = 0.05,
          .bias_voxels = 0.5};
}

// The cells share the finalists' features. A side search has one dilation and few peaks: a
// reflection starts from the answer's own, and a fit that is easily missed is no threat.
EvidenceSchedule evidence_of(const Options& options, const RefineSchedule& refine) {
  const auto& [model, search, warp] = options;
  EvidenceSchedule evidence{.steps_per_radius = refine.finalists.steps_per_radius,
                            .checks_outside = search.local || search.grid ||
                                              model.max_rotation_deg || model.max_translation_mm ||
                                              options.dof() == 3 ||
                                              model.lock != std::array<bool, 6>{},
                            .outside = {{}, refine_of({})},
                            .mirror = {}};
  evidence.outside.search.density = kDensities.front();
  evidence.outside.search.density.peaks = 24;
  evidence.outside.refine.finalists.keep_least = evidence.outside.refine.finalists.keep_most = 3;
  evidence.mirror = evidence.outside;
  evidence.mirror.refine.shortlist.keep_least = 1;
  evidence.mirror.refine.finalists.keep_least = 1;
  evidence.mirror.search.density.budget_flop = 4e10;
  return evidence;
}

}  // namespace

Schedule schedule_for(const Options& options) {
  validate_options(options);
  const auto& [model, search, warp] = options;
  const Bounds bounds = bounds_of(options);
  Schedule schedule{bounds,
                    search_of(search, bounds),
                    second_looks_of(search),
                    refine_of(search),
                    {},
                    {},
                    {},
                    warp,
                    {}};
  schedule.finish = finish_of(search, schedule);
  schedule.region = region_of(model);
  schedule.evidence = evidence_of(options, schedule.refine);
  constexpr double kWidest = std::numbers::ln2;
  for (const int end : {0, 1}) {
    if (search.refine && bounds.freedom.scale != std::array<bool, 3>{} &&
        !(end == 0 ? model.min_scale : model.max_scale)) {
      Freedom& freedom = schedule.finish.freedom;
      const double sign = end == 0 ? -1 : 1;
      (end == 0 ? freedom.min_log_scale : freedom.max_log_scale) = sign * kWidest;
      if (!search.local && !search.grid) {
        Bounds& wider = schedule.beyond.at(end).emplace(bounds);
        wider.freedom = freedom;
        wider.log_sizes = std::vector(1, sign * (kWidest - kScaleReach));
      }
    }
  }
  return schedule;
}

}  // namespace ninefold
