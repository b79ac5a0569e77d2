#pragma once

#include "pipeline/search/global_search.h"

namespace ninefold {

struct Candidates {
  std::vector<Candidate> poses;
  CoarseFeatures features;  ///< For refinement to begin on, if there are poses to refine.
  GridView view;
};

/// Poses worth refining: the peaks of a planned or an explicit grid, or the starting pose.
Candidates search(Run& run, const Pairing& pairing, const SearchSchedule& schedule);

}  // namespace ninefold
