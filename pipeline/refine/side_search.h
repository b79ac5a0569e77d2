#pragma once

// How well the scans fit in ways that the model rules out, as shares of the best score within it.

#include "pipeline/refine/shortlists.h"

namespace ninefold {

/// The best reflection's.
double mirror_score(Run& run, const Shortlist& best, const SideSearch& schedule);

/// The best distinct pose's, with no limit on the turn or the shift.
double outside_score(Run& run, const Shortlist& best, const SideSearch& schedule);

}  // namespace ninefold
