#pragma once

#include "pipeline/refine/finish.h"
#include "pipeline/verdict/misfit.h"

namespace ninefold {

/// Finds what the linear answer cannot follow, starting from its cells' shifts. A warp along one
/// axis also takes its bias out of the answer, and then measures the cells again. The scans are
/// whole, whatever the answer's pairing cut from them.
WarpFit find_warp(Run& run, const PreparedScan& fixed, const PreparedScan& moving, Answer& answer,
                  Misfit& cells, std::optional<double> mirror_score, const Schedule& schedule);

}  // namespace ninefold
