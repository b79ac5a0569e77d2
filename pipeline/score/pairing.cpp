#include "pipeline/score/pairing.h"

#include <algorithm>
#include <cmath>

#include "pipeline/scan/working_volume.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

/// One grid of three dilations an axis, with refinement, reaches this far in log scale.
constexpr double kScaleReach = 0.3;

}  // namespace

double Pairing::resolution_mm() const {
  return std::max(probe->voxel_mm(), other->voxel_mm() / other_per_probe);
}

IndexBox Pairing::reached_by(std::span<const Candidate> candidates, double margin_mm) const {
  const Affine point_from_index = shift_by(-space.probe_centre_mm) * probe->grid().world_from_index;
  const Affine index_from_other = other->grid().world_from_index.inverse();
  IndexBox reached;
  for (const Candidate& candidate : candidates) {
    const Affine map =
        index_from_other * space.place(candidate.pose).other_from_point * point_from_index;
    const Vector3 half = map.linear().cwiseAbs() * probe->anatomy().bounds.sizes() / 2;
    const Vector3 centre = map * Vector3(probe->anatomy().bounds.center());
    reached.extend(centre - half).extend(centre + half);
  }
  return around(*other, reached, margin_mm);
}

Pairing make_pairing(const PreparedScan& fixed, const PreparedScan& moving, const Bounds& bounds,
                     double log_size) {
  const Frame frame = frame_of(fixed.grid(), moving.grid(), bounds.scale_axes);
  Parameters start = decompose(bounds.start, frame);
  // So that a rigid start has scales of exactly 1.
  start.scale = (start.scale * 0x1p40).array().round() * 0x1p-40;
  if (!bounds.freedom.shear) {
    start.shear.setZero();
  }
  Freedom freedom = bounds.freedom;
  freedom.shear = false;  // It is freed only for the finish.
  const auto fitted = static_cast<double>(std::ranges::count(freedom.scale, true));
  const double size = std::cbrt(std::abs(start.scale.prod())) * std::exp(log_size * fitted / 3);
  const bool probe_is_moving = moving.anatomy().radius_mm / size < fixed.anatomy().radius_mm;
  const PreparedScan& probe = probe_is_moving ? moving : fixed;
  return {.probe = &probe,
          .other = probe_is_moving ? &fixed : &moving,
          .space = {.frame = frame,
                    .start = start,
                    .freedom = freedom,
                    .probe_is_moving = probe_is_moving,
                    .probe_centre_mm = probe.anatomy().centre_mm,
                    .probe_covariance_mm2 = probe.anatomy().covariance_mm2},
          .log_size = log_size,
          .other_per_probe = probe_is_moving ? 1 / size : size,
          .mirrored = false};
}

Pairing mirrored(Pairing pairing) {
  pairing.space.start.scale.x() *= -1;
  pairing.mirrored = !pairing.mirrored;
  return pairing;
}

Pairing swapped(Pairing pairing) {
  std::swap(pairing.probe, pairing.other);
  pairing.other_per_probe = 1 / pairing.other_per_probe;
  pairing.space.probe_is_moving = !pairing.space.probe_is_moving;
  pairing.space.probe_centre_mm = pairing.probe->anatomy().centre_mm;
  pairing.space.probe_covariance_mm2 = pairing.probe->anatomy().covariance_mm2;
  return pairing;
}

std::vector<Pairing> make_pairings(const PreparedScan& fixed, const PreparedScan& moving,
                                   const Bounds& bounds) {
  const Freedom& all = bounds.freedom;
  const double span = !bounds.splits_sizes || std::ranges::count(all.scale, true) == 0
                          ? 0
                          : all.max_log_scale - all.min_log_scale;
  const int sizes = span <= 2 * kScaleReach ? 1 : static_cast<int>(std::ceil(span / kScaleReach));
  std::vector<Pairing> pairings;
  for (int i = 0; i < sizes; ++i) {
    const double log_size =
        all.min_log_scale + (i + 0.5) * (all.max_log_scale - all.min_log_scale) / sizes;
    // The starting scale itself is the likeliest, so the grid nearest to it is centred on it.
    Pairing pairing =
        make_pairing(fixed, moving, bounds, std::abs(log_size) < 0.05 || span == 0 ? 0 : log_size);
    if (sizes > 1) {
      // Features are made for one size, and far from it a pose would only fit them by accident.
      Freedom& freedom = pairing.space.freedom;
      freedom.min_log_scale = std::max(freedom.min_log_scale, log_size - 1.25 * kScaleReach);
      freedom.max_log_scale = std::min(freedom.max_log_scale, log_size + 1.25 * kScaleReach);
    }
    pairings.push_back(pairing);
    if (bounds.mirror != Mirror::off) {
      pairings.push_back(mirrored(pairing));
    }
  }
  return pairings;
}

}  // namespace ninefold
