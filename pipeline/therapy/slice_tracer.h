#pragma once

#include <array>
#include <vector>

#include "pipeline/io/dicom/outlines.h"
#include "pipeline/resample/mapping.h"
#include "pipeline/therapy/solid.h"

namespace ninefold::therapy {

/// Outlines solids on one slice of the fixed scan, on a lattice that is finer than its pixels and
/// holds their centres. It looks closely only where a surface may pass.
class SliceTracer {
 public:
  /// `slice` is one voxel thick. The tracer refers to the mapping.
  SliceTracer(const Grid& slice, const Mapping& moving_from_fixed);

  /// In the fixed scan's world. They end at the slice's edges, and none has a hole of its own.
  [[nodiscard]] std::vector<std::vector<Vector3>> trace(const Solid& moving) const;

 private:
  /// A square of the lattice, as it lies in the moving scan.
  struct Tile {
    io::Node first;
    Vector3 centre;
    std::array<Vector3, 4> corners;  ///< From the centre.
    double wide_mm = 0;
  };
  class Trace;

  [[nodiscard]] Vector3 place_of(const Eigen::Vector2d& node) const {
    return world_from_node_ * Vector3(node.x(), node.y(), 0);
  }

  const Mapping* moving_from_fixed_;
  Affine world_from_node_;
  Vector3 moved_normal_;
  Eigen::Vector2d cell_mm_;
  Eigen::AlignedBox2d field_;  ///< In nodes.
  std::vector<Tile> tiles_;
};

}  // namespace ninefold::therapy
