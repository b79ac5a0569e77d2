#pragma once

#include <memory>
#include <mutex>

#include "kernels/stencils.h"
#include "pipeline/scan/outline.h"

namespace ninefold {

/// A scan that has been measured and put on a back end.
class PreparedScan {
 public:
  PreparedScan(Backend& backend, Scan scan);

  [[nodiscard]] const Scan& scan() const { return scan_; }
  [[nodiscard]] const Grid& grid() const { return scan_.image.grid(); }
  [[nodiscard]] const Anatomy& anatomy() const { return anatomy_; }
  [[nodiscard]] VolumeView voxels() const { return voxels_.view(); }
  /// The edge of a cube with one voxel's volume.
  [[nodiscard]] double voxel_mm() const;
  /// The mask for a kernel that works on `working`.
  [[nodiscard]] MaskView mask_on(const Grid& working) const;
  /// The same for the host to read.
  [[nodiscard]] MaskView host_mask_on(const Grid& working) const;

  [[nodiscard]] const std::optional<Outline>& outline() const;
  /// The scan with its outline masked out, or itself if it has none or shows nothing else.
  [[nodiscard]] const PreparedScan& interior(Backend& backend) const;
  /// The scan masked to a region, all of which is its foreground. Null if that leaves nothing.
  [[nodiscard]] std::unique_ptr<const PreparedScan> part(Backend& backend,
                                                         const Image& region) const;
  /// No other scan of this process has had it, though one may have had its address.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }
  /// The radius of the foreground, whatever any mask leaves of it.
  [[nodiscard]] double unmasked_radius_mm() const { return unmasked_radius_mm_; }

 private:
  PreparedScan(Scan scan, Volume voxels) : scan_(std::move(scan)), voxels_(std::move(voxels)) {}
  /// False if that would leave nothing to align.
  bool mask_surround(const HostThreads& host, const PreparedScan& whole);

  static std::uint64_t next_serial();

  std::uint64_t serial_ = next_serial();
  Scan scan_;
  Anatomy anatomy_;
  double unmasked_radius_mm_ = 0;
  Volume voxels_;
  Volume mask_;
  std::optional<Surround> surround_;
  // The search needs neither of these, so they are made on first need.
  mutable std::once_flag outlined_;
  mutable std::optional<Outline> outline_;
  mutable std::once_flag masked_;
  mutable std::unique_ptr<PreparedScan> interior_;
};

}  // namespace ninefold
