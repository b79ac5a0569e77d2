#include "pipeline/warp/hand_over.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ninefold {
namespace {

double least_jacobian(Backend& backend, const Stack& field) {
  const Int3 size = field.lattice.size;
  const Stack squeeze = Stack::allocate(backend, field.lattice, 1);
  backend.sweep(SqueezeJob{squeeze.layers(), field.layers(), field.lattice.nodes_per_mm()});
  const std::int64_t plane = std::int64_t{size.x} * size.y;
  const Buffer<float> most = backend.allocate<float>(plane);
  backend.map(MaximaJob{squeeze.values.data(), 1, plane, size.z, plane, most.data()});
  return -std::ranges::max(backend.download(most));
}

PlacedField seen_from(const Lattice& voxels, const Stack& field) {
  const Affine node_from_voxel = field.lattice.mm_from_node().inverse() * voxels.mm_from_node();
  return {field.layers(), narrow_point(node_from_voxel.translation()),
          narrow_point(node_from_voxel.linear().diagonal()), field.lattice.nodes_per_mm()};
}

/// `guess`, after these rounds as the inverse of `undone`. It reaches the host a slab at a time.
Warp on_grid(Run& run, const Grid& grid, const Stack& guess, const Stack& undone, int rounds) {
  constexpr std::int64_t kSlabVoxels = 1 << 22;
  Backend& backend = run.backend();
  const Lattice voxels = Lattice::of(grid);
  const std::int64_t plane = grid.size[0] * grid.size[1];
  const std::shared_ptr<float> vectors = host_floats(3 * grid.voxel_count());
  const auto planes = static_cast<int>(divide_up(kSlabVoxels, plane));
  for (int first = 0; first < voxels.size.z; first += planes) {
    run.check_stop();
    const Int3 size{voxels.size.x, voxels.size.y, std::min(planes, voxels.size.z - first)};
    const Buffer<float> slab = backend.allocate<float>(3 * cell_count(size));
    backend.sweep(HandOverJob{{slab.data(), size},
                              first,
                              true,
                              narrow_linear(world_from_shift(grid)),
                              seen_from(voxels, guess),
                              seen_from(voxels, undone),
                              rounds});
    backend.read_bytes(slab.data(), vectors.get() + 3 * first * plane, slab.size * sizeof(float));
  }
  return {grid, vectors};
}

/// Many rounds on few nodes, so that the fixed grid's many voxels need few.
Warp inverse_of(Run& run, const Grid& grid, const Stack& dense, double pitch_mm) {
  constexpr int kRoughRounds = 10;
  constexpr int kLastRounds = 2;
  Backend& backend = run.backend();
  const IndexBox whole(Vector3::Zero(), widen(narrow(grid.size)) - Vector3::Ones());
  const Lattice voxels = Lattice::of(grid, whole);
  Stack guess = no_shifts(backend, voxels);
  for (const auto& [pitches, rounds] : {std::pair{4, kRoughRounds}, {2, kRoughRounds / 2}}) {
    const Lattice nodes = voxels.thinned(pitches * pitch_mm);
    const Stack before = std::exchange(guess, Stack::allocate(backend, nodes, 3));
    backend.sweep(HandOverJob{
        guess.layers(), 0, false, {}, seen_from(nodes, before), seen_from(nodes, dense), rounds});
  }
  return on_grid(run, grid, guess, dense, kLastRounds);
}

Vector3 vector_at(const Warp& warp, const Vector3& index) {
  const auto* vectors = reinterpret_cast<const Float3*>(warp.vectors_mm().data());
  return widen(blend(vectors, cell_around(narrow(warp.grid().size), narrow_point(index))).value);
}

void measure(const HostThreads& host, const WarpTask& task, WarpFit& fit) {
  constexpr std::int64_t kSamples = 8000;
  const Grid& grid = task.fixed->grid();
  const Grid& other = task.moving->grid();
  const Affine other_from_index =
      other.world_from_index.inverse() * task.moving_from_fixed * grid.world_from_index;
  const Matrix3 index_from_mm = grid.world_from_index.linear().inverse();
  const std::vector<Float3>& points = task.fixed->anatomy().foreground;
  Eigen::Array3Xd squares = Eigen::Array3Xd::Zero(3, std::min(kSamples, std::ssize(points)));
  const auto measure_point = [&](std::int64_t i) {
    const Vector3 index = widen(points[i * std::ssize(points) / squares.cols()]);
    const Vector3 there = vector_at(fit.forward, index);
    const Vector3 reached = index + index_from_mm * there;
    if (covers(narrow(other.size), narrow_point(other_from_index * reached)) &&
        covers(narrow(grid.size), narrow_point(reached))) {
      squares.col(i) << 1, there.squaredNorm(),
          (there + vector_at(fit.inverse, reached)).squaredNorm();
    }
  };
  host.each(squares.cols(), measure_point, 512);
  const Eigen::Array3d sums = squares.rowwise().sum();
  fit.rms_mm = std::sqrt(sums[1] / std::max(sums[0], 1.0));
  fit.max_mm = std::sqrt(squares.row(1).maxCoeff());
  fit.inverse_error_mm = std::sqrt(sums[2] / std::max(sums[0], 1.0));
}

}  // namespace

Unfolded unfolded(Backend& backend, const WarpTask& task, Fitted fitted) {
  constexpr double kSafeJacobian = 0.08;
  constexpr int kMostRounds = 8;
  constexpr float kBarrier = 0.2F;
  constexpr float kShare = 0.3F;  // For all nodes, if a fold is too narrow for their own Jacobians.
  Stack& field = fitted.field;
  for (int round = 0;; ++round) {
    const Stack dense = spread(backend, field, task.box.thinned(fitted.finest_mm));
    const double least = least_jacobian(backend, dense);
    if (least > kSafeJacobian || round == kMostRounds) {
      return {fitted, dense, least};
    }
    for (int pass = 0; pass < 1 << round; ++pass) {
      const Stack before = std::exchange(field, Stack::allocate(backend, field.lattice, 3));
      backend.sweep(RelaxJob{field.layers(), before.layers(), field.lattice.nodes_per_mm(),
                             round < kMostRounds / 2 ? 0 : kShare, kBarrier});
    }
  }
}

WarpFit hand_over(Run& run, const WarpTask& task, const Unfolded& warp) {
  const Grid& grid = task.fixed->grid();
  const auto forward =
      run.aside([&](Run& side) { return on_grid(side, grid, warp.dense, warp.dense, 0); });
  const Warp inverse = inverse_of(run, grid, warp.dense, warp.fitted.finest_mm);
  WarpFit fit{.forward = forward.get(),
              .inverse = inverse,
              .min_jacobian = warp.min_jacobian,
              .stiffness = warp.fitted.stiffness,
              .misfit_mm = {}};
  measure(run.backend().host(), task, fit);
  return fit;
}

}  // namespace ninefold
