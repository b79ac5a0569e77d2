#pragma once

// From the grid's peaks to a few finalists, on the orientation score at ever finer steps.

#include "pipeline/refine/optimiser.h"
#include "pipeline/search/search.h"

namespace ninefold {

/// What speaks for a pose before the scans are seen, as a factor near 1. Real headers nearly always
/// hold the patient the right way up, and sometimes in the right place.
std::function<double(const Pose&)> header_prior(const Pairing& pairing);

/// Climbs on the search's own features, then with the best at a finer step. Returns the best few,
/// best first.
std::vector<Candidate> refine_peaks(Run& run, const Pairing& pairing, Candidates found,
                                    const RefineSchedule& schedule);

/// Climbs at the step where the score tells rivals apart.
std::vector<Candidate> refine_finalists(Run& run, const Pairing& pairing,
                                        std::vector<Candidate> candidates,
                                        const RefineSchedule& schedule);

/// Climbs at any step, in the probe's millimetres.
void climb_level(Run& run, const Pairing& pairing, const OrientationLevel& level, double step_mm,
                 std::vector<Candidate>& candidates);

}  // namespace ninefold
