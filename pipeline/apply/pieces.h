#pragma once

#include <vector>

#include "ninefold/image.h"
#include "ninefold/options.h"
#include "pipeline/io/image/strided_array.h"

// A large image is resampled in pieces. Only the voxels that are needed become floats, and they
// stay in the cache.
namespace ninefold {

struct VoxelBox {
  Size3 low{};
  Size3 size{};

  /// These voxels of `grid`.
  [[nodiscard]] Grid within(const Grid& grid) const;
  /// A copy of them. The array is on the host.
  [[nodiscard]] io::Voxels taken_from(io::StridedArray array) const;
  /// Copies them to their places among all the voxels of a grid of `whole`.
  void put(const io::Voxels& own, const Size3& whole, const io::Voxels& all) const;
  /// The same, with one value for all of them.
  void fill(const io::Voxels& one, const Size3& whole, const io::Voxels& all) const;
};

/// Some voxels of the result, and all those of the image that they depend on.
struct Piece {
  VoxelBox result;
  VoxelBox image;
};

/// They cover the reference. There are none if the whole image serves as well. For a GPU they are
/// few and large.
std::vector<Piece> pieces_of(const Grid& image, const Grid& reference,
                             const Affine& moving_from_fixed, Interpolation interpolation,
                             bool is_for_gpu);

/// Whether every voxel of the reference falls well inside the image.
bool lies_within(const Grid& image, const Grid& reference, const Affine& moving_from_fixed);

}  // namespace ninefold
