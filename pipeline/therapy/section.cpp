#include "pipeline/therapy/section.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cfloat>
#include <cmath>
#include <utility>

namespace ninefold::therapy {
namespace {

constexpr std::size_t kEdgesInLeaf = 4;

float squared_gap(const Eigen::AlignedBox2f& box, const Eigen::Vector2f& point) {
  return (box.min() - point).cwiseMax(point - box.max()).cwiseMax(0).squaredNorm();
}

}  // namespace

struct Section::Search {
  Eigen::Vector2f point;
  Eigen::Vector2f foot;
  float least_squared = FLT_MAX;
  bool is_inside = false;
};

Section::Section(const std::vector<io::Outline>& outlines) {
  // An edge that is drawn twice, as along a keyhole's channel, bounds nothing.
  const auto key = [](const Edge& edge) {
    const std::array from{edge.from.x(), edge.from.y()};
    const std::array to{edge.to.x(), edge.to.y()};
    return std::pair(std::min(from, to), std::max(from, to));
  };
  boost::unordered_flat_map<decltype(key({})), int> counts;
  for (const io::Outline& outline : outlines) {
    for (Eigen::Vector2f from = outline.back().cast<float>(); const auto& point : outline) {
      const Eigen::Vector2f to = point.cast<float>();
      ++counts[key(edges_.emplace_back(std::exchange(from, to), to))];
    }
  }
  std::erase_if(
      edges_, [&](const Edge& edge) { return edge.from == edge.to || counts[key(edge)] % 2 == 0; });

  const std::size_t leaves = std::bit_ceil((edges_.size() + kEdgesInLeaf - 1) / kEdgesInLeaf);
  boxes_.resize(2 * leaves);
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    boxes_[leaves + (i / kEdgesInLeaf)].extend(edges_[i].from).extend(edges_[i].to);
  }
  for (std::size_t i = leaves - 1; i > 0; --i) {
    boxes_[i] = boxes_[2 * i].merged(boxes_[(2 * i) + 1]);
  }
}

void Section::visit(std::size_t box, float gap_squared, Search& search) const {
  const Eigen::Vector2f& point = search.point;
  const Eigen::AlignedBox2f& bounds = boxes_[box];
  const bool meets_ray =
      bounds.min().y() <= point.y() && point.y() < bounds.max().y() && point.x() < bounds.max().x();
  if (!meets_ray && !(gap_squared < search.least_squared)) {
    return;
  }
  const std::size_t leaves = boxes_.size() / 2;
  if (box < leaves) {
    const std::array gaps{squared_gap(boxes_[2 * box], point),
                          squared_gap(boxes_[(2 * box) + 1], point)};
    const std::size_t nearer = gaps[1] < gaps[0] ? 1 : 0;
    visit((2 * box) + nearer, gaps[nearer], search);
    visit((2 * box) + 1 - nearer, gaps[1 - nearer], search);
    return;
  }
  const std::size_t first = (box - leaves) * kEdgesInLeaf;
  for (std::size_t i = first; i < std::min(first + kEdgesInLeaf, edges_.size()); ++i) {
    const auto& [from, to] = edges_[i];
    const Eigen::Vector2f along = to - from;
    const Eigen::Vector2f off = point - from;
    const float share = std::clamp(off.dot(along) / along.squaredNorm(), 0.0F, 1.0F);
    if (const float squared = (off - share * along).squaredNorm(); squared < search.least_squared) {
      search.least_squared = squared;
      search.foot = from + share * along;
    }
    if ((from.y() <= point.y()) != (to.y() <= point.y()) &&
        off.x() < along.x() * off.y() / along.y()) {
      search.is_inside = !search.is_inside;
    }
  }
}

Section::Nearest Section::nearest(const Eigen::Vector2f& point) const {
  Search search{point, point};
  visit(1, 0, search);
  return {search.foot, (search.is_inside ? 1.0F : -1.0F) * std::sqrt(search.least_squared)};
}

}  // namespace ninefold::therapy
