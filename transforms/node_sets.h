#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ninefold/geometry.h"
#include "transforms/portable.h"

namespace ninefold {

/// Who is next to whom: `width` entries a node, padded with -1. The relation is symmetric.
struct Neighbours {
  std::int64_t count = 1;
  int width = 0;
  std::vector<std::int32_t> table;
};

/// Nodes of a box that share a face.
Neighbours box_neighbours(Int3 count);

/// Rotations in Hopf coordinates: even directions times even twists about each. Unlike a box of
/// Euler angles it does not crowd its poles. The first node is the identity.
std::vector<Eigen::Quaterniond> hopf_rotations(int directions, int twists);

/// Rotations less than `reach_rad` apart.
Neighbours rotation_neighbours(std::span<const Eigen::Quaterniond> rotations, double reach_rad);

}  // namespace ninefold
