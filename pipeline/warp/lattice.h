#pragma once

// The even lattices that a warp and its evidence live on, along one scan's own axes.

#include "kernels/stencils.h"
#include "pipeline/scan/anatomy.h"
#include "transforms/narrow.h"

namespace ninefold {

/// Places are a scan's indices times its spacing.
struct Lattice {
  Vector3 first_mm = Vector3::Zero();
  Vector3 pitch_mm = Vector3::Ones();
  Int3 size;

  /// The scan's own voxels.
  static Lattice of(const Grid& grid);
  /// Those that hold a box of its indices, and at least three along each axis.
  static Lattice of(const Grid& grid, const IndexBox& box);

  /// Spans the same box with about this pitch, but no finer than this one's.
  [[nodiscard]] Lattice thinned(double wanted_mm) const;
  [[nodiscard]] Affine mm_from_node() const { return affine_from(pitch_mm.asDiagonal(), first_mm); }
  /// In the world, given the grid that it runs along.
  [[nodiscard]] Grid placed(const Grid& grid) const;
  [[nodiscard]] Float3 nodes_per_mm() const { return narrow_point(pitch_mm.cwiseInverse()); }
  [[nodiscard]] bool operator==(const Lattice& other) const {
    return first_mm == other.first_mm && pitch_mm == other.pitch_mm &&
           widen(size) == widen(other.size);
  }
};

/// Takes a shift along a grid's axes to the world.
inline Matrix3 world_from_shift(const Grid& grid) {
  return grid.world_from_index.linear().colwise().normalized();
}

/// Volumes on one lattice, in a back end's memory. Copies share them.
struct Stack {
  Lattice lattice;
  Buffer<float> values;

  static Stack allocate(Backend& backend, const Lattice& lattice, int layers);
  /// From the host's values, one layer after another.
  static Stack upload(Backend& backend, const Lattice& lattice, std::vector<float> values);
  [[nodiscard]] Layers layers() const { return {values.data(), lattice.size}; }
};

/// Memory of the host's that is quick to fill, and belongs to no back end.
std::shared_ptr<float> host_floats(std::int64_t count);

/// A field that moves nothing, over the box of a lattice.
Stack no_shifts(Backend& backend, const Lattice& box);

/// A Gaussian that takes several layers from one lattice to another in one call.
class Regridder {
 public:
  Regridder(const Lattice& from, const Lattice& to, const Vector3& sigma_mm, int layers);
  /// Of the layers that begin at `first`.
  Stack operator()(Backend& backend, const float* first, const Window& window = {}) const;

 private:
  Int3 stacked_size_;
  Lattice to_;
  int layers_;
  VolumeTaps taps_;
};

/// From a field's nodes to the smooth field that they stand for.
Regridder spreader(const Lattice& from, const Lattice& to, int layers = 3);
/// The same, for one use.
Stack spread(Backend& backend, const Stack& stack, const Lattice& to);

}  // namespace ninefold
