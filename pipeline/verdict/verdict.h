#pragma once

#include <span>

#include "pipeline/refine/finish.h"

namespace ninefold {

/// What speaks against the first of the ranked finalists, before it has been finished. If anything
/// does, a denser search may be worth its time.
std::vector<Note> doubts(std::span<const Finalist> ranked);

/// Fills in the result's verdict, reasons, warnings and overlap. `ranked` starts with the finalist
/// that became the answer. `mirror_score` is that of the best reflection left out of the ranking.
void judge(const Answer& answer, std::span<const Finalist> ranked, double mirror_score,
           const Options& options, Result& result);

/// The verdict when the search had nothing to offer.
void judge_empty(const Pairing& pairing, const Options& options, Result& result);

}  // namespace ninefold
