#include "kernels/peak_search.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

namespace ninefold {
namespace {

/// The cells [begin, end).
struct Box {
  Int3 begin;
  Int3 end;
};

std::int64_t bytes_per_column(std::int64_t rows, std::int64_t extra) {
  return rows * static_cast<std::int64_t>(sizeof(float)) + extra;
}

/// The core with the halo that its peak test needs.
Tile tile_around(const GridShape& shape, const Box& core) {
  const Int3 begin{std::max(core.begin.x - 1, 0), std::max(core.begin.y - 1, 0),
                   std::max(core.begin.z - 1, 0)};
  const Int3 end{std::min(core.end.x + 1, shape.box.x), std::min(core.end.y + 1, shape.box.y),
                 std::min(core.end.z + 1, shape.box.z)};
  Tile tile{.origin = begin, .size = end - begin, .columns = {}};
  for (Int3 cell; cell.z < tile.size.z; ++cell.z) {
    for (cell.y = 0; cell.y < tile.size.y; ++cell.y) {
      for (cell.x = 0; cell.x < tile.size.x; ++cell.x) {
        if (shape.present.empty() || shape.present[flat_index(begin + cell, shape.box)]) {
          tile.columns.push_back(cell);
        }
      }
    }
  }
  return tile;
}

/// Halves a box across its longest axis until each part fits, or is one cell.
void split(const GridShape& shape, const Box& core, std::int64_t most_columns,
           std::vector<Box>& cores) {
  const std::int64_t columns = std::ssize(tile_around(shape, core).columns);
  const Int3 size = core.end - core.begin;
  if (columns <= most_columns || cell_count(size) == 1) {
    if (columns > 0) {
      cores.push_back(core);
    }
    return;
  }
  Box low = core;
  Box high = core;
  const int longest = std::max({size.x, size.y, size.z});
  int Int3::* axis = size.y == longest ? &Int3::y : &Int3::x;
  axis = size.z == longest ? &Int3::z : axis;
  low.end.*axis = high.begin.*axis = core.begin.*axis + longest / 2;
  split(shape, low, most_columns, cores);
  split(shape, high, most_columns, cores);
}

/// Whether the candidate is the first of a plateau that has nothing higher beside it. Looking at
/// neighbours alone, each arm of a forked plateau has a first cell, and a shoulder looks like a
/// top.
bool heads_plateau(const FitnessView& fitness, const Tile& tile, std::int64_t first) {
  const float height = fitness.scores[first];
  std::unordered_set<std::int64_t> seen{first};
  std::vector<std::int64_t> open{first};
  const auto reach = [&](std::int64_t row, std::int64_t column) {
    const std::int64_t index = row * fitness.column_count + column;
    if (column < 0 || !(fitness.scores[index] >= height)) {
      return true;
    }
    if (seen.insert(index).second) {
      open.push_back(index);
    }
    return fitness.scores[index] == height && index >= first;
  };
  while (!open.empty()) {
    const std::int64_t row = open.back() / fitness.column_count;
    const std::int64_t column = open.back() % fitness.column_count;
    open.pop_back();
    for (int i = 0; i < 27; ++i) {
      if (!reach(row,
                 fitness.column_at(tile.columns[column] + cell_at(i, {3, 3, 3}) - Int3{1, 1, 1}))) {
        return false;
      }
    }
    if (!all_neighbour_rows(fitness, row, [&](std::int64_t next) { return reach(next, column); })) {
      return false;
    }
  }
  return true;
}

std::vector<PeakKey> tile_peaks(Backend& backend, const GridShape& shape, const Tile& tile,
                                const Buffer<float>& scores, PeakJob job) {
  std::vector<std::int32_t> column_of_cell;
  if (!shape.present.empty()) {
    column_of_cell.assign(cell_count(tile.size), -1);
    for (std::size_t column = 0; column < tile.columns.size(); ++column) {
      column_of_cell[flat_index(tile.columns[column], tile.size)] = static_cast<int>(column);
    }
  }
  const Buffer<const std::int32_t> shared = backend.upload(column_of_cell);
  job.fitness.column_of_cell = column_of_cell.empty() ? nullptr : shared.data();
  const std::int64_t wanted = job.room;
  std::vector<float> host_scores;
  for (;; job.room *= 4) {
    std::vector<PeakKey> keys = backend.find_peaks(job);
    const bool are_all = std::ssize(keys) < job.room;
    if (std::ranges::any_of(keys, is_tied)) {  // Rare in measured scores.
      if (host_scores.empty()) {
        host_scores = backend.download(scores);
      }
      FitnessView host = job.fitness;
      host.scores = host_scores.data();
      host.rotations.table = shape.rotations.table.data();
      host.dilations.table = shape.dilations.table.data();
      host.column_of_cell = column_of_cell.empty() ? nullptr : column_of_cell.data();
      std::erase_if(keys, [&](PeakKey key) {
        return is_tied(key) && !heads_plateau(host, tile, index_of(key));
      });
    }
    if (are_all || std::ssize(keys) >= wanted) {
      return keys;
    }
  }
}

}  // namespace

std::int64_t GridShape::translation_count() const {
  return present.empty() ? cell_count(box) : std::count(present.begin(), present.end(), true);
}

std::vector<Peak> search_peaks(Backend& backend, const GridShape& shape, const PeakSearch& search,
                               const Tick& tick) {
  const std::int64_t rows = shape.row_count();
  std::vector<Box> cores;
  split(shape, {{}, shape.box},
        std::min(search.memory_budget / bytes_per_column(rows, search.extra_bytes_per_column),
                 kMaxFitnessScores / rows),
        cores);
  const Buffer<const std::int32_t> rotations = backend.upload(shape.rotations.table);
  const Buffer<const std::int32_t> dilations = backend.upload(shape.dilations.table);
  std::vector<Peak> peaks;
  double done = 0;
  for (const Box& core : cores) {
    const Tile tile = tile_around(shape, core);
    const std::int64_t columns = std::ssize(tile.columns);
    const Buffer<float> scores = backend.allocate<float>(rows * columns);
    search.score(tile, scores.data(), [&](double fraction) {
      if (tick) {
        tick((done + fraction) / static_cast<double>(cores.size()));
      }
    });
    ++done;
    if (search.inspect) {
      search.inspect(tile, scores);
    }
    const PeakJob job{
        .fitness = {.scores = scores.data(),
                    .rotations = {rotations.data(), shape.rotations.width, shape.rotations.count},
                    .dilations = {dilations.data(), shape.dilations.width, shape.dilations.count},
                    .box = tile.size,
                    .column_count = columns},
        .begin = core.begin - tile.origin,
        .end = core.end - tile.origin,
        .floor = search.floor,
        .room = search.room};
    for (const PeakKey key : tile_peaks(backend, shape, tile, scores, job)) {
      NodeIndex node = split_index(index_of(key), shape.dilations.count, columns);
      node.translation = flat_index(tile.origin + tile.columns[node.translation], shape.box);
      peaks.push_back({score_of(key), node});
    }
  }
  std::ranges::sort(peaks, {}, [](const Peak& peak) {
    return std::tuple(-peak.score, peak.node.rotation, peak.node.dilation, peak.node.translation);
  });
  peaks.resize(std::min(std::ssize(peaks), search.room));
  return peaks;
}

}  // namespace ninefold
