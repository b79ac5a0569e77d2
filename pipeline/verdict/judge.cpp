#include "pipeline/verdict/judge.h"

#include <algorithm>
#include <cmath>

#include "pipeline/notes.h"
#include "pipeline/score/objective.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

// Each bound lies between what right and wrong answers gave, on the sets of docs/performance.md.
constexpr double kCloseRival = 0.88;  // Right answers seldom have one, and unrelated scans always.
constexpr double kBetterOutside = 1.03;  // In spite of the prior.
constexpr double kNearRival = 0.97;
constexpr double kPoorMerit = 0.95;   // With any other doubt,
constexpr double kLeastMerit = 0.65;  // and without.
constexpr double kCloseCorrelation = 1.2;
constexpr double kLeastInnerRelief = 0.05;
constexpr double kMostUncertainty = 0.15;  // Of the reach: any further is another pose.
// Mirror images gave 1.18 or more. Two people gave 0.925 to 1.05, and one person under 0.91.
constexpr double kBetterMirrored = 1.1;
constexpr double kAsGoodMirrored = 0.92;
// In radii. No two people's misfit was under the first, and no soft body's own over the second.
constexpr double kRigidMisfit = 0.02;
constexpr double kSoftMisfit = 0.08;
constexpr double kWarpedMisfit = 0.05;  // Beyond half a voxel. A warp that fits leaves about 0.01.

std::string axis_names(const std::array<bool, 3>& chosen) {
  std::string names;
  for (int axis = 0; axis < 3; ++axis) {
    if (chosen[axis]) {
      names += formatted("{}{}", names.empty() ? "" : ", ", "ijk"[axis]);
    }
  }
  return names;
}

/// The weaker a leader is, the further ahead it must be.
bool threatens(double rival, const Fit& fit, double share) {
  return rival > std::min(share, fit.merit);
}

/// Returns whether any pose matches at all.
bool check_fit(const Evidence& evidence, std::vector<Note>& reasons) {
  if (!evidence.fit) {
    reasons.push_back(make_note("no_peak"));
    return false;
  }
  const Fit& fit = *evidence.fit;
  // A pose nearby shares most of the leader's evidence, so a small lead over it says more.
  const auto close = std::ranges::find_if(fit.rivals, [&](const Fit::Rival& rival) {
    return threatens(rival.score, fit,
                     std::lerp(kNearRival, kCloseRival, std::min(rival.radii, 1.0)));
  });
  if (evidence.is_picked) {  // That its rivals fit better goes without saying.
    reasons.push_back(make_note("picked"));
  } else if (close != fit.rivals.end()) {
    reasons.push_back(make_note("close_rival", {{"rival", close - fit.rivals.begin() + 1},
                                                {"distance_mm", close->distance_mm},
                                                {"percent", 100 * close->score}}));
  } else if (threatens(evidence.outside_score.value_or(0) / kCloseRival, fit,
                       kBetterOutside / kCloseRival)) {
    // Limits are there to rule out a rival that is merely as good as a sound fit.
    reasons.push_back(make_note("weak_fit"));
  }
  const bool is_poor =
      fit.merit < (reasons.empty() && evidence.is_refined ? kLeastMerit : kPoorMerit);
  if (evidence.is_partial && !(reasons.empty() && fit.correlation > kCloseCorrelation)) {
    reasons.push_back(make_note("partial_search"));
  }
  const bool is_hollow = evidence.inner_relief.value_or(1) < kLeastInnerRelief;
  if (is_poor || is_hollow) {
    reasons.insert(reasons.begin(), !evidence.is_refined ? make_note("not_refined")
                                    : is_poor            ? make_note("poor_fit")
                                                         : make_note("poor_fit/inside"));
  }
  return !(is_poor || is_hollow) || !evidence.is_refined;
}

void check_limits(const Evidence& evidence, std::vector<Note>& reasons) {
  if (evidence.scale_at_limit != std::array<bool, 3>{}) {
    reasons.push_back(make_note("scale_at_limit", {{"axes", axis_names(evidence.scale_at_limit)}}));
  }
  if (evidence.pose_at_limit) {
    reasons.push_back(make_note("pose_at_limit"));
  }
}

void check_match(const Evidence& evidence, std::vector<Note>& reasons) {
  // A warp accounts for a body that has bent. It would also make two people alike, but squeezes
  // some part of them far more: on trunks, to a quarter or less.
  constexpr double kLeastBentJacobian = 0.3;
  const std::optional<double> bent_misfit_mm =
      evidence.min_jacobian > kLeastBentJacobian && !evidence.region_correlation
          ? evidence.warped_misfit_mm
          : std::nullopt;
  // No linear pose is right for a body that is much bent, and none needs to be.
  constexpr double kMostLeft = 0.25;
  const bool is_bent =
      bent_misfit_mm.value_or(HUGE_VAL) < kMostLeft * evidence.misfit_mm.value_or(0);
  if (!is_bent && evidence.uncertainty_mm > kMostUncertainty * evidence.reach_mm) {
    reasons.push_back(make_note("imprecise/pair", {{"uncertainty_mm", evidence.uncertainty_mm}}));
  }
  // Noise correlates with nothing, and detail that is out of place still does a little.
  constexpr double kNoise = 0.12;
  constexpr double kModest = 0.4;
  constexpr double kLeastShare = 0.6;
  if (const double region = evidence.region_correlation.value_or(0) - kNoise;
      region > 0 && region < kLeastShare * (evidence.fit->correlation - kModest)) {
    reasons.push_back(make_note("region_mismatch"));
  }
  const bool is_own = shows_one_individual(evidence.mirror_score);
  const std::optional<double> misfit_mm =
      is_own && bent_misfit_mm ? bent_misfit_mm : evidence.misfit_mm;
  if (evidence.same_subject &&
      misfit_mm > (is_own ? kSoftMisfit : kRigidMisfit) * evidence.radius_mm) {
    const NoteValues values{{"misfit_mm", *misfit_mm}};
    reasons.push_back(is_own ? make_note("different_anatomy/moved", values)
                             : make_note("different_anatomy", values));
  }
}

void check_warp(const Evidence& evidence, std::vector<Note>& reasons) {
  if (evidence.min_jacobian <= 0) {
    reasons.push_back(make_note("warp_folds"));
  }
  if (evidence.warped_misfit_mm > kWarpedMisfit * evidence.radius_mm + evidence.voxel_mm / 2) {
    reasons.push_back(make_note("warp_misfit", {{"misfit_mm", *evidence.warped_misfit_mm}}));
  }
}

void check_hands(const Evidence& evidence, Judgement& judgement) {
  // A reflection says nothing of a header if it only beats a pose that is not the best.
  const double score =
      evidence.checks_mirror && !evidence.is_picked
          ? evidence.mirror_score.value_or(0) / std::max(evidence.outside_score.value_or(0), 1.0)
          : 0;
  if (evidence.is_reflection) {
    judgement.warnings.push_back(make_note("mirror/taken"));
  } else if (score > kBetterMirrored && score * evidence.fit->merit > kPoorMerit) {
    judgement.warnings.push_back(make_note("mirror"));
    judgement.reasons.push_back(make_note("better_mirrored", {{"percent", 100 * (score - 1)}}));
  } else if (evidence.is_handedness_guessed && score > kAsGoodMirrored) {
    judgement.reasons.push_back(make_note("unknown_handedness"));
  }
}

/// Fields of view differ too, so this is worth saying only of a result that is in doubt.
void check_sizes(const Sizes& sizes, std::vector<Note>& warnings) {
  if (sizes.ratio() < std::min(sizes.min_scale, 0.9) ||
      sizes.ratio() > std::max(sizes.max_scale, 1.1)) {
    warnings.push_back(
        make_note("size_mismatch", {{"ratio", sizes.moving_radius_mm / sizes.fixed_radius_mm},
                                    {"moving_mm", sizes.moving_radius_mm},
                                    {"fixed_mm", sizes.fixed_radius_mm}}));
  }
}

}  // namespace

bool is_in_doubt(const std::optional<Fit>& fit, double share) {
  return !fit || fit->rivals.empty() || threatens(fit->rivals[0].score, *fit, share);
}

bool matches(const std::optional<Fit>& fit) {
  return fit && (fit->merit >= kPoorMerit || !is_in_doubt(fit, kCloseRival));
}

bool shows_one_individual(std::optional<double> mirror_score) {
  return mirror_score.value_or(1) < kAsGoodMirrored;
}

Judgement judge(const Evidence& evidence) {
  Judgement judgement;
  auto& [verdict, reasons, warnings] = judgement;
  const bool is_match = check_fit(evidence, reasons);
  if (evidence.is_refined) {
    check_limits(evidence, reasons);
  }
  if (evidence.is_refined && is_match) {
    check_match(evidence, reasons);
  }
  if (evidence.fit && evidence.overlap < kLeastOverlap) {
    reasons.push_back(make_note("small_overlap", {{"percent", 100 * evidence.overlap}}));
  }
  check_warp(evidence, reasons);
  check_hands(evidence, judgement);
  if (evidence.is_rigid) {
    warnings.push_back(make_note("weak_scale/outline"));
  } else if (evidence.weak_scale != std::array<bool, 3>{}) {
    warnings.push_back(make_note("weak_scale", {{"axes", axis_names(evidence.weak_scale)}}));
  }
  if (!reasons.empty()) {
    check_sizes(evidence.sizes, warnings);
  }
  if (is_match) {
    verdict = reasons.empty() ? Verdict::confident : Verdict::ambiguous;
  }
  return judgement;
}

}  // namespace ninefold
