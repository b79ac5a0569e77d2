#pragma once

#include "pipeline/run.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// Throws InputError for a grid that is malformed, or too large to hold on any device.
void validate_grid(const ExplicitGrid& grid, const Options& options);

/// Scores the caller's own grid with the direct kernel, and returns its best peaks. If `result` is
/// not null, the grid is described there. Throws InputError if it would take too long here.
std::vector<Candidate> search_explicit_grid(Run& run, const Pairing& pairing,
                                            const ExplicitGrid& grid, const Search& search,
                                            Result* result);

/// The score that an explicit grid uses.
inline Metric grid_metric(const Search& search) {
  return search.metric == Metric::automatic ? Metric::ncc : search.metric;
}

}  // namespace ninefold
