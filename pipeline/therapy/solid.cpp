#include "pipeline/therapy/solid.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ninefold::therapy {
namespace {

/// More than the rounding of a contour's depth. A move by half a slice and the move back must break
/// their ties in opposite directions, or the two would leave a structure a whole slice away.
constexpr double kTieMm = 0.02;

}  // namespace

Solid::Solid(io::Slabs slabs) : slabs_(std::move(slabs)) {
  const Vector3 across = normal().unitOrthogonal();
  plane_from_world_ << across.transpose(), normal().cross(across).transpose();
  for (io::Slab& slab : slabs_.slabs) {
    std::vector<io::Outline> flat;
    for (const std::vector<Vector3>& outline : std::exchange(slab.outlines, {})) {
      flat.emplace_back().reserve(outline.size());
      for (const Vector3& point : outline) {
        flat.back().emplace_back(plane_from_world_ * point);
        bounds_.extend(point + (slab.low_mm - slab.depth_mm - kTieMm) * normal());
        bounds_.extend(point + (slab.high_mm - slab.depth_mm + kTieMm) * normal());
      }
    }
    sections_.emplace_back(flat);
  }
}

bool Solid::joins(std::size_t i) const {
  const std::vector<io::Slab>& slabs = slabs_.slabs;
  return i < slabs.size() - 1 && slabs[i].high_mm == slabs[i + 1].low_mm;
}

double Solid::height_by(std::size_t i, const Eigen::Vector2f& at, double depth_mm) const {
  const std::vector<io::Slab>& slabs = slabs_.slabs;
  const Section::Nearest own = sections_[i].nearest(at);
  const double off_mm = depth_mm - slabs[i].depth_mm;
  if (std::abs(off_mm) <= kTieMm) {
    return own.distance;
  }
  const auto slope_to = [&](std::size_t other) {
    return sections_[other].nearest(own.foot).distance /
           (slabs[other].depth_mm - slabs[i].depth_mm);
  };
  const double above = joins(i) ? slope_to(i + 1) : -HUGE_VAL;
  const double below = joins(i - 1) ? slope_to(i - 1) : HUGE_VAL;
  return own.distance + (off_mm * std::clamp(0.0, std::min(above, below), std::max(above, below)));
}

double Solid::height(const Vector3& point, const Vector3& home, double seam_mm) const {
  const double depth_mm = normal().dot(point);
  const double leaning_mm = depth_mm + std::copysign(kTieMm, normal().dot(home - point));
  const io::Slab* slab = io::slab_holding(slabs_, leaning_mm);
  if (slab == nullptr) {
    return -HUGE_VAL;
  }
  const std::size_t i = slab - slabs_.slabs.data();
  const Eigen::Vector2f at = (plane_from_world_ * point).cast<float>();
  const double own = height_by(i, at, depth_mm);
  const bool is_above = depth_mm > slab->depth_mm;
  const double face_mm = is_above ? slab->high_mm : slab->low_mm;
  const double width_mm = std::min(seam_mm, std::abs(face_mm - slab->depth_mm));
  const double gap_mm = std::abs(face_mm - depth_mm);
  if (gap_mm >= width_mm || width_mm < kTieMm || !joins(is_above ? i : i - 1)) {
    return own;
  }
  return std::lerp(own, height_by(is_above ? i + 1 : i - 1, at, depth_mm),
                   (1 - (gap_mm / width_mm)) / 2);
}

// The surface lies within the union of the two nearest sections, and around their intersection.
Solid::Side Solid::side_of(const Vector3& centre, double wide_mm, double deep_mm) const {
  const std::vector<io::Slab>& slabs = slabs_.slabs;
  const double low_mm = normal().dot(centre) - deep_mm;
  const double high_mm = normal().dot(centre) + deep_mm;
  std::size_t first =
      std::ranges::lower_bound(slabs, low_mm - kTieMm, {}, &io::Slab::high_mm) - slabs.begin();
  std::size_t end =
      std::ranges::upper_bound(slabs, high_mm + kTieMm, {}, &io::Slab::low_mm) - slabs.begin();
  if (first >= end) {
    return Side::outside;
  }
  first -= joins(first - 1) && low_mm < slabs[first].depth_mm - kTieMm ? 1 : 0;
  end += joins(end - 1) && high_mm > slabs[end - 1].depth_mm + kTieMm ? 1 : 0;

  const Eigen::Vector2f at = (plane_from_world_ * centre).cast<float>();
  bool is_inside =
      low_mm >= slabs[first].depth_mm - kTieMm && high_mm <= slabs[end - 1].depth_mm + kTieMm;
  bool is_outside = true;
  for (std::size_t i = first; i < end && (is_inside || is_outside); ++i) {
    const double distance = sections_[i].nearest(at).distance;
    is_inside = is_inside && distance > wide_mm && (i + 1 == end || joins(i));
    is_outside = is_outside && distance < -wide_mm;
  }
  if (is_outside) {
    return Side::outside;
  }
  return is_inside ? Side::inside : Side::unknown;
}

}  // namespace ninefold::therapy
