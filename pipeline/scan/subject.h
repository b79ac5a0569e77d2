#pragma once

#include <optional>
#include <vector>

#include "kernels/stencils.h"
#include "ninefold/image.h"

namespace ninefold {

/// A box in a grid's continuous indices.
using IndexBox = Eigen::AlignedBox3d;

/// Intensities are windowed to 0..1, and the foreground is what lies above this.
inline constexpr float kForeground = 0.1F;

/// What a sample of a scan's voxels says about it.
struct Anatomy {
  Window window;
  std::vector<Float3> foreground;  ///< Indices of an even sample of the foreground.
  IndexBox bounds;                 ///< Around that sample.
  Vector3 centre_mm = Vector3::Zero();
  Matrix3 covariance_mm2 = Matrix3::Zero();
  /// The foreground's RMS radius, from which every length in the method derives.
  double radius_mm = 0;
};

/// Throws InputError for a constant image, or a mask that covers none of it.
Anatomy measure_anatomy(const Scan& scan);

/// A scan that has been measured and put on a back end.
class Subject {
 public:
  Subject(Backend& backend, Scan scan);

  [[nodiscard]] const Grid& grid() const { return scan_.image.grid(); }
  [[nodiscard]] const Anatomy& anatomy() const { return anatomy_; }
  [[nodiscard]] VolumeView voxels() const { return voxels_.view(); }
  /// The edge of a cube with one voxel's volume.
  [[nodiscard]] double voxel_mm() const;
  /// The mask for a kernel that works on `working`.
  [[nodiscard]] MaskView mask_on(const Grid& working) const;
  /// The same for the host to read.
  [[nodiscard]] MaskView host_mask_on(const Grid& working) const;

 private:
  Scan scan_;
  Anatomy anatomy_;
  Volume voxels_;
  Volume mask_;
};

}  // namespace ninefold
