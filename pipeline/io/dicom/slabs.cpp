#include "pipeline/io/dicom/slabs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/outlines.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

// Points are decimal text, often with two places, so they lie a little off their plane.
constexpr double kLeastPlaneToleranceMm = 0.02;
constexpr double kMostOffPlaneMm = 0.2;
/// A gap of this many slice spacings holds a slice on which nothing was drawn.
constexpr double kLeastSkip = 1.8;
constexpr double kThickestUsualSliceMm = 5.5;
constexpr double kThickestSliceMm = 10.5;

/// Along the normal, and twice as long as the area.
Vector3 area_vector(const std::vector<Vector3>& points) {
  Vector3 sum = Vector3::Zero();
  for (std::size_t i = 2; i < points.size(); ++i) {
    sum += (points[i - 1] - points[0]).cross(points[i] - points[0]);
  }
  return sum;
}

bool is_outline(const Contour& contour) {
  return contour.shape == Contour::Shape::closed && !contour.points_mm.empty();
}

void require_closed(const Structure& structure, const fs::path& name) {
  if (!structure.problem.empty()) {
    refuse(name, "{}", structure.problem);
  }
  const auto count = [&](Contour::Shape shape) {
    return std::ranges::count(structure.contours, shape, &Contour::shape);
  };
  if (const auto open = count(Contour::Shape::open); open > 0) {
    refuse(name,
           "{} of its {} contours are open, so it has no inside. Close them in the program that "
           "drew them, or choose another structure",
           open, structure.contours.size());
  }
  if (std::ranges::none_of(structure.contours, is_outline)) {
    refuse(name, "it is {}. Choose another structure",
           count(Contour::Shape::point) > 0 ? "a point, and has no volume"
                                            : "empty: nothing was drawn for it");
  }
}

Vector3 area_sum(const Structure& structure) {
  Vector3 sum = Vector3::Zero();
  for (const Contour& contour : structure.contours) {
    const Vector3 area = is_outline(contour) ? area_vector(contour.points_mm) : Vector3::Zero();
    sum += area.dot(sum) < 0 ? Vector3(-area) : area;
  }
  return sum;
}

Vector3 normal_of(const Structure& structure, const fs::path& name) {
  const Vector3 sum = area_sum(structure);
  if (!has_volume(structure)) {
    refuse(name, "it is empty: its contours enclose nothing. Choose another structure");
  }
  Eigen::Index largest = 0;
  sum.cwiseAbs().maxCoeff(&largest);
  return (sum / sum[largest]).normalized();
}

struct PlaneFit {
  double depth_mm = 0;
  double off_mm = 0;
};

PlaneFit plane_of(const Contour& contour, const Vector3& normal) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Vector3& point : contour.points_mm) {
    low = std::min(low, normal.dot(point));
    high = std::max(high, normal.dot(point));
  }
  return {(low + high) / 2, (high - low) / 2};
}

/// How far apart two contours of one slice may seem.
double plane_tolerance_mm(const Structure& structure, const Vector3& normal, const fs::path& name) {
  double off_mm = 0;
  for (const Contour& contour : structure.contours) {
    off_mm = std::max(off_mm, is_outline(contour) ? plane_of(contour, normal).off_mm : 0);
  }
  if (off_mm > kMostOffPlaneMm) {
    refuse(name,
           "its contours do not lie in parallel planes (one is {:.2g} mm off). Export it again, "
           "on the slices of one series",
           off_mm);
  }
  return std::clamp(10 * off_mm, kLeastPlaneToleranceMm, kMostOffPlaneMm);
}

std::vector<Slab> group_by_plane(const Structure& structure, const Vector3& normal,
                                 double tolerance_mm) {
  std::vector<std::pair<double, const Contour*>> placed;
  for (const Contour& contour : structure.contours) {
    if (is_outline(contour)) {
      placed.emplace_back(plane_of(contour, normal).depth_mm, &contour);
    }
  }
  std::ranges::sort(placed);
  std::vector<Slab> slabs;
  for (const auto& [depth_mm, contour] : placed) {
    if (slabs.empty() || depth_mm - slabs.back().depth_mm > tolerance_mm) {
      slabs.push_back({.depth_mm = depth_mm});
    }
    slabs.back().outlines.push_back(contour->points_mm);
  }
  for (Slab& slab : slabs) {
    remove_repeats(slab.outlines, normal);
  }
  return slabs;
}

/// The depths of the scan's slices, or none unless the contours were drawn on them. Another series
/// of the same frame of reference may have thinner ones in the same places, so the contours must
/// name its images, or lie on two that are neighbours.
std::vector<double> scan_depths(const DicomIdentity* scan, const DicomIdentity& drawn_on,
                                const Slabs& solid, double tolerance_mm) {
  if (scan == nullptr || scan->volumes.empty() || scan->has_other_frame_than(drawn_on)) {
    return {};
  }
  const Vector3& point = solid.slabs.front().outlines.front().front();
  const double sign = scan->normal.dot(solid.normal) < 0 ? -1 : 1;
  std::vector<double> depths;
  for (const DicomPlane& plane : scan->volumes.front()) {
    depths.push_back(solid.normal.dot(point) + (sign * (plane.depth_mm - scan->normal.dot(point))));
  }
  std::ranges::sort(depths);
  bool is_its_own = scan->shares_images_with(drawn_on);
  auto before = depths.end();
  for (const Slab& slab : solid.slabs) {
    const auto slice = std::ranges::lower_bound(depths, slab.depth_mm - tolerance_mm);
    if (slice == depths.end() || *slice > slab.depth_mm + tolerance_mm) {
      return {};
    }
    is_its_own = slice - std::exchange(before, slice) == 1 || is_its_own;
  }
  return is_its_own ? depths : std::vector<double>();
}

/// Sorted, with one for each plane.
std::vector<double> distinct(std::vector<double> depths, double tolerance_mm) {
  std::ranges::sort(depths);
  const auto is_same = [&](double a, double b) { return b - a <= 2 * tolerance_mm; };
  depths.erase(std::unique(depths.begin(), depths.end(), is_same), depths.end());
  return depths;
}

std::vector<double> gaps_between(const std::vector<double>& depths) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < depths.size(); ++i) {
    gaps.push_back(depths[i] - depths[i - 1]);
  }
  return gaps;
}

/// Where a structure's contours lie along a normal.
struct ContourPlanes {
  std::vector<double> depths;  ///< None unless all of them are across it.
  /// The depth of each image that they name. None unless each image has one, as a slice does.
  std::map<std::string_view, double> images;
};

ContourPlanes planes_of(const Structure& structure, const Vector3& normal, double tolerance_mm) {
  ContourPlanes planes;
  bool are_slices = true;
  for (const Contour& contour : structure.contours | std::views::filter(is_outline)) {
    const auto [depth_mm, off_mm] = plane_of(contour, normal);
    if (off_mm > tolerance_mm) {
      return {};
    }
    planes.depths.push_back(depth_mm);
    const double first_mm = planes.images.emplace(contour.image_uid, depth_mm).first->second;
    are_slices = are_slices && !contour.image_uid.empty() &&
                 std::abs(first_mm - depth_mm) <= 2 * tolerance_mm;
  }
  planes.depths = distinct(planes.depths, tolerance_mm);
  if (!are_slices) {
    planes.images.clear();
  }
  return planes;
}

/// The depths of `own`, and those of the structures that were drawn on the same images. None if
/// there are no such others.
std::vector<double> shared_depths(const ContourPlanes& own,
                                  const std::vector<ContourPlanes>& others, double tolerance_mm) {
  std::vector<double> depths;
  for (const ContourPlanes& other : others) {
    if (std::ranges::any_of(own.images | std::views::keys,
                            [&](auto uid) { return other.images.contains(uid); })) {
      depths.insert(depths.end(), other.depths.begin(), other.depths.end());
      depths.insert(depths.end(), own.depths.begin(), own.depths.end());
    }
  }
  return distinct(depths, tolerance_mm);
}

/// A structure with one plane, or with planes too far apart to be neighbours, does not show its
/// slices. This is the widest spacing of another's that its planes fit, or else 0.
double borrowed_step_mm(const ContourPlanes& own, const std::vector<ContourPlanes>& others,
                        double tolerance_mm) {
  const auto least_gap = [](const ContourPlanes& planes) {
    return planes.depths.size() > 1 ? std::ranges::min(gaps_between(planes.depths)) : HUGE_VAL;
  };
  double widest = 0;
  if (least_gap(own) <= kThickestUsualSliceMm) {
    return widest;
  }
  for (const ContourPlanes& other : others) {
    if (const double least = least_gap(other); least <= kThickestUsualSliceMm) {
      const double span = other.depths.back() - other.depths.front();
      const double step = span / std::round(span / least);
      const auto fits = [&](double depth) {
        return std::abs(std::remainder(depth - other.depths.front(), step)) <= 2 * tolerance_mm;
      };
      widest = std::ranges::all_of(own.depths, fits) ? std::max(widest, step) : widest;
    }
  }
  return widest;
}

/// The slice spacing in each gap, as its neighbours show it.
std::vector<double> steps_in(const std::vector<double>& gaps) {
  const auto repeats = [&](std::size_t i) {
    const auto alike = [&](std::size_t j) {
      return j < gaps.size() && std::abs(gaps[j] - gaps[i]) <= 0.1 * gaps[i];
    };
    return alike(i - 1) || alike(i + 1);
  };
  std::vector<double> steps = gaps;
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    double usual = 0;
    for (const std::size_t j : {i - 1, i + 1}) {
      if (j < gaps.size() && (gaps[j] < gaps[i] || repeats(j))) {
        usual = std::max(usual, gaps[j]);
      }
    }
    steps[i] = usual > 0 && gaps[i] > kLeastSkip * usual ? usual : gaps[i];
  }
  return steps;
}

/// Each slab reaches halfway to the next slice on either side.
void give_thickness(std::vector<Slab>& slabs, const std::vector<double>& depths,
                    const std::vector<double>& steps, double tolerance_mm) {
  for (Slab& slab : slabs) {
    const auto above = std::ranges::upper_bound(depths, slab.depth_mm + tolerance_mm);
    const std::ptrdiff_t slice = above - depths.begin() - 1;
    const auto step = [&](std::ptrdiff_t gap) {
      return steps[std::clamp<std::ptrdiff_t>(gap, 0, std::ssize(steps) - 1)];
    };
    slab.low_mm = slab.depth_mm - (step(slice - 1) / 2);
    slab.high_mm = slab.depth_mm + (step(slice) / 2);
  }
  for (std::size_t i = 1; i < slabs.size(); ++i) {
    if (slabs[i].low_mm - slabs[i - 1].high_mm <= 2 * tolerance_mm) {
      slabs[i].low_mm = slabs[i - 1].high_mm = (slabs[i].depth_mm + slabs[i - 1].depth_mm) / 2;
    }
  }
}

/// The same where the structure's slices are `step_mm` apart.
void give_step(std::vector<Slab>& slabs, double step_mm, double tolerance_mm) {
  std::vector<double> depths;
  std::ranges::transform(slabs, std::back_inserter(depths), &Slab::depth_mm);
  std::vector<double> steps = gaps_between(depths);
  std::ranges::replace_if(steps, [&](double gap) { return gap > kLeastSkip * step_mm; }, step_mm);
  give_thickness(slabs, depths, steps.empty() ? std::vector{step_mm} : steps, tolerance_mm);
}

/// Where neither the structure nor a scan gives its slices.
void infer_thickness(const Structure& structure, const StructureSet& set, const Grid& lone,
                     double tolerance_mm, Slabs& solid) {
  const ContourPlanes own = planes_of(structure, solid.normal, tolerance_mm);
  std::vector<ContourPlanes> others;
  for (const Structure& other : set.structures) {
    if (other.number != structure.number && other.frame_uid == structure.frame_uid &&
        other.plane_step_mm == 0) {
      others.push_back(planes_of(other, solid.normal, tolerance_mm));
    }
  }
  std::vector<double> depths = shared_depths(own, others, tolerance_mm);
  if (depths.size() < 2) {
    if (const double step_mm = borrowed_step_mm(own, others, tolerance_mm); step_mm > 0) {
      give_step(solid.slabs, step_mm, tolerance_mm);
      return;
    }
    depths = own.depths;
  }
  const std::vector<double> gaps = gaps_between(depths);
  solid.is_guessed = !shows_slices(gaps);
  const auto is_skip = [](double gap) { return gap > kThickestSliceMm; };
  if (std::ranges::all_of(gaps, is_skip)) {
    give_step(solid.slabs,
              (solid.normal.transpose() * lone.world_from_index.linear()).cwiseAbs().maxCoeff(),
              tolerance_mm);
  } else {
    std::vector<double> steps = steps_in(gaps);
    std::ranges::replace_if(steps, is_skip, std::ranges::min(gaps));
    give_thickness(solid.slabs, depths, steps, tolerance_mm);
  }
}

}  // namespace

bool shows_slices(const std::vector<double>& gaps_mm) {
  const double least = gaps_mm.empty() ? HUGE_VAL : std::ranges::min(gaps_mm);
  const auto alike = std::ranges::count_if(gaps_mm, [&](double gap) { return gap < 1.1 * least; });
  return least <= (alike > 1 ? kThickestSliceMm : kThickestUsualSliceMm);
}

bool has_volume(const Structure& structure) { return area_sum(structure).norm() > 1e-9; }

DicomIdentity identity_of(const Structure& structure, const StructureSet& set) {
  DicomIdentity identity{.patient = set.patient, .frame_uid = structure.frame_uid};
  for (const Contour& contour : structure.contours) {
    if (!contour.image_uid.empty()) {
      identity.instances.push_back({contour.image_uid});
    }
  }
  return identity;
}

// A structure's slices are the first of these that apply:
// 1. the planes that it states, by PS3.3 C.8.8.6.4;
// 2. those of the series that it was drawn on, if that is the scan in use;
// 3. slabs of the thickness that its contours state, moved by any ContourOffsetVector;
// 4. the planes of its own contours, and of other structures' on the same images.
Slabs slabs_of(const Structure& structure, const StructureSet& set, const DicomIdentity* scan,
               const Grid& lone, const fs::path& name) {
  require_closed(structure, name);
  Slabs solid{normal_of(structure, name), {}};
  const double tolerance_mm = plane_tolerance_mm(structure, solid.normal, name);
  solid.slabs = group_by_plane(structure, solid.normal, tolerance_mm);

  const std::vector<double> depths =
      scan_depths(scan, identity_of(structure, set), solid, tolerance_mm);
  const double slab_mm =
      std::ranges::max_element(structure.contours, {}, &Contour::thickness_mm)->thickness_mm;
  if (structure.plane_step_mm > kLeastPlaneToleranceMm) {
    give_step(solid.slabs, structure.plane_step_mm, tolerance_mm);
  } else if (!depths.empty()) {
    give_thickness(solid.slabs, depths, gaps_between(depths), tolerance_mm);
  } else if (slab_mm > kLeastPlaneToleranceMm) {
    give_step(solid.slabs, slab_mm, tolerance_mm);
  } else {
    infer_thickness(structure, set, lone, tolerance_mm, solid);
  }
  return solid;
}

}  // namespace ninefold::io
