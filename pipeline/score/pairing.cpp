#include "pipeline/score/pairing.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "pipeline/scan/working_volume.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

IndexBox placed(const Affine& map, const IndexBox& box) {
  const Vector3 half = map.linear().cwiseAbs() * box.sizes() / 2;
  const Vector3 centre = map * Vector3(box.center());
  return {centre - half, centre + half};
}

/// The share of a scan's outline that the other has tissue beyond.
double cut_share(const HostThreads& host, const PreparedScan& scan, const PreparedScan& against,
                 const Affine& against_from_own) {
  const Affine3f index_from_own =
      narrow(against.grid().world_from_index.inverse() * against_from_own);
  const VolumeView volume{against.scan().image.voxels().data(), narrow(against.grid().size)};
  const MaskView mask = against.host_mask_on(against.grid());
  const Anatomy& own = scan.anatomy();
  const auto is_cut = [&](const Vector3& point) {
    const Vector3 outwards = own.radius_mm * (point - own.centre_mm).normalized();
    const auto is_tissue = [&](double reach) {
      const Float3 at = index_from_own * narrow_point(point + reach * outwards);
      const float value = covers(volume.size, at) && admits(mask, at) ? nearest(volume, at) : NAN;
      return std::isfinite(value) && windowed(value, against.anatomy().window) > kForeground;
    };
    // Nearer lies the blur of a true outline, and a skull is dark.
    return 2 <=
           std::ranges::count_if(std::array{0.09, 0.12, 0.15, 0.18, 0.21, 0.25, 0.3}, is_tissue);
  };
  const std::vector<Vector3>& points = scan.outline()->points_mm;
  std::atomic<int> cut = 0;
  const auto count = [&](Range some) {
    cut += static_cast<int>(
        std::count_if(points.begin() + some.begin, points.begin() + some.end, is_cut));
  };
  host.share(std::ssize(points), count, 64);
  return cut / static_cast<double>(points.size());
}

void look_inside(Backend& backend, const PreparedScan*& scan, IndexBox& bounds) {
  scan = &scan->interior(backend);
  bounds = scan->anatomy().bounds;
}

void broaden(const HostThreads& host, IndexBox& bounds, const PreparedScan& scan,
             const PreparedScan& other, const Affine& own_from_other) {
  constexpr double kLeastShare = 0.15;
  const Affine3f map = narrow(own_from_other);
  const MaskView mask = scan.host_mask_on(scan.grid());
  const Int3 size = narrow(scan.grid().size);
  const Float3 low = narrow_point(bounds.min());
  const Float3 extent = narrow_point(bounds.sizes());
  const auto is_held = [&](Float3 at) { return covers(size, at) && admits(mask, at); };
  const std::vector<Float3>& points = other.anatomy().foreground;
  std::atomic<int> held = 0;
  std::atomic<int> beyond = 0;
  const auto count = [&](Range some) {
    std::array<int, 2> counts{};
    for (const Float3 point : std::span(points).subspan(some.begin, some.end - some.begin)) {
      if (const Float3 at = map * point; is_held(at)) {
        const Float3 past = at - low;
        const Float3 left = extent - past;
        ++counts[std::min({past.x, past.y, past.z, left.x, left.y, left.z}) < 0 ? 1 : 0];
      }
    }
    held += counts[0] + counts[1];
    beyond += counts[1];
  };
  host.share(std::ssize(points), count, 1024);
  if (beyond > kLeastShare * held) {
    for (const Float3 point : points) {
      if (const Float3 at = map * point; is_held(at)) {
        bounds.extend(widen(at));
      }
    }
  }
}

}  // namespace

Pairing Pairing::with_scans(const PreparedScan& fixed, const PreparedScan& moving) const {
  Pairing pairing = *this;
  pairing.probe = space.probe_is_moving ? &moving : &fixed;
  pairing.other = space.probe_is_moving ? &fixed : &moving;
  pairing.probe_bounds = pairing.probe->anatomy().bounds;
  pairing.other_bounds = pairing.other->anatomy().bounds;
  return pairing;
}

double Pairing::resolution_mm() const {
  return std::max(probe->voxel_mm(), other->voxel_mm() / other_per_probe);
}

Affine Pairing::other_from_probe(const Pose& pose) const {
  return other->grid().world_from_index.inverse() * space.place(pose).other_from_point *
         shift_by(-space.probe_centre_mm) * probe->grid().world_from_index;
}

IndexBox Pairing::shared_at(const Pose& pose) const {
  return placed(other_from_probe(pose).inverse(),
                {Vector3::Zero(), widen(narrow(other->grid().size)) - Vector3::Ones()});
}

double Pairing::overlap_at(const Pose& pose) const {
  const Affine3f index_from_index = narrow(other_from_probe(pose));
  const MaskView mask = other->host_mask_on(other->grid());
  const Int3 size = narrow(other->grid().size);
  const std::vector<Float3>& points = probe->anatomy().foreground;
  constexpr std::size_t kSamples = 2000;
  int held = 0;
  for (std::size_t i = 0; i < kSamples; ++i) {
    const Float3 at = index_from_index * points[i * points.size() / kSamples];
    held += covers(size, at) && admits(mask, at) ? 1 : 0;
  }
  return held / double{kSamples};
}

IndexBox Pairing::reached_by(std::span<const Candidate> candidates, double margin_mm) const {
  IndexBox reached;
  for (const Candidate& candidate : candidates) {
    reached.extend(placed(other_from_probe(candidate.pose), probe_bounds));
  }
  return around(*other, reached, margin_mm);
}

IndexBox Pairing::covered_at(const Pose& pose) const {
  const Affine map = other_from_probe(pose);
  if (!probe->anatomy().bounds.contains(probe_bounds)) {  // Then more than the foreground counts.
    return placed(map, probe_bounds);
  }
  IndexBox covered;
  for (const Float3 point : probe->anatomy().foreground) {
    covered.extend(map * widen(point));
  }
  return covered;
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
          .mirrored = false,
          .probe_bounds = probe.anatomy().bounds,
          .other_bounds = (probe_is_moving ? fixed : moving).anatomy().bounds};
}

Pairing mirrored(Pairing pairing) {
  pairing.space.start.scale.x() *= -1;
  pairing.mirrored = !pairing.mirrored;
  return pairing;
}

Pairing swapped(Pairing pairing) {
  std::swap(pairing.probe, pairing.other);
  std::swap(pairing.probe_bounds, pairing.other_bounds);
  pairing.other_per_probe = 1 / pairing.other_per_probe;
  pairing.space.probe_is_moving = !pairing.space.probe_is_moving;
  pairing.space.probe_centre_mm = pairing.probe->anatomy().centre_mm;
  pairing.space.probe_covariance_mm2 = pairing.probe->anatomy().covariance_mm2;
  return pairing;
}

Pairing without_cuts(Backend& backend, Pairing pairing, const Pose& pose) {
  constexpr double kLeastShare = 0.15;
  const PreparedScan& probe = *pairing.probe;
  const PreparedScan& other = *pairing.other;
  const Affine map =
      pairing.space.place(pose).other_from_point * shift_by(-pairing.space.probe_centre_mm);
  if (probe.outline() && cut_share(backend.host(), probe, other, map) > kLeastShare) {
    pairing.is_interior = probe.outline()->is_all_round();
    look_inside(backend, pairing.probe, pairing.probe_bounds);
  }
  if (other.outline() && cut_share(backend.host(), other, probe, map.inverse()) > kLeastShare) {
    pairing.is_interior |= other.outline()->is_all_round();
    look_inside(backend, pairing.other, pairing.other_bounds);
  }
  return pairing;
}

Pairing interiors(Backend& backend, Pairing pairing) {
  const auto is_surrounded = [](const PreparedScan& scan) {
    return scan.outline() && scan.outline()->is_all_round();
  };
  if (is_surrounded(*pairing.probe)) {
    look_inside(backend, pairing.probe, pairing.probe_bounds);
  }
  if (is_surrounded(*pairing.other)) {
    look_inside(backend, pairing.other, pairing.other_bounds);
  }
  return pairing;
}

Pairing broadened(const HostThreads& host, Pairing pairing, const Pose& pose) {
  const Affine map = pairing.other_from_probe(pose);
  host.together(
      {[&] { broaden(host, pairing.probe_bounds, *pairing.probe, *pairing.other, map.inverse()); },
       [&] { broaden(host, pairing.other_bounds, *pairing.other, *pairing.probe, map); }});
  return pairing;
}

std::vector<Pairing> make_pairings(const PreparedScan& fixed, const PreparedScan& moving,
                                   const Bounds& bounds) {
  std::vector<Pairing> pairings;
  for (const double log_size : bounds.log_sizes) {
    Pairing pairing = make_pairing(fixed, moving, bounds, log_size);
    Freedom& freedom = pairing.space.freedom;
    freedom.min_log_scale = std::max(freedom.min_log_scale, log_size - bounds.size_reach);
    freedom.max_log_scale = std::min(freedom.max_log_scale, log_size + bounds.size_reach);
    pairings.push_back(pairing);
    if (bounds.mirror == Mirror::allow) {
      pairings.push_back(mirrored(pairing));
    }
  }
  return pairings;
}

}  // namespace ninefold
