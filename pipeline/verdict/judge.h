#pragma once

// From plain numbers to a verdict.

#include <array>
#include <optional>
#include <vector>

#include "ninefold/result.h"

namespace ninefold {

struct Fit {
  struct Rival {
    double score = 0;  ///< As a share of the leader's.
    double distance_mm = 0;
    double radii = 1;  ///< The same in the smaller scan's, or the turn in radians if that is more.
  };
  double merit = 0;           ///< Unrelated scans seldom reach 1.
  double correlation = 0;     ///< The mean local correlation score.
  std::vector<Rival> rivals;  ///< Best first.
};

struct Sizes {
  double fixed_radius_mm = 1;
  double moving_radius_mm = 1;
  double start_scale = 1;
  double min_scale = 1;
  double max_scale = 1;

  [[nodiscard]] double ratio() const { return moving_radius_mm / fixed_radius_mm / start_scale; }
};

/// Lengths are in the fixed scan's millimetres.
struct Evidence {
  std::optional<Fit> fit;  ///< None if the search had nothing to offer.
  Sizes sizes;
  bool is_refined = true;
  bool is_picked = false;
  bool is_partial = false;  ///< The grid left out the places furthest from the start.
  std::array<bool, 3> weak_scale{};
  bool is_rigid = false;  ///< The scales were held, since an outline accounts for them.
  std::array<bool, 3> scale_at_limit{};
  bool pose_at_limit = false;
  double overlap = 0;
  double radius_mm = 1;  ///< Of the smaller scan.
  std::optional<double> misfit_mm;
  // If a warp followed: the misfit that it left, and its least Jacobian.
  std::optional<double> warped_misfit_mm;
  double min_jacobian = 1;
  double voxel_mm = 0;  ///< Of the coarser scan.
  double uncertainty_mm = 0;
  double reach_mm = 1;                       ///< The radius that it is set against.
  std::optional<double> region_correlation;  ///< As `Fit::correlation`, if a region holds detail.
  bool same_subject = false;
  /// `Relief::still` within a stripped scan's outline, if that was fitted and holds detail.
  std::optional<double> inner_relief;
  // As shares of the leader's score: the best pose that the search left out, and the best
  // reflection. Each is measured only if it may matter.
  std::optional<double> outside_score;
  std::optional<double> mirror_score;
  bool checks_mirror = false;
  bool is_handedness_guessed = false;
  bool is_reflection = false;
};

struct Judgement {
  Verdict verdict = Verdict::no_match;
  std::vector<Note> reasons;
  std::vector<Note> warnings;
};

/// Whether a rival has `share` of the leader's score, or less if that is weak, or there is none to
/// compare it with.
bool is_in_doubt(const std::optional<Fit>& fit, double share);
/// Whether the leader has more merit than unrelated scans do, or else a clear lead.
bool matches(const std::optional<Fit>& fit);
/// One individual's own asymmetries match only the right way round. Between two, a reflection fits
/// as well.
bool shows_one_individual(std::optional<double> mirror_score);

Judgement judge(const Evidence& evidence);

}  // namespace ninefold
