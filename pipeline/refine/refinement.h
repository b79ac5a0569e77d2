#pragma once

// From the grid's peaks to a few finalists, on the orientation score at ever finer steps.

#include "pipeline/run.h"
#include "pipeline/search/global_search.h"

namespace ninefold {

/// Poses closer than this share of the probe's radius (RMS) count as one.
inline constexpr double kSamePose = 0.15;

/// Climbs on the grid's own features, then with the best third at half the step. Returns the best
/// few, best first.
std::vector<Candidate> refine_peaks(Run& run, const Pairing& pairing,
                                    const CoarseFeatures& features, std::vector<Candidate> peaks);

/// Climbs at the step where the score tells rivals apart. Its scores are the result's.
std::vector<Candidate> refine_finalists(Run& run, const Pairing& pairing,
                                        std::vector<Candidate> candidates);

/// Climbs at any step, in the probe's millimetres, with no preference among scales.
void refine_at(Run& run, const Pairing& pairing, double step_mm, int rounds,
               std::vector<Candidate>& candidates);

}  // namespace ninefold
