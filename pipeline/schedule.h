#pragma once

// What each stage is to do, as plain data. schedule.cpp says what each number trades.

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "ninefold/options.h"
#include "transforms/pose.h"

namespace ninefold {

/// Which transforms may be the answer.
struct Bounds {
  Affine start = Affine::Identity();
  ScaleAxes scale_axes = ScaleAxes::fixed;
  Freedom freedom;
  Mirror mirror = Mirror::off;
  bool same_subject = false;
  std::vector<double> log_sizes{0};  ///< The common scales that each get a search of their own.
  double size_reach = HUGE_VAL;      ///< How far from its own each may take a scale.
};

/// How dense a planned grid should be, and how much work it may take.
struct Density {
  double steps_per_radius = 0;  ///< Of samples and translations.
  double rotation_pitch = 0;    ///< As `cubic_rotations` takes it.
  int dilations_per_axis = 0;
  int peaks = 0;  ///< How many are refined.
  double budget_flop = 0;
};

struct SearchSchedule {
  enum class Source : std::uint8_t { planned_grid, explicit_grid, start };
  Source source = Source::planned_grid;
  Density density;  ///< For the other sources, it sets the step at which refinement begins.
  ExplicitGrid grid;
  Metric grid_metric = Metric::orientation;
  double grid_steps_per_radius = 0;  ///< Of an explicit grid's samples.
  int grid_peaks = 0;
  bool is_whole_or_none = false;  ///< If the planned grid is over budget.
  bool feeds_refinement = true;
  bool keep_landscape = false;
  bool keep_fitness = false;
};

/// A climb on the orientation score.
struct OrientationLevel {
  double steps_per_radius = 0;
  double point_spacing = 1;  ///< In steps.
  int rounds = 0;
  double prior = 0;     ///< How firmly implausible scales are held back.
  int keep_one_in = 1;  ///< Of the peaks that the search gave, within these bounds.
  int keep_least = 0;
  int keep_most = 0;
  double hopeful_score = 0;  ///< As in `Climb`.
  /// If given, only the points count that begin this many steps inside the other scan.
  std::optional<double> margin = std::nullopt;
};

/// A climb on patches of intensities. No step is finer than the coarser scan's voxels.
struct PatchLevel {
  double steps_per_radius = 0;
  int patches = 0;
  int rounds = 0;
  double tolerance = 0;  ///< In steps.
  double prior = 0;
  double enough_mm = 0;     ///< The tolerance, if this is more.
  double first_step = 0.5;  ///< In steps.
};

struct RefineSchedule {
  bool climbs = true;      ///< Otherwise the search's own poses are ranked as they are.
  OrientationLevel peaks;  ///< At the grid's own step, on its features.
  OrientationLevel shortlist;
  OrientationLevel finalists;  ///< Its scores are the result's.
  PatchLevel intensity;
  double hopeful_score = 0;  ///< Of the best shortlist, for a pairing to have finalists.
  double serious_score = 0;  ///< Of the best, for a finalist to climb on the intensities.
  bool tries_start = false;
  int most_ranked = 0;
  int pick = 0;
};

/// More candidates, for when those before them leave their leader in doubt.
struct SecondLook {
  double rival_score = 0;  ///< The share of the leader's that sets it off.
  RefineSchedule refine;
  /// Without one, the leader is slid along each axis, and again while that finds a better pose.
  std::optional<SearchSchedule> search = std::nullopt;
  int most_repeats = 1;
};

struct FinishSchedule {
  bool climbs = true;
  Metric metric = Metric::automatic;  ///< If it does not climb, the score that the search used.
  Freedom freedom;
  PatchLevel first;   ///< At the finalists' own step.
  PatchLevel middle;  ///< As often as it takes for steps to shrink by at most `most_shrink`.
  PatchLevel last;
  double most_shrink = 0;
  OrientationLevel orientation;  ///< For that score's part in each level.
  /// The local correlation's standard error, in radii, over which edge orientations begin to count
  /// and at which they count in full.
  std::array<double, 2> loose_pose{};
  /// Its mean, under which mutual information begins to count and at which it counts in full.
  std::array<double, 2> unlike{};
  std::array<double, 2> not_close{};  ///< The same for edge orientations, as a second condition.
  // In full, each score's share of the local correlation.
  double histogram_weight = 0;
  double orientation_weight = 0;
  double orientation_weight_scaled = 0;  ///< With scales free, which that score tells poorly.
  double least_rise = 0;  ///< As a share of the correlation, for the first of those two.
  /// With this much overlap the scans end together, and `orientation` needs no margin.
  double whole_overlap = 0;
};

/// How a part of the fixed scan is refined, once the whole has been.
struct RegionSchedule {
  std::optional<Eigen::AlignedBox3d> box_mm;
  OrientationLevel capture;  ///< In the region's own radius.
  // The deviations of how it is likely to have moved from the whole.
  double likely_turn_rad = 0;
  double likely_shift = 0;  ///< In the whole's radii.
  double bias_voxels =
      0;  ///< The error of a fit whose local correlation is half of a perfect one's.
};

/// A quick search for how well the scans fit in a way that may not be the answer.
struct SideSearch {
  SearchSchedule search;
  RefineSchedule refine;
};

struct EvidenceSchedule {
  double steps_per_radius = 0;  ///< Of the cells' features and shifts.
  bool checks_outside = false;  ///< The search may not have seen a pose that it would lose to.
  SideSearch outside;
  SideSearch mirror;
};

struct Schedule {
  Bounds bounds;
  SearchSchedule search;
  std::vector<SecondLook> second_looks;
  RefineSchedule refine;
  FinishSchedule finish;
  RegionSchedule region;
  EvidenceSchedule evidence;
  std::optional<WarpOptions> warp;  ///< Its own numbers are in warp/fit.cpp.
  /// For scales beyond the low and the high end of the range, unless the caller gave that end.
  std::array<std::optional<Bounds>, 2> beyond;
};

/// Throws InputError for options that contradict each other or a grid that is past the limits.
/// It needs no image, so a caller can refuse before reading any.
Schedule schedule_for(const Options& options);

}  // namespace ninefold
