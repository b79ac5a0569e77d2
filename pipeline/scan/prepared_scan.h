#pragma once

#include "kernels/stencils.h"
#include "pipeline/scan/anatomy.h"

namespace ninefold {

/// A scan that has been measured and put on a back end.
class PreparedScan {
 public:
  PreparedScan(Backend& backend, Scan scan);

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
