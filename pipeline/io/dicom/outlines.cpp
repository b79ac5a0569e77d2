#include "pipeline/io/dicom/outlines.h"

#include <algorithm>
#include <cmath>

namespace ninefold::io {
namespace {

/// Without the points of a straight run.
Outline corners_of(const std::vector<Crossing>& crossings) {
  const auto doubled = [&](std::size_t i) {
    const Crossing& crossing = crossings[i % crossings.size()];
    return Node((2 * crossing.inside) + crossing.step);
  };
  Outline outline;
  for (std::size_t i = 1; i <= crossings.size(); ++i) {
    if (doubled(i - 1) + doubled(i + 1) != 2 * doubled(i)) {
      outline.emplace_back(doubled(i).cast<double>() / 2);
    }
  }
  return outline;
}

/// What tells contours apart, wherever they start and whichever way they run.
struct Footprint {
  Footprint(std::vector<Vector3> contour, const Vector3& normal) : points(std::move(contour)) {
    Vector3 moment = Vector3::Zero();
    for (std::size_t i = 2; i < points.size(); ++i) {
      const double part = normal.dot((points[i - 1] - points[0]).cross(points[i] - points[0])) / 2;
      area += part;
      moment += part * (points[0] + points[i - 1] + points[i]) / 3;
    }
    std::ranges::for_each(points, [&](const Vector3& point) { box.extend(point); });
    centre = std::abs(area) > 1e-12 ? Vector3(moment / area) : box.center();
    area = std::abs(area);
  }

  // The walls of a shell 0.3 mm thick around a trunk differ in area by four thousandths.
  static constexpr double kAlike = 1e-3;
  [[nodiscard]] double slack() const { return kAlike * box.diagonal().norm(); }
  [[nodiscard]] bool is_like(const Footprint& other) const {
    return std::abs(area - other.area) <= kAlike * area &&
           (centre - other.centre).norm() <= slack() &&
           (box.diagonal() - other.box.diagonal()).norm() <= 20 * slack();
  }

  std::vector<Vector3> points;
  double area = 0;
  Vector3 centre;
  Eigen::AlignedBox3d box;
};

}  // namespace

std::vector<Crossing> follow_outline(const Crossing& start,
                                     const std::function<bool(const Node&)>& is_inside) {
  std::vector<Crossing> crossings;
  for (Crossing at = start; crossings.empty() || at != start;) {
    crossings.push_back(at);
    const Node ahead(-at.step.y(), at.step.x());
    if (!is_inside(at.inside + ahead)) {
      at.step = ahead;
    } else if (is_inside(at.inside + ahead + at.step)) {
      at = {at.inside + ahead + at.step, -ahead};
    } else {
      at.inside += ahead;
    }
  }
  return crossings;
}

std::map<std::int32_t, std::vector<Outline>> label_outlines(std::span<const std::int32_t> pixels,
                                                            int width) {
  const auto height = static_cast<int>(pixels.size() / width);
  const auto place = [&](const Node& node) { return (std::size_t(node.y()) * width) + node.x(); };
  const auto value = [&](const Node& node) {
    const bool is_held = node.minCoeff() >= 0 && node.x() < width && node.y() < height;
    return is_held ? pixels[place(node)] : 0;
  };
  const Node back(-1, 0);
  std::map<std::int32_t, std::vector<Outline>> outlines;
  std::vector<bool> followed(pixels.size());  // Whether the crossing before each pixel has been.
  for (Node node(0, 0); node.y() < height; node = {0, node.y() + 1}) {
    for (; node.x() < width; ++node.x()) {
      const std::int32_t label = pixels[place(node)];
      if (label == 0 || value(node + back) == label || followed[place(node)]) {
        continue;
      }
      const std::vector<Crossing> crossings =
          follow_outline({node, back}, [&](const Node& at) { return value(at) == label; });
      for (const Crossing& crossing : crossings) {
        if (crossing.step == back) {
          followed[place(crossing.inside)] = true;
        }
      }
      outlines[label].push_back(corners_of(crossings));
    }
  }
  return outlines;
}

void remove_repeats(std::vector<std::vector<Vector3>>& contours, const Vector3& normal) {
  std::vector<Footprint> all;
  all.reserve(contours.size());
  for (std::vector<Vector3>& contour : contours) {
    all.emplace_back(std::move(contour), normal);
  }
  const auto place = [along = Vector3(normal.unitOrthogonal())](const Footprint& one) {
    return along.dot(one.centre);
  };
  std::ranges::stable_sort(all, {}, place);
  contours.clear();
  for (auto one = all.begin(); one != all.end(); ++one) {
    const auto near =
        std::ranges::lower_bound(all.begin(), one, place(*one) - one->slack(), {}, place);
    if (std::none_of(near, one, [&](const Footprint& other) { return one->is_like(other); })) {
      contours.push_back(std::move(one->points));
    }
  }
}

}  // namespace ninefold::io
