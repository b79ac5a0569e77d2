#include "pipeline/warp/level.h"

namespace ninefold {
namespace {

/// The scan on a lattice, as blurred as voxels of `pitch_mm` would be.
Stack blurred(Backend& backend, const PreparedScan& scan, const Lattice& lattice, double pitch_mm) {
  constexpr double kBlur = 0.46;
  const Lattice own = Lattice::of(scan.grid());
  const Vector3 sigma_mm =
      kBlur * (pitch_mm * pitch_mm - own.pitch_mm.array().square()).max(0).sqrt();
  return Regridder(own, lattice, sigma_mm, 1)(backend, scan.voxels().data, scan.anatomy().window);
}

/// The moving scan's voxels that a warp of the box may reach.
Lattice reached(const WarpTask& task) {
  const PreparedScan& moving = *task.moving;
  const Affine index_from_node = moving.grid().world_from_index.inverse() * task.moving_from_fixed *
                                 task.box.placed(task.fixed->grid()).world_from_index;
  const IndexBox nodes(Vector3::Zero(), widen(task.box.size) - Vector3::Ones());
  return Lattice::of(moving.grid(), around(moving, nodes.transformed(index_from_node),
                                           task.radius_mm * task.moving_per_fixed() / 2));
}

}  // namespace

WarpLevel::WarpLevel(Backend& backend, const WarpTask& whole, double pitch)
    : task(&whole), pitch_mm(pitch) {
  constexpr double kOversampled = 0.7;  // So that interpolating the moving scan blurs it little.
  const double moving_mm = pitch_mm * whole.moving_per_fixed();
  fixed = blurred(backend, *whole.fixed, whole.box.thinned(pitch_mm), pitch_mm);
  moving =
      blurred(backend, *whole.moving, reached(whole).thinned(kOversampled * moving_mm), moving_mm);
}

Viewer::Viewer(Backend& backend, const WarpLevel& level, double window)
    : backend_(&backend),
      level_(&level),
      window_mm_((level.fixed.lattice.pitch_mm / 2).cwiseMax(window * level.pitch_mm)),
      averager_(level.fixed.lattice, level.fixed.lattice, window_mm_, 3),
      seen_(Stack::allocate(backend, level.fixed.lattice, kSeenLayers)) {}

Layers Viewer::sample(const Stack& field) {
  const WarpTask& task = *level_->task;
  const Lattice& voxels = level_->fixed.lattice;
  if (!spreader_ || !(spreader_->first == field.lattice)) {
    spreader_.emplace(field.lattice, spreader(field.lattice, voxels));
  }
  const Grid fixed_grid = voxels.placed(task.fixed->grid());
  const Grid moving_grid = level_->moving.lattice.placed(task.moving->grid());
  backend_->sweep(
      LookJob{.out = seen_.layers(),
              .fixed = level_->fixed.values.data(),
              .fixed_mask = task.fixed->mask_on(fixed_grid),
              .shifts = spreader_->second(*backend_, field.values.data()).layers(),
              .voxels_per_mm = voxels.nodes_per_mm(),
              .moving = {level_->moving.values.data(), level_->moving.lattice.size},
              .moving_mask = task.moving->mask_on(moving_grid),
              .moving_from_index = narrow(moving_grid.world_from_index.inverse() *
                                          task.moving_from_fixed * fixed_grid.world_from_index)});
  return seen_.layers();
}

Windows Viewer::look(const Stack& field) {
  const Lattice& voxels = level_->fixed.lattice;
  moved_means_ = {};
  const Layers seen = sample(field);
  moved_means_ = averager_(*backend_, seen[kMoved]);
  if (fixed_means_.values.size == 0) {
    const Stack own = Stack::allocate(*backend_, voxels, 2);
    backend_->sweep(SquareJob{own.layers(), level_->fixed.values.data()});
    fixed_means_ = Regridder(voxels, voxels, window_mm_, 2)(*backend_, own.values.data());
  }
  Windows windows{seen[kMoved], seen[kCounts], 0, moved_means_.layers(), fixed_means_.layers()};
  if (level_->task->fixed->scan().mask || level_->task->moving->scan().mask) {
    constexpr float kNearlyAll = 0.85F;  // What a mask leaves out must not pull through a window.
    count_means_ = Regridder(voxels, voxels, window_mm_, 1)(*backend_, seen[kCounts]);
    windows.counts = count_means_.values.data();
    windows.least_count = kNearlyAll;
  }
  return windows;
}

Agreement Viewer::agreement(const Windows& windows, double radii) const {
  const Lattice& voxels = level_->fixed.lattice;
  const double sigma_mm = radii * level_->task->radius_mm;
  const Lattice places = voxels.thinned(sigma_mm / 1.2);
  const Stack each = Stack::allocate(*backend_, voxels, 4);
  backend_->sweep(AgreementJob{each.layers(), windows});
  const Regridder gather(voxels, places, Vector3::Constant(sigma_mm), 4);
  const std::vector<float> values =
      backend_->download(gather(*backend_, each.values.data()).values);
  const Eigen::Map<const Eigen::ArrayX4f> sums(values.data(), cell_count(places.size), 4);
  const Eigen::Array4d totals = sums.cast<double>().colwise().sum();
  const Eigen::Array4d means = totals / std::max(totals[0], 1e-9);
  const double root = 1 + means[3] / std::max(means[2], 1e-9) / 4;  // Undoes the rough logarithm.
  return {places, sums.col(0), sums.col(2), means[1], means[2], std::pow(root, 4)};
}

}  // namespace ninefold
