#include "pipeline/warp/warp.h"

#include <algorithm>

#include "pipeline/scan/shared_volume.h"
#include "pipeline/warp/hand_over.h"

namespace ninefold {
namespace {

WarpTask task_for(const PreparedScan& fixed, const PreparedScan& moving, const Answer& answer,
                  std::optional<int> along, bool is_one_individual) {
  constexpr double kMargin = 0.15;  // In radii.
  const Pairing& pairing = answer.pairing;
  WarpTask task{&fixed, &moving, pairing.space.moving_from_fixed(answer.pose), {}};
  task.radius_mm =
      std::min(fixed.anatomy().radius_mm, moving.anatomy().radius_mm / task.moving_per_fixed());
  const Affine fixed_from_moving = fixed.grid().world_from_index.inverse() *
                                   task.moving_from_fixed.inverse() *
                                   moving.grid().world_from_index;
  // The pairing's bounds take in faint tissue, and the scans' own what it has cut.
  const bool is_swapped = pairing.space.probe_is_moving;
  const IndexBox own =
      fixed.anatomy().bounds.merged(is_swapped ? pairing.other_bounds : pairing.probe_bounds);
  const IndexBox other =
      moving.anatomy().bounds.merged(is_swapped ? pairing.probe_bounds : pairing.other_bounds);
  const IndexBox shared = own.intersection(other.transformed(fixed_from_moving));
  task.box = Lattice::of(fixed.grid(),
                         around(fixed, shared.isEmpty() ? own : shared, kMargin * task.radius_mm));
  task.is_one_individual = is_one_individual;
  if (along) {
    task.along =
        fixed_from_moving.linear().col(*along).cwiseProduct(task.box.pitch_mm).normalized();
  }
  return task;
}

Image download(Backend& backend, const Grid& grid, const float* layer) {
  const std::shared_ptr<float> voxels = host_floats(grid.voxel_count());
  backend.read_bytes(layer, voxels.get(), grid.voxel_count() * sizeof(float));
  return {grid, voxels};
}

/// The moving scan as it would be without the field: on a lattice of the fixed scan's, but placed
/// in the moving scan's world. Null if nothing of it falls there.
std::unique_ptr<const PreparedScan> straightened(Backend& backend, const WarpTask& task,
                                                 const Stack& field, double pitch_mm) {
  const WarpLevel level(backend, task, pitch_mm);
  Viewer viewer(backend, level, 1);
  const Layers seen = viewer.sample(field);
  Grid grid = level.fixed.lattice.placed(task.fixed->grid());
  grid.world_from_index = task.moving_from_fixed * grid.world_from_index;
  try {
    return std::make_unique<const PreparedScan>(
        backend,
        Scan{download(backend, grid, seen[kMoved]), download(backend, grid, seen[kCounts])});
  } catch (const InputError&) {
    return nullptr;
  }
}

Misfit cells_of(Run& run, const Pairing& pairing, const Pose& pose, const Schedule& schedule) {
  Misfit cells =
      measure_misfit(run, pairing, pose, pairing.radius_mm() / schedule.evidence.steps_per_radius);
  run.begin("warp");
  return cells;
}

/// The linear fit once more, from where it was.
Answer refitted(Run& run, const Pairing& pairing, const Answer& answer, const Schedule& schedule) {
  const PatchLevel& plan = schedule.refine.intensity;
  const auto level = std::make_shared<const IntensityLevel>(
      run.backend(), pairing, std::vector{Candidate{answer.pose, 0}},
      std::max(pairing.resolution_mm(), pairing.radius_mm() / plan.steps_per_radius), plan.patches);
  const Correlation correlation =
      level->correlations(std::vector{trial_at(pairing.space, answer.pose)}).front();
  return finish(run, {pairing, answer.pose, correlation, level}, schedule.finish,
                [] { return true; });
}

}  // namespace

WarpFit find_warp(Run& run, const PreparedScan& fixed, const PreparedScan& moving, Answer& answer,
                  Misfit& cells, std::optional<double> mirror_score, const Schedule& schedule) {
  constexpr int kRefits = 2;
  run.begin("warp");
  const WarpOptions options = schedule.warp.value_or(WarpOptions{});
  // Stricter than `shows_one_individual`, which a stripped template comes close to passing.
  constexpr double kOwnMirrored = 0.88;
  const bool is_one = schedule.bounds.same_subject || mirror_score.value_or(1) < kOwnMirrored;
  WarpTask task = task_for(fixed, moving, answer, options.along, is_one);
  Fitted fitted = fit_field(run, task, cells.shifts, options.stiffness);
  // A region has placed the answer by itself, and one that was not refined is to stay as it is.
  const bool refits =
      options.along && cells.mean_mm && !fixed.scan().region && !schedule.region.box_mm;
  for (int round = 0; refits && round < kRefits; ++round) {
    if (const auto straight =
            straightened(run.backend(), task, fitted.field, shaping_pitch_mm(task))) {
      const Answer better = refitted(
          run, answer.pairing.with_scans(answer.pairing.fixed(), *straight), answer, schedule);
      answer.pose = better.pose;
      answer.uncertainty_mm = better.uncertainty_mm;
      cells = cells_of(run, answer.pairing, answer.pose, schedule);
      task = task_for(fixed, moving, answer, options.along, is_one);
      fitted = fit_field(run, task, cells.shifts, options.stiffness);
    }
  }
  run.tick(0.8);
  const Unfolded warp = unfolded(run.backend(), task, std::move(fitted));
  const auto handed = run.aside([&](Run& side) { return hand_over(side, task, warp); });
  // The cells' features are made at half of their step.
  const double pitch_mm =
      std::max(shaping_pitch_mm(task), task.radius_mm / schedule.evidence.steps_per_radius / 2);
  std::optional<double> misfit_mm;
  if (const auto straight = straightened(run.backend(), task, warp.fitted.field, pitch_mm)) {
    const Pairing pairing = answer.pairing.with_scans(answer.pairing.fixed(), *straight);
    misfit_mm = cells_of(run, pairing, answer.pose, schedule).mean_mm;
  }
  WarpFit fit = handed.get();
  fit.misfit_mm = misfit_mm;
  return fit;
}

}  // namespace ninefold
