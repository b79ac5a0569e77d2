#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "ninefold/geometry.h"

// The outlines of a region on a square lattice. Each has the inside on its left, and nodes that
// touch only at a corner lie apart.
namespace ninefold::io {

using Node = Eigen::Vector2i;
using Outline = std::vector<Eigen::Vector2d>;

/// Where an outline passes between a node inside and its neighbour outside.
struct Crossing {
  Node inside;
  Node step;  ///< To the neighbour.

  bool operator==(const Crossing&) const = default;
};

/// All the crossings of one outline, in order. The region must be bounded.
std::vector<Crossing> follow_outline(const Crossing& start,
                                     const std::function<bool(const Node&)>& is_inside);

/// Those of each value but 0, halfway between the pixels, in pixels.
std::map<std::int32_t, std::vector<Outline>> label_outlines(std::span<const std::int32_t> pixels,
                                                            int width);

/// Keeps one of any contours of a plane that are all but the same, which would otherwise be each
/// other's holes. Automatic contouring saves one for each of its seeds, from different starts.
void remove_repeats(std::vector<std::vector<Vector3>>& contours, const Vector3& normal);

}  // namespace ninefold::io
