#pragma once

// How one flat 64-bit index stands for nine parameters. Translations run fastest, then dilations,
// then rotations, and x before y before z, so the fitness volume is a stack of translation boxes.

#include <cmath>
#include <cstdint>

#include "transforms/portable.h"

namespace ninefold {

/// Even steps along three axes.
struct NodeBox {
  Int3 count{1, 1, 1};
  Float3 first;
  Float3 step;
  Int3 skipped = {};  ///< For a part of a larger box: the nodes that come before it.
};

NINEFOLD_SHARED Float3 node_value(const NodeBox& box, std::int64_t index) {
  const Float3 node = to_float(box.skipped + cell_at(index, box.count));
  return box.first + Float3{node.x * box.step.x, node.y * box.step.y, node.z * box.step.z};
}

struct NineAxes {
  NodeBox rotation_rad;
  NodeBox scale;
  NodeBox translation_mm;
};

struct NineValues {
  Float3 rotation_rad;
  Float3 scale;
  Float3 translation_mm;
};

/// A candidate's node among the rotations, the dilations and the translations.
struct NodeIndex {
  std::int64_t rotation = 0;
  std::int64_t dilation = 0;
  std::int64_t translation = 0;
};

NINEFOLD_SHARED NodeIndex split_index(std::int64_t index, std::int64_t dilations,
                                      std::int64_t translations) {
  const std::int64_t row = index / translations;
  return {row / dilations, row % dilations, index - row * translations};
}

NINEFOLD_SHARED std::int64_t candidate_count(const NineAxes& axes) {
  return cell_count(axes.rotation_rad.count) * cell_count(axes.scale.count) *
         cell_count(axes.translation_mm.count);
}

NINEFOLD_SHARED NineValues candidate_at(const NineAxes& axes, std::int64_t index) {
  const NodeIndex node =
      split_index(index, cell_count(axes.scale.count), cell_count(axes.translation_mm.count));
  return {node_value(axes.rotation_rad, node.rotation), node_value(axes.scale, node.dilation),
          node_value(axes.translation_mm, node.translation)};
}

/// Rz Ry Rx.
NINEFOLD_SHARED Linear3f euler_rotation(Float3 angles_rad) {
  const Float3 c{cosf(angles_rad.x), cosf(angles_rad.y), cosf(angles_rad.z)};
  const Float3 s{sinf(angles_rad.x), sinf(angles_rad.y), sinf(angles_rad.z)};
  return Linear3f{{c.z, s.z, 0}, {-s.z, c.z, 0}, {0, 0, 1}} *
         Linear3f{{c.y, 0, -s.y}, {0, 1, 0}, {s.y, 0, c.y}} *
         Linear3f{{1, 0, 0}, {0, c.x, s.x}, {0, -s.x, c.x}};
}

}  // namespace ninefold
