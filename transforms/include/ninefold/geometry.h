#pragma once

#include <Eigen/Geometry>
#include <array>
#include <cstdint>

namespace ninefold {

using Vector3 = Eigen::Vector3d;
using Matrix3 = Eigen::Matrix3d;
/// Unaligned, so that its layout does not depend on the caller's vector instructions.
using Affine = Eigen::Transform<double, 3, Eigen::Affine, Eigen::DontAlign>;
using Size3 = std::array<std::int64_t, 3>;

/// A lattice of voxels in the world, which is LPS millimetres. It may be oblique, sheared or
/// left-handed. The first index runs fastest in memory.
struct Grid {
  Size3 size{};
  Affine world_from_index = Affine::Identity();

  [[nodiscard]] std::int64_t voxel_count() const { return size[0] * size[1] * size[2]; }
  [[nodiscard]] Vector3 spacing_mm() const;
  [[nodiscard]] Vector3 centre_mm() const;
  /// The orthonormal directions nearest to the index axes, as columns.
  [[nodiscard]] Matrix3 axes() const;
};

/// Whose grid axes the three dilations follow.
enum class ScaleAxes : std::uint8_t { fixed, moving };

/// The nine numbers, and three shears that are zero unless twelve parameters are fitted:
///
///     moving_from_fixed(x) = c + t + R D S H D^T (x - c)      ScaleAxes::fixed
///     moving_from_fixed(x) = c + t + D S H D^T R (x - c)      ScaleAxes::moving
///
/// `c` is the centre of the fixed grid, `D` the axes of the named grid, `R = Rz Ry Rx`, and `H`
/// unit upper triangular with the shears (xy, xz, yz). A reflection shows as a negative first
/// scale.
struct Parameters {
  Vector3 rotation_deg = Vector3::Zero();
  Vector3 translation_mm = Vector3::Zero();
  Vector3 scale = Vector3::Ones();
  Vector3 shear = Vector3::Zero();
};

/// What gives `Parameters` their meaning: `c`, `D` and the order of rotation and dilation.
struct Frame {
  Vector3 centre_mm = Vector3::Zero();
  Matrix3 axes = Matrix3::Identity();
  ScaleAxes scale_axes = ScaleAxes::fixed;
};

[[nodiscard]] Frame frame_of(const Grid& fixed, const Grid& moving, ScaleAxes scale_axes);
[[nodiscard]] Affine compose(const Parameters& parameters, const Frame& frame);
/// The exact inverse of `compose`, for any invertible matrix.
[[nodiscard]] Parameters decompose(const Affine& moving_from_fixed, const Frame& frame);

}  // namespace ninefold
