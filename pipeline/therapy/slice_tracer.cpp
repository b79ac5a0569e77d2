#include "pipeline/therapy/slice_tracer.h"

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

#include "pipeline/therapy/polygons.h"

namespace ninefold::therapy {
namespace {

using io::Node;

/// Every second node of every second row is tried, so nothing twice this wide is missed.
constexpr double kWidestCellMm = 0.65;
constexpr int kTileCells = 32;
/// How far an outline may stray from the surface, in cells.
constexpr double kExactToCells = 0.03;
/// How far a warp is taken to bend a tile beyond its corners, as a share of the tile's radius.
constexpr double kMostBend = 0.3;
constexpr double kUsualBend = 0.1;

/// A tilted slice passes from one slab to the next over twice this length, and so has no barbs.
constexpr double kSeamMm = 4;

std::uint64_t key_of(const Node& node) {
  return std::bit_cast<std::uint64_t>(std::array{node.x(), node.y()});
}

}  // namespace

/// One solid's outlines in the making.
class SliceTracer::Trace {
 public:
  Trace(const SliceTracer& slice, const Solid& solid)
      : slice_(&slice),
        solid_(&solid),
        seam_mm_(kSeamMm * (solid.normal().cross(slice.moved_normal_).norm() +
                            (slice.moving_from_fixed_->is_linear() ? 0 : kUsualBend))) {}

  /// Halves a square until it lies on one side of the surface, or is small enough to try.
  void search(const Node& first, int cells, double wide_mm, double deep_mm) {
    const Eigen::AlignedBox2d square(first.cast<double>(), (first.array() + cells).cast<double>());
    if (!slice_->field_.intersects(square)) {
      return;
    }
    if (cells == 2) {
      try_row(first);
      return;
    }
    const Vector3 centre = (*slice_->moving_from_fixed_)(slice_->place_of(square.center()));
    const Solid::Side side = solid_->side_of(centre, wide_mm, deep_mm);
    if (side == Solid::Side::outside ||
        (side == Solid::Side::inside && slice_->field_.contains(square))) {
      return;
    }
    for (const Node& corner : {Node(0, 0), Node(1, 0), Node(0, 1), Node(1, 1)}) {
      search(first + corner * (cells / 2), cells / 2, wide_mm / 2, deep_mm / 2);
    }
  }

  std::vector<io::Outline> outlines;  ///< In nodes.

 private:
  /// The solid's, cut off at the slice's edges.
  [[nodiscard]] double height(const Eigen::Vector2d& node) const {
    const Eigen::AlignedBox2d& field = slice_->field_;
    const double edge_mm =
        (node - field.min()).cwiseMin(field.max() - node).cwiseProduct(slice_->cell_mm_).minCoeff();
    if (edge_mm < 0) {
      return edge_mm;
    }
    const Vector3 place = slice_->place_of(node);
    return std::min(edge_mm, solid_->height((*slice_->moving_from_fixed_)(place), place, seam_mm_));
  }

  double height_at(const Node& node) {
    const auto [known, is_new] = heights_.try_emplace(key_of(node));
    if (is_new) {
      known->second = height(node.cast<double>());
    }
    return known->second;
  }

  /// By false position, or by halving where the height jumps, as at a slab's face.
  Eigen::Vector2d point_of(const io::Crossing& crossing) {
    const double cell_mm = slice_->cell_mm_.maxCoeff();
    const auto at = [&](double share) {
      return Eigen::Vector2d(crossing.inside.cast<double>() + share * crossing.step.cast<double>());
    };
    std::array shares{0.0, 1.0};
    std::array heights{height_at(crossing.inside), height_at(crossing.inside + crossing.step)};
    while (true) {
      const double span = shares[1] - shares[0];
      const double fall = heights[0] - heights[1];
      const double part = fall < 3 * span * cell_mm ? heights[0] / fall : 0.5;
      const double share = shares[0] + (span * std::clamp(part, 0.01, 0.99));
      const double found = height(at(share));
      if (std::abs(found) < kExactToCells * cell_mm || span < kExactToCells) {
        return at(share);
      }
      shares.at(found > 0 ? 0 : 1) = share;
      heights.at(found > 0 ? 0 : 1) = found;
    }
  }

  /// Follows any new outline that passes between this node and the second after it.
  void try_row(const Node& first) {
    const Node along(1, 0);
    const auto is_inside = [&](const Node& node) { return height_at(node) > 0; };
    const bool starts_inside = is_inside(first);
    if (starts_inside == is_inside(first + 2 * along)) {
      return;
    }
    const Node left = is_inside(first + along) == starts_inside ? Node(first + along) : first;
    if (followed_.contains(key_of(left))) {
      return;
    }
    const auto start =
        starts_inside ? io::Crossing{left, along} : io::Crossing{left + along, -along};
    io::Outline& outline = outlines.emplace_back();
    for (const io::Crossing& crossing : io::follow_outline(start, is_inside)) {
      if (crossing.step.y() == 0) {
        followed_.insert(key_of(crossing.inside.cwiseMin(crossing.inside + crossing.step)));
      }
      outline.push_back(point_of(crossing));
    }
  }

  const SliceTracer* slice_;
  const Solid* solid_;
  double seam_mm_;
  boost::unordered_flat_map<std::uint64_t, double> heights_;
  boost::unordered_flat_set<std::uint64_t> followed_;  ///< The nodes before crossings along rows.
};

SliceTracer::SliceTracer(const Grid& slice, const Mapping& moving_from_fixed)
    : moving_from_fixed_(&moving_from_fixed), world_from_node_(slice.world_from_index) {
  const Eigen::Array2d pixel_mm = slice.spacing_mm().head<2>();
  const Eigen::Array2d cells = 2 * (pixel_mm / (2 * kWidestCellMm)).ceil().min(16);
  cell_mm_ = pixel_mm / cells;
  world_from_node_.scale(Vector3(1 / cells.x(), 1 / cells.y(), 1));
  const Matrix3 steps = (moving_from_fixed.trend() * world_from_node_).linear();
  moved_normal_ = steps.col(0).cross(steps.col(1)).normalized();
  // Just within the pixels' edges, so that no reader rounds a point off the image.
  const Eigen::Array2d size(double(slice.size[0]), double(slice.size[1]));
  field_ = {Eigen::Vector2d(-0.49 * cells), Eigen::Vector2d((size - 0.51) * cells)};

  for (int y = -kTileCells; y < field_.max().y(); y += kTileCells) {
    for (int x = -kTileCells; x < field_.max().x(); x += kTileCells) {
      const auto moved = [&](double across, double down) {
        return moving_from_fixed(place_of({x + (across * kTileCells), y + (down * kTileCells)}));
      };
      Tile& tile = tiles_.emplace_back(Node(x, y), moved(0.5, 0.5));
      tile.corners = {moved(0, 0), moved(1, 0), moved(0, 1), moved(1, 1)};
      for (Vector3& corner : tile.corners) {
        corner -= tile.centre;
        tile.wide_mm = std::max(tile.wide_mm, corner.norm());
      }
    }
  }
}

std::vector<std::vector<Vector3>> SliceTracer::trace(const Solid& moving) const {
  Trace trace(*this, moving);
  for (const Tile& tile : tiles_) {
    const double bend_mm = moving_from_fixed_->is_linear() ? 0 : kMostBend * tile.wide_mm;
    if (moving.is_near(tile.centre, tile.wide_mm + bend_mm)) {
      double deep_mm = 0;
      for (const Vector3& corner : tile.corners) {
        deep_mm = std::max(deep_mm, std::abs(moving.normal().dot(corner)));
      }
      trace.search(tile.first, kTileCells, tile.wide_mm + bend_mm, deep_mm + bend_mm);
    }
  }
  std::vector<std::vector<Vector3>> contours;
  for (const io::Outline& outline : with_keyholes(simplified(trace.outlines, kExactToCells))) {
    std::ranges::transform(outline, std::back_inserter(contours.emplace_back()),
                           [&](const Eigen::Vector2d& node) { return place_of(node); });
  }
  return contours;
}

}  // namespace ninefold::therapy
