#pragma once

#include "ninefold/result.h"
#include "pipeline/score/intensity_score.h"

namespace ninefold {

/// Marks the answer and its rivals in the landscape, and traces the local correlation along each of
/// the nine numbers through the answer. `view` is the pairing whose grid the landscape shows, and
/// `level` belongs to `pairing`.
Landscape marked(Landscape landscape, const Pairing& view, const Pairing& pairing,
                 const IntensityLevel& level, const Result& result);

}  // namespace ninefold
