#pragma once

// How well the scans fit in ways that the model rules out, weighed as the leader was and as shares
// of it.

#include "pipeline/refine/ranking.h"

namespace ninefold {

/// The search for the best reflection, with no limit on the turn or the shift.
class MirrorSearch {
 public:
  /// Most of it needs only the leader's pairing, which is likely to be this one.
  MirrorSearch(Run& run, const Pairing& likely, const SideSearch& schedule, bool is_likely);

  /// That reflection's merit.
  [[nodiscard]] std::optional<double> score(Run& run, const Finalist& leader) const;

 private:
  Pairing likely_;
  const SideSearch* schedule_;
  Lazy<Candidates> found_;
};

/// The best other pose's score, likewise.
double outside_score(Run& run, const Finalist& leader, const SideSearch& schedule);

}  // namespace ninefold
