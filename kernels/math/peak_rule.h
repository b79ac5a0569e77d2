#pragma once

// What makes a candidate a peak: it is above the floor, above every neighbour that comes before it
// in the volume, and not below any that comes after. Its neighbours are the 26 in translation, and
// those in rotation and in dilation at the same translation.

#include <cstdint>
#include <cstring>

#include "transforms/portable.h"

namespace ninefold {

struct NeighbourView {
  const std::int32_t* table = nullptr;  ///< `width` entries a node; -1 is none.
  int width = 0;
  std::int64_t count = 1;
};

/// Scores by [rotation][dilation][column], fewer than 2^31 of them. Columns are cells of a box of
/// translations, in order.
struct FitnessView {
  const float* scores = nullptr;
  NeighbourView rotations;
  NeighbourView dilations;
  Int3 box;
  const std::int32_t* column_of_cell = nullptr;  ///< -1 for a cell left out; null if none is.
  std::int64_t column_count = 0;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t row_count() const {
    return rotations.count * dilations.count;
  }
  /// -1 if there is none.
  [[nodiscard]] NINEFOLD_SHARED int column_at(Int3 cell) const {
    return contains(box, cell) ? column_within(cell) : -1;
  }
  [[nodiscard]] NINEFOLD_SHARED int column_within(Int3 cell) const {
    const int flat = (cell.z * box.y + cell.y) * box.x + cell.x;
    return column_of_cell == nullptr ? flat : column_of_cell[flat];
  }
};

inline constexpr std::int64_t kMaxFitnessScores = (std::int64_t{1} << 31) - 1;

struct PeakJob {
  FitnessView fitness;
  /// Cells outside [begin, end) are a halo: neighbours, but never peaks.
  Int3 begin;
  Int3 end;
  float floor = 0;
  std::int64_t room = 0;  ///< How many of the best are kept.
};

/// Orders as peaks rank: by score, then by lower index. The last bit says that a neighbour ties.
using PeakKey = std::uint64_t;

/// Unsigned integers that order as the floats do.
NINEFOLD_SHARED std::uint32_t ordered_bits(float score) {
  std::uint32_t bits = 0;
  memcpy(&bits, &score, sizeof bits);
  return (bits >> 31U) != 0 ? ~bits : bits | 0x80000000U;
}

NINEFOLD_SHARED float from_ordered_bits(std::uint32_t ordered) {
  const std::uint32_t bits = (ordered >> 31U) != 0 ? ordered & 0x7FFFFFFFU : ~ordered;
  float score = 0;
  memcpy(&score, &bits, sizeof score);
  return score;
}

NINEFOLD_SHARED PeakKey peak_key(float score, std::int64_t index, bool tied) {
  return PeakKey{ordered_bits(score)} << 32U |
         static_cast<PeakKey>(kMaxFitnessScores - index) << 1U | (tied ? 1U : 0U);
}
NINEFOLD_SHARED float score_of(PeakKey key) { return from_ordered_bits(key >> 32U); }
NINEFOLD_SHARED std::int64_t index_of(PeakKey key) {
  return kMaxFitnessScores - static_cast<std::int64_t>((key & 0xFFFFFFFFU) >> 1U);
}
NINEFOLD_SHARED bool is_tied(PeakKey key) { return (key & 1U) != 0; }

/// Calls `visit(row)` for each neighbour in dilation and rotation, until one returns false.
template <class Visit>
NINEFOLD_SHARED bool all_neighbour_rows(const FitnessView& fitness, std::int64_t row,
                                        const Visit& visit) {
  const std::int64_t rotation = row / fitness.dilations.count;
  const std::int64_t dilation = row - rotation * fitness.dilations.count;
  for (int i = 0; i < fitness.dilations.width; ++i) {
    const int next = fitness.dilations.table[dilation * fitness.dilations.width + i];
    if (next >= 0 && !visit(row - dilation + next)) {
      return false;
    }
  }
  for (int i = 0; i < fitness.rotations.width; ++i) {
    const int next = fitness.rotations.table[rotation * fitness.rotations.width + i];
    if (next >= 0 && !visit(next * fitness.dilations.count + dilation)) {
      return false;
    }
  }
  return true;
}

/// For a candidate that stands out in translation: its key if it does so in rotation and dilation
/// too, and otherwise 0.
NINEFOLD_SHARED PeakKey key_if_peak(const FitnessView& fitness, std::int64_t row,
                                    std::int64_t column, bool tied) {
  const std::int64_t index = row * fitness.column_count + column;
  const float score = fitness.scores[index];
  const bool is_peak = all_neighbour_rows(fitness, row, [&](std::int64_t next) {
    const float rival = fitness.scores[next * fitness.column_count + column];
    tied = tied || rival == score;
    return next < row ? score > rival : score >= rival;
  });
  return is_peak ? peak_key(score, index, tied) : 0;
}

/// The whole rule: the key of the candidate at this cell if it is a peak, and otherwise 0.
NINEFOLD_SHARED PeakKey key_at(const FitnessView& fitness, std::int64_t row, Int3 cell) {
  const float* scores = fitness.scores + row * fitness.column_count;
  const int column = fitness.column_within(cell);
  const float score = scores[column];
  bool beaten = false;
  bool tied = false;
  // With no early exit, a GPU has all the loads in flight at once. A step beyond the box stops at
  // its border, on a neighbour or on the candidate itself, so it changes nothing.
  const Int3 box = fitness.box;
  for (int z = -1; z <= 1; ++z) {
    for (int y = -1; y <= 1; ++y) {
      for (int x = -1; x <= 1; ++x) {
        const int found = fitness.column_within({clamp_to(cell.x + x, 0, box.x - 1),
                                                 clamp_to(cell.y + y, 0, box.y - 1),
                                                 clamp_to(cell.z + z, 0, box.z - 1)});
        const int next = found < 0 ? column : found;
        const float rival = scores[next];
        beaten |= next < column ? rival >= score : rival > score;
        tied |= next > column && rival == score;
      }
    }
  }
  return beaten ? 0 : key_if_peak(fitness, row, column, tied);
}

/// out[i] = the largest of `length` scores, `step` apart from scores[i * stride].
struct MaximaJob {
  const float* scores = nullptr;
  std::int64_t stride = 0;
  std::int64_t step = 0;
  std::int64_t length = 0;
  std::int64_t count = 0;
  float* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    float best = scores[i * stride];
    for (std::int64_t j = 1; j < length; ++j) {
      const float score = scores[i * stride + j * step];
      best = score > best ? score : best;
    }
    out[i] = best;
  }
};

}  // namespace ninefold
