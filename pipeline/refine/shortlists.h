#pragma once

// Each pairing's search, refined to its few best poses.

#include "pipeline/search/search.h"

namespace ninefold {

/// The best poses of one pairing on the orientation score, best first.
struct Shortlist {
  Pairing pairing;
  std::vector<Candidate> candidates;

  [[nodiscard]] double best_score() const { return candidates.empty() ? 0 : candidates[0].score; }
};

/// If the best candidate shows that a scan was cut, all climb again without that outline.
std::vector<Shortlist> within_cuts(Run& run, std::vector<Shortlist> shortlists,
                                   const RefineSchedule& schedule);

struct Searched {
  std::vector<Shortlist> shortlists;
  Shortlist leading;  ///< The one with the best candidate.
  GridView view;      ///< Of its grid.
};

Searched search_each(Run& run, std::span<const Pairing> pairings, const Schedule& schedule);

/// A denser grid, from each scan's side, whose finds compete with the earlier ones.
std::vector<Shortlist> search_again(Run& run, const Searched& earlier, const SecondSearch& second,
                                    const RefineSchedule& refine);

}  // namespace ninefold
