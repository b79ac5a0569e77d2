#pragma once

// From plain numbers to a verdict.

#include <array>
#include <optional>
#include <vector>

#include "ninefold/result.h"

namespace ninefold {

struct Fit {
  /// Its scores are shares of the leader's.
  struct Rival {
    double score = 0;
    double correlation = 0;
    double distance_mm = 0;
  };
  double correlation = 0;  ///< The mean local correlation score.
  double sharpness = 0;    ///< That, over what the same patches give when they are misplaced.
  std::vector<Rival> rivals;
};

struct Sizes {
  double fixed_radius_mm = 1;
  double moving_radius_mm = 1;
  double start_scale = 1;
  double min_scale = 1;
  double max_scale = 1;
};

struct Evidence {
  std::optional<Fit> fit;  ///< None if the search had nothing to offer.
  Sizes sizes;
  bool is_refined = true;
  bool is_picked = false;
  bool has_converged = true;
  std::array<bool, 3> weak_scale{};
  std::array<bool, 3> scale_at_limit{};
  bool pose_at_limit = false;
  double overlap = 0;
  bool is_reflection = false;
  double mirror_score = 0;  ///< The best reflection's, as a share of the best finalist's.
};

struct Judgement {
  Verdict verdict = Verdict::no_match;
  std::vector<Note> reasons;
  std::vector<Note> warnings;
};

/// What speaks against a fit. If anything does, a denser search may be worth its time.
std::vector<Note> doubts(const Fit& fit);

Judgement judge(const Evidence& evidence);

}  // namespace ninefold
