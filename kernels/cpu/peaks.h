#pragma once

#include <vector>

#include "kernels/host_threads.h"
#include "kernels/math/peak_rule.h"

namespace ninefold::cpu {

/// A piece of one row of scores, to be cleared of those that are plainly no peaks.
struct Sieve {
  static constexpr int kLength = 1024;
  /// Columns, with room for a whole vector at the end.
  using Passed = std::array<std::int32_t, kLength + 16>;

  const FitnessView& fitness;  // NOLINT(*-avoid-const-or-ref-data-members)
  const float*
      gaps;  ///< For each column, 0 if the next is its neighbour along x, or else infinity.
  const Int3* cells;  ///< Of each column, or null if the box has none left out.
  std::int64_t row;
  std::int64_t first;  ///< Column.
  float bar;

  [[nodiscard]] NINEFOLD_SHARED Int3 cell_of(int column) const {
    return cells != nullptr ? cells[column] : cell_at(column, fitness.box);
  }
};
/// Returns how many pass.
using Sift = int (*)(const Sieve&, Sieve::Passed&);

std::vector<PeakKey> find_peaks(const HostThreads& host, const PeakJob& job, Sift sift);

/// One thread's share of the job.
void find_maxima(const MaximaJob& job, std::int64_t begin, std::int64_t end);

}  // namespace ninefold::cpu
