#pragma once

#include "pipeline/refine/finish.h"

namespace ninefold {

/// Marks the answer and its rivals in the landscape, and traces the local correlation along each of
/// the nine numbers through the answer. `view` is the pairing whose grid the landscape shows.
void mark_landscape(const Pairing& view, const Finalist& winner, const Result& result,
                    Landscape& landscape);

}  // namespace ninefold
