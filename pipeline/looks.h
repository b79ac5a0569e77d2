#pragma once

// The ways of looking for candidates in one pairing. Each returns them best first, ready to weigh.

#include "pipeline/run.h"
#include "pipeline/score/pairing.h"

namespace ninefold {

/// The pairings that a search goes through.
std::vector<Pairing> pairings_for(const PreparedScan& fixed, const PreparedScan& moving,
                                  const Options& options);

/// The search that the options ask for. If `result` is not null, the grid is described there.
std::vector<Candidate> first_look(Run& run, const Pairing& pairing, const Search& search,
                                  Result* result);

/// A denser grid, from each scan's side, whose finds compete with the `earlier` ones.
std::vector<Candidate> second_look(Run& run, const Pairing& pairing, Effort effort,
                                   std::vector<Candidate> earlier);

}  // namespace ninefold
