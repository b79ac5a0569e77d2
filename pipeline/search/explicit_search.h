#pragma once

#include "pipeline/run.h"
#include "pipeline/score/pairing.h"
#include "pipeline/search/projections.h"

namespace ninefold {

/// Scores the caller's own grid with the direct kernel. Throws InputError if it would take too long
/// here.
GridPeaks search_explicit_grid(Run& run, const Pairing& pairing, const SearchSchedule& search);

}  // namespace ninefold
