#pragma once

#include <cstdint>
#include <span>

#include "kernels/math/patch_sums.h"

namespace ninefold {

/// A function of a joint histogram, with its derivative by each count (in samples).
struct HistogramScore {
  double value = 0;
  std::array<float, kHistogramCells> by_count{};
};

using Counts = std::span<const std::uint64_t, kHistogramCells>;
using HistogramScorer = HistogramScore (*)(Counts);

/// (H(rows) + H(columns)) / H(both) - 1, so that independent images score zero.
HistogramScore normalised_mutual_information(Counts counts);
/// The share of the columns' variance that the row explains.
HistogramScore correlation_ratio(Counts counts);

}  // namespace ninefold
