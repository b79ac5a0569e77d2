#pragma once

#include "pipeline/refine/ranking.h"

namespace ninefold {

/// Searches and ranks, and proposes more candidates until one leads clearly or there is nowhere
/// else to look.
std::pair<Searched, Ranking> contest(Run& run, std::span<const Pairing> pairings,
                                     const Schedule& schedule);

}  // namespace ninefold
