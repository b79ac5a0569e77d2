#include "pipeline/therapy/polygons.h"

#include <algorithm>
#include <boost/geometry/algorithms/simplify.hpp>
#include <boost/geometry/geometries/register/linestring.hpp>
#include <boost/geometry/geometries/register/point.hpp>
#include <cmath>
#include <functional>
#include <utility>

BOOST_GEOMETRY_REGISTER_POINT_2D(Eigen::Vector2d, double, boost::geometry::cs::cartesian, x(), y())
BOOST_GEOMETRY_REGISTER_LINESTRING(ninefold::io::Outline)

namespace ninefold::therapy {
namespace {

/// Negative for a hole.
double area_of(const io::Outline& outline) {
  double twice = 0;
  for (std::size_t i = 2; i < outline.size(); ++i) {
    twice += (outline[i - 1] - outline[0]).cross(outline[i] - outline[0]);
  }
  return twice / 2;
}

/// Leads from the hole's first point along x, to the first edge that leaves the inside.
void join_hole(const io::Outline& hole, std::vector<io::Outline>& outers) {
  const Eigen::Vector2d& start = hole.front();
  Eigen::Vector2d mouth(HUGE_VAL, start.y());
  io::Outline* around = nullptr;
  std::ptrdiff_t before = 0;
  for (io::Outline& outer : outers) {
    for (std::ptrdiff_t i = 0; i < std::ssize(outer); ++i) {
      const Eigen::Vector2d& from = i > 0 ? outer[i - 1] : outer.back();
      const Eigen::Vector2d& to = outer[i];
      if (from.y() <= start.y() && start.y() < to.y()) {
        const double x = std::lerp(from.x(), to.x(), (start.y() - from.y()) / (to.y() - from.y()));
        if (x >= start.x() && x < mouth.x()) {
          mouth.x() = x;
          around = &outer;
          before = i;
        }
      }
    }
  }
  if (around == nullptr) {
    outers.push_back(hole);
    return;
  }
  io::Outline path = {mouth};
  path.insert(path.end(), hole.begin(), hole.end());
  path.insert(path.end(), {start, mouth});
  around->insert(around->begin() + before, path.begin(), path.end());
}

}  // namespace

std::vector<io::Outline> simplified(const std::vector<io::Outline>& outlines, double tolerance) {
  std::vector<io::Outline> kept;
  for (io::Outline closed : outlines) {
    closed.emplace_back(closed.front().eval());
    io::Outline fewer;
    boost::geometry::simplify(closed, fewer, tolerance);
    fewer.pop_back();
    if (std::abs(area_of(fewer)) > tolerance) {
      kept.push_back(std::move(fewer));
    }
  }
  return kept;
}

// The farthest hole along x goes first, so that each channel meets only what is joined already.
std::vector<io::Outline> with_keyholes(std::vector<io::Outline> outlines) {
  const auto x_of = [](const Eigen::Vector2d& point) { return point.x(); };
  std::vector<io::Outline> outers;
  std::vector<io::Outline> holes;
  for (io::Outline& outline : outlines) {
    std::ranges::rotate(outline, std::ranges::max_element(outline, {}, x_of));
    (area_of(outline) > 0 ? outers : holes).push_back(std::move(outline));
  }
  std::ranges::stable_sort(holes, std::greater(), [&](const auto& hole) { return x_of(hole[0]); });
  for (const io::Outline& hole : holes) {
    join_hole(hole, outers);
  }
  for (io::Outline& outer : outers) {
    outer.erase(std::ranges::unique(outer).begin(), outer.end());
  }
  return outers;
}

}  // namespace ninefold::therapy
