#include "pipeline/scan/prepared_scan.h"

#include <cmath>
#include <future>

#include "pipeline/scan/shared_volume.h"

namespace ninefold {

PreparedScan::PreparedScan(Backend& backend, Scan scan) : scan_(std::move(scan)) {
  auto measuring = std::async(std::launch::async, measure_anatomy, std::cref(scan_));
  voxels_ = share(backend, scan_.image);
  if (scan_.mask) {
    mask_ = share(backend, *scan_.mask);
  }
  anatomy_ = measuring.get();
}

double PreparedScan::voxel_mm() const {
  return std::cbrt(std::abs(grid().world_from_index.linear().determinant()));
}

MaskView PreparedScan::host_mask_on(const Grid& working) const { return host_mask(scan_, working); }

MaskView PreparedScan::mask_on(const Grid& working) const {
  return {mask_.view(), host_mask_on(working).mask_from_index};
}

}  // namespace ninefold
