#include "pipeline/verdict/judge.h"

#include <gtest/gtest.h>

#include <functional>

namespace ninefold::testing {
namespace {

Evidence sound_evidence() {
  Evidence evidence;
  evidence.fit = {.merit = 1.5, .correlation = 0.5, .rivals = {{0.6, 40}}};
  evidence.sizes = {60, 60};
  evidence.radius_mm = evidence.reach_mm = 60;
  evidence.checks_mirror = true;
  evidence.overlap = 0.9;
  return evidence;
}

std::string codes(const std::vector<Note>& notes) {
  std::string text;
  for (const Note& note : notes) {
    text += (text.empty() ? "" : " ") + note.code;
  }
  return text;
}

/// `set` takes sound evidence to one side of a bound with `raises`, and to the other with `spares`.
struct Bound {
  std::string code;
  Verdict verdict;
  double raises;
  double spares;
  std::function<void(Evidence&, double)> set;
};

TEST(Judge, EachReasonIsRaisedOnOneSideOfItsBoundAlone) {
  using enum Verdict;
  const std::vector<Bound> bounds{
      {"close_rival", ambiguous, 0.89, 0.87, [](auto& e, double v) { e.fit->rivals[0].score = v; }},
      {"close_rival", ambiguous, 0.93, 0.92,
       [](auto& e, double v) { e.fit->rivals[0] = {v, 30, 0.5}; }},
      {"poor_fit close_rival", no_match, 0.79, 0.81,
       [](auto& e, double v) { e.fit = {v, 0.5, {{0.8, 40}}}; }},
      {"poor_fit", no_match, 0.64, 0.66, [](auto& e, double v) { e.fit->merit = v; }},
      {"poor_fit", no_match, 0.04, 0.06, [](auto& e, double v) { e.inner_relief = v; }},
      {"warp_folds", ambiguous, 0, 0.01, [](auto& e, double v) { e.min_jacobian = v; }},
      {"warp_misfit", ambiguous, 0.051, 0.049,
       [](auto& e, double v) { e.warped_misfit_mm = v * e.radius_mm; }},
      {"imprecise", ambiguous, 2.1, 1.9,
       [](auto& e, double v) {
         e.uncertainty_mm = e.reach_mm;
         e.misfit_mm = 8;
         e.warped_misfit_mm = v;
       }},
      {"different_anatomy", ambiguous, 0.29, 0.31,
       [](auto& e, double v) {
         e.same_subject = true;
         e.mirror_score = 0.85;
         e.misfit_mm = e.radius_mm / 10;
         e.warped_misfit_mm = 0.1;
         e.min_jacobian = v;
       }},
      {"weak_fit", ambiguous, 1.04, 1.02, [](auto& e, double v) { e.outside_score = v; }},
      {"weak_fit", ambiguous, 0.89, 0.87,
       [](auto& e, double v) {
         e.fit->merit = 1;
         e.outside_score = v;
       }},
      {"imprecise", ambiguous, 9.1, 8.9, [](auto& e, double v) { e.uncertainty_mm = v; }},
      {"different_anatomy", ambiguous, 0.93, 0.91,
       [](auto& e, double v) {
         e.same_subject = true;
         e.misfit_mm = 3;
         e.mirror_score = v;
       }},
      {"different_anatomy", ambiguous, 1.3, 1.1,
       [](auto& e, double v) {
         e.same_subject = true;
         e.misfit_mm = v;
         e.mirror_score = 1;
       }},
      {"different_anatomy", ambiguous, 4.9, 4.7,
       [](auto& e, double v) {
         e.same_subject = true;
         e.misfit_mm = v;
         e.mirror_score = 0.7;
       }},
      {"unknown_handedness", ambiguous, 0.93, 0.91,
       [](auto& e, double v) {
         e.is_handedness_guessed = true;
         e.mirror_score = v;
       }},
      {"scale_at_limit", ambiguous, 1, 0, [](auto& e, double v) { e.scale_at_limit[1] = v > 0; }},
      {"pose_at_limit", ambiguous, 1, 0, [](auto& e, double v) { e.pose_at_limit = v > 0; }},
      {"small_overlap", ambiguous, 0.14, 0.16, [](auto& e, double v) { e.overlap = v; }},
      {"better_mirrored", ambiguous, 1.11, 1.09, [](auto& e, double v) { e.mirror_score = v; }},
      {"partial_search", ambiguous, 1, 0, [](auto& e, double v) { e.is_partial = v > 0; }},
      {"region_mismatch", ambiguous, 0.47, 0.49,
       [](auto& e, double v) {
         e.fit->correlation = 1;
         e.region_correlation = v;
       }},
      {"region_mismatch", ambiguous, 0.13, 0.11,
       [](auto& e, double v) {
         e.fit->correlation = 1;
         e.region_correlation = v;
       }},
      {"picked", ambiguous, 1, 0, [](auto& e, double v) { e.is_picked = v > 0; }},
      {"not_refined", ambiguous, 0.94, 0.96,
       [](auto& e, double v) {
         e.is_refined = false;
         e.fit->merit = v;
       }},
      {"no_peak", no_match, 1, 0, [](auto& e, double v) { e.fit = v > 0 ? std::nullopt : e.fit; }},
  };
  for (const Bound& bound : bounds) {
    const auto judged = [&](double value) {
      Evidence evidence = sound_evidence();
      bound.set(evidence, value);
      return judge(evidence);
    };
    EXPECT_EQ(codes(judged(bound.raises).reasons), bound.code);
    EXPECT_EQ(judged(bound.raises).verdict, bound.verdict) << bound.code;
    EXPECT_EQ(codes(judged(bound.spares).reasons), "") << bound.code;
    EXPECT_EQ(judged(bound.spares).verdict, confident) << bound.code;
  }
}

TEST(Judge, AReflectionOfAPoorFitIsNoReasonToCorrectAHeader) {
  Evidence evidence = sound_evidence();
  evidence.fit = {.merit = 0.7, .correlation = 0.3, .rivals = {{0.95, 40}}};
  evidence.mirror_score = 1.2;
  EXPECT_EQ(codes(judge(evidence).reasons), "poor_fit close_rival");
  evidence.mirror_score = 2;
  EXPECT_EQ(codes(judge(evidence).reasons), "poor_fit close_rival better_mirrored");
}

TEST(Judge, APickedRivalIsStillTestedForFit) {
  Evidence evidence = sound_evidence();
  evidence.is_picked = true;
  evidence.fit = {.merit = 0.9, .correlation = 0.5, .rivals = {{1.4, 40}}};
  EXPECT_EQ(codes(judge(evidence).reasons), "poor_fit picked");
  EXPECT_EQ(judge(evidence).verdict, Verdict::no_match);
}

TEST(Judge, UnlikeSizesAreMentionedOnlyOfADoubtfulResult) {
  Evidence evidence = sound_evidence();
  evidence.sizes.moving_radius_mm = 120;
  EXPECT_EQ(codes(judge(evidence).warnings), "");
  evidence.pose_at_limit = true;
  EXPECT_EQ(codes(judge(evidence).warnings), "size_mismatch");
}

}  // namespace
}  // namespace ninefold::testing
