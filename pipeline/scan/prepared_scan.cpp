#include "pipeline/scan/prepared_scan.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "ninefold/error.h"
#include "pipeline/scan/region.h"
#include "pipeline/scan/shared_volume.h"

namespace ninefold {
namespace {

// In radii. The margin is about half of a patch, so that none is centred on the outline.
constexpr double kMaskPitch = 1.0 / 28;
constexpr double kMaskMargin = 0.04;
constexpr double kLeastMargin = 1.7;  // In voxels, since no patch is finer than those.

}  // namespace

PreparedScan::PreparedScan(Backend& backend, Scan scan) : scan_(std::move(scan)) {
  const HostThreads& host = backend.host();
  std::vector<float> faces;
  host.together({[&] { anatomy_ = measure_anatomy(scan_, host); },
                 [&] { faces = sample_faces(scan_.image); },
                 [&] { voxels_ = share(backend, scan_.image); }});
  const bool is_masked = scan_.mask.has_value();
  surround_ = surround_of(faces, anatomy_.window);
  // A surround that is not dark would be taken for tissue, so it is never seen.
  if (surround_ && surround_->is_bright(anatomy_.window) && outline() &&
      mask_surround(host, *this)) {
    outline_.reset();
  }
  if (scan_.mask) {
    mask_ = share(backend, *scan_.mask);
  }
  unmasked_radius_mm_ =
      is_masked ? measure_anatomy({scan_.image}, host).radius_mm : anatomy_.radius_mm;
}

std::uint64_t PreparedScan::next_serial() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

bool PreparedScan::mask_surround(const HostThreads& host, const PreparedScan& whole) {
  const double radius_mm = whole.anatomy_.radius_mm;
  Scan masked = within(host, whole.scan_, *whole.outline_, kMaskPitch * radius_mm,
                       std::max(kMaskMargin * radius_mm, kLeastMargin * whole.voxel_mm()));
  try {
    anatomy_ = measure_anatomy(masked, host);
  } catch (const InputError&) {
    return false;
  }
  scan_ = std::move(masked);
  return true;
}

const std::optional<Outline>& PreparedScan::outline() const {
  std::call_once(outlined_, [&] {
    outline_ = surround_ ? find_outline(scan_, *surround_, anatomy_) : std::nullopt;
  });
  return outline_;
}

const PreparedScan& PreparedScan::interior(Backend& backend) const {
  std::call_once(masked_, [&] {
    std::unique_ptr<PreparedScan> inner(new PreparedScan(scan_, voxels_));
    if (outline() && inner->mask_surround(backend.host(), *this)) {
      inner->mask_ = share(backend, *inner->scan_.mask);
      // Poses and steps are measured by these, and must mean the same for both.
      inner->anatomy_.centre_mm = anatomy_.centre_mm;
      inner->anatomy_.radius_mm = anatomy_.radius_mm;
      inner->unmasked_radius_mm_ = unmasked_radius_mm_;
      interior_ = std::move(inner);
    }
  });
  return interior_ ? *interior_ : *this;
}

std::unique_ptr<const PreparedScan> PreparedScan::part(Backend& backend,
                                                       const Image& region) const {
  std::optional<Part> found = part_of(scan_, region);
  if (!found) {
    return nullptr;
  }
  std::unique_ptr<PreparedScan> part(
      new PreparedScan({scan_.image, found->mask, scan_.is_handedness_guessed}, voxels_));
  part->mask_ = share(backend, found->mask);
  part->anatomy_ = anatomy_of(std::move(found->voxels), anatomy_.window, grid());
  part->unmasked_radius_mm_ = unmasked_radius_mm_;
  return part;
}

double PreparedScan::voxel_mm() const {
  return std::cbrt(std::abs(grid().world_from_index.linear().determinant()));
}

MaskView PreparedScan::host_mask_on(const Grid& working) const { return host_mask(scan_, working); }

MaskView PreparedScan::mask_on(const Grid& working) const {
  return {mask_.view(), host_mask_on(working).mask_from_index};
}

}  // namespace ninefold
