#include "pipeline/warp/lattice.h"

#include "kernels/cpu/memory.h"

namespace ninefold {
namespace {

Int3 whole(const Eigen::Array3d& counts) {
  return {static_cast<int>(counts.x()), static_cast<int>(counts.y()), static_cast<int>(counts.z())};
}

/// The same taps for each of several runs of `input_count` inputs.
Taps repeated(const Taps& taps, int input_count, int times) {
  Taps all{.width = taps.width, .first = {}, .weights = {}};
  for (int i = 0; i < times; ++i) {
    for (const int first : taps.first) {
      all.first.push_back(first + i * input_count);
    }
    all.weights.insert(all.weights.end(), taps.weights.begin(), taps.weights.end());
  }
  return all;
}

}  // namespace

Lattice Lattice::of(const Grid& grid) {
  return {Vector3::Zero(), grid.spacing_mm(), narrow(grid.size)};
}

Lattice Lattice::of(const Grid& grid, const IndexBox& box) {
  const Eigen::Array3d first = box.min().array().floor();
  const Eigen::Array3d counts = box.max().array().ceil() - first + 1;
  const Eigen::Array3d before = (counts < 2).cast<double>();
  return {(first - before) * grid.spacing_mm().array(), grid.spacing_mm(), whole(counts.max(3))};
}

Lattice Lattice::thinned(double wanted_mm) const {
  constexpr double kNearEnough = 1.15;  // Then the voxels themselves are better than a blend.
  const Eigen::Array3d own = widen(size).array() - 1;
  const Eigen::Array3d steps =
      (wanted_mm < kNearEnough * pitch_mm.array())
          .select(own, (own * pitch_mm.array() / wanted_mm).round().max(2));
  return {first_mm, pitch_mm.array() * (own / steps), whole(steps + 1)};
}

Grid Lattice::placed(const Grid& grid) const {
  return {{size.x, size.y, size.z},
          grid.world_from_index * of(grid).mm_from_node().inverse() * mm_from_node()};
}

Stack Stack::allocate(Backend& backend, const Lattice& lattice, int layers) {
  return {lattice, backend.allocate<float>(layers * cell_count(lattice.size))};
}

Stack Stack::upload(Backend& backend, const Lattice& lattice, std::vector<float> values) {
  const Buffer<const float> shared = backend.upload(std::move(values));
  return {lattice, {std::const_pointer_cast<float>(shared.memory), shared.size}};
}

std::shared_ptr<float> host_floats(std::int64_t count) {
  return std::static_pointer_cast<float>(cpu::Memory().allocate(count * sizeof(float)));
}

Stack no_shifts(Backend& backend, const Lattice& box) {
  const Lattice few = box.thinned(HUGE_VAL);
  return Stack::upload(backend, few, std::vector<float>(3 * cell_count(few.size)));
}

Regridder::Regridder(const Lattice& from, const Lattice& to, const Vector3& sigma_mm, int layers)
    : stacked_size_{from.size.x, from.size.y, layers * from.size.z}, to_(to), layers_(layers) {
  const std::array inputs{from.size.x, from.size.y, from.size.z};
  const std::array outputs{to.size.x, to.size.y, to.size.z};
  for (int axis = 0; axis < 3; ++axis) {
    const double pitch = from.pitch_mm[axis];
    const Positions at{(to.first_mm[axis] - from.first_mm[axis]) / pitch, to.pitch_mm[axis] / pitch,
                       outputs[axis]};
    taps_[axis] = gaussian_taps(inputs[axis], at, sigma_mm[axis] / pitch, Border::replicate);
  }
  taps_[2] = repeated(taps_[2], from.size.z, layers);
}

Stack Regridder::operator()(Backend& backend, const float* first, const Window& window) const {
  Stack out = Stack::allocate(backend, to_, layers_);
  backend.filter(FilterJob{{first, stacked_size_}, window, out.values.data()}, taps_);
  return out;
}

Regridder spreader(const Lattice& from, const Lattice& to, int layers) {
  constexpr double kRounding = 0.4;  // In nodes. It takes the kinks out of linear interpolation.
  return {from, to, kRounding * from.pitch_mm, layers};
}

Stack spread(Backend& backend, const Stack& stack, const Lattice& to) {
  if (stack.lattice == to) {
    return stack;
  }
  const auto layers = static_cast<int>(stack.values.size / cell_count(stack.lattice.size));
  return spreader(stack.lattice, to, layers)(backend, stack.values.data());
}

}  // namespace ninefold
