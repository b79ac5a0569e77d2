#pragma once

// Every cell of one scan's features, scored against the other's at every small shift.

#include <cmath>

#include "kernels/math/feature.h"

namespace ninefold {

inline constexpr int kCellSteps = 7;  ///< A cell's edge.
inline constexpr int kCellNodes = kCellSteps * kCellSteps * kCellSteps;
inline constexpr int kShiftReach = 3;  ///< In nodes of the lattice, each way along each axis.
inline constexpr int kShiftSide = 2 * kShiftReach + 1;
inline constexpr int kShiftCount = kShiftSide * kShiftSide * kShiftSide;

/// Where a lattice's nodes lie well inside a scan and its mask.
struct NodesInside {
  Int3 size;
  Affine3f index_from_node;
  Float3 margin;  ///< In voxels.
  MaskView mask;

  NINEFOLD_SHARED bool operator()(Float3 node) const {
    const Float3 at = index_from_node * node;
    return covers(size, at - margin) && covers(size, at + margin) && admits(mask, at);
  }
};

/// A cell's node that has something to compare.
struct CellNode {
  Feature own;  ///< The probe's, in the lattice's frame.
  int index;    ///< In the lattice.
};

struct CellScores {
  int nodes;                               ///< If there are too few, nothing else is set.
  Int3 node_sum;                           ///< Of their places in the lattice.
  std::array<float, kShiftCount> cosines;  ///< Between the cell's features and the lattice's.
};

/// out[cell] = its scores. The cells fill the lattice, but for a margin of `kShiftReach`.
struct CellShiftJob {
  FeatureView lattice;  ///< The other scan's features.
  FeatureView probe;
  Affine3f probe_from_node;
  FeatureTurn turn;
  NodesInside in_probe;
  NodesInside in_other;
  /// Whether to take only a body-centred lattice in each cell, which is a quarter of its nodes.
  bool is_thinned = false;
  CellScores* out = nullptr;

  [[nodiscard]] NINEFOLD_SHARED Int3 cells() const {
    const Int3 inner = lattice.size - Int3{2 * kShiftReach, 2 * kShiftReach, 2 * kShiftReach};
    return {inner.x / kCellSteps, inner.y / kCellSteps, inner.z / kCellSteps};
  }
  [[nodiscard]] NINEFOLD_SHARED Int3 corner_of(std::int64_t cell) const {
    const Int3 at = cell_at(cell, cells());
    return {kCellSteps * at.x + kShiftReach, kCellSteps * at.y + kShiftReach,
            kCellSteps * at.z + kShiftReach};
  }
  [[nodiscard]] NINEFOLD_SHARED bool is_enough(int nodes) const {
    return (is_thinned ? 16 : 4) * nodes >= kCellNodes;
  }
  [[nodiscard]] NINEFOLD_SHARED bool is_wanted(Int3 corner, Int3 within) const {
    const Float3 node = to_float(corner + within);
    return (!is_thinned || (within.x + within.y) % 2 + (within.x + within.z) % 2 == 0) &&
           in_probe(node) && in_other(node);
  }
  /// Given the probe's features there. They count if they have more than `kLeastEnergy`.
  [[nodiscard]] NINEFOLD_SHARED CellNode node_with(Int3 node, const Channels& q) const {
    return {feature_of(turned(turn, q)), static_cast<int>(flat_index(node, lattice.size))};
  }

  /// Sets this many cosines from `shift` on, which lie along x.
  template <int Count>
  NINEFOLD_SHARED void score(const CellNode* nodes, int count, int shift, CellScores& cell) const {
    const std::int64_t offset = flat_index(cell_at(shift, {kShiftSide, kShiftSide, kShiftSide}) -
                                               Int3{kShiftReach, kShiftReach, kShiftReach},
                                           lattice.size);
    // NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vector attribute.
    Tally both[Count]{};
    Tally seen[Count]{};
    // NOLINTEND(*-avoid-c-arrays)
    Tally mine{};
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (int i = 0; i < count; ++i) {
      const Channels a = channels_of(nodes[i].own);
      mine = mine + tally(a, a);
      for (int k = 0; k < Count; ++k) {
        const Channels b = lattice[nodes[i].index + offset + k];
        both[k] = both[k] + tally(a, b);
        seen[k] = seen[k] + tally(b, b);
      }
    }
    for (int k = 0; k < Count; ++k) {
      cell.cosines[shift + k] =
          agreement_of(both[k]) / sqrtf(agreement_of(mine) * agreement_of(seen[k]) + kEnergyFloor);
    }
  }
};

}  // namespace ninefold
