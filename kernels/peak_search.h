#pragma once

// Scores a grid and picks its peaks, in one piece if the fitness volume fits the memory budget.

#include <functional>
#include <vector>

#include "kernels/backend.h"
#include "transforms/grid_index.h"
#include "transforms/node_sets.h"

namespace ninefold {

/// The nodes of a fitness volume.
struct GridShape {
  Neighbours rotations;
  Neighbours dilations;
  Int3 box;
  /// For each cell of the box, whether it is a translation. Empty if all are.
  std::vector<bool> present;

  [[nodiscard]] std::int64_t row_count() const { return rotations.count * dilations.count; }
  [[nodiscard]] std::int64_t translation_count() const;
};

/// A box of translations. Its columns are the cells that are present, in order.
struct Tile {
  Int3 origin;
  Int3 size;
  std::vector<Int3> columns;  ///< Measured from the origin.
};

struct Peak {
  float score = 0;
  NodeIndex node;  ///< The translation is a cell of the whole box.
};

using Inspector = std::function<void(const Tile&, const Buffer<float>& fitness)>;

struct PeakSearch {
  float floor = 0;  ///< Peaks lie above this.
  std::int64_t room = 0;
  std::int64_t memory_budget = 0;
  std::int64_t extra_bytes_per_column = 0;  ///< What scoring needs beside the fitness.
  /// Fills fitness[row][column] for a tile.
  std::function<void(const Tile&, float* fitness, const Tick&)> score;
  /// If set, sees each tile's scores.
  Inspector inspect;
};

/// The best local maxima, by score and then by index, however the volume had to be tiled.
std::vector<Peak> search_peaks(Backend& backend, const GridShape& shape, const PeakSearch& search,
                               const Tick& tick = {});

}  // namespace ninefold
