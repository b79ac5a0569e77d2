#include "pipeline/verdict/verdict.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "transforms/narrow.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

// docs/method.md has the measurements behind these.
constexpr double kCloseRival = 0.9;
constexpr double kChance = 1.15;
constexpr double kBlunt = 1.5;
constexpr double kSharpAlone = 1.8;
constexpr double kLeastCorrelation = 0.12;
constexpr double kModestCorrelation = 0.4;
constexpr double kLeastOverlap = 0.15;

/// How far the local correlation stands above what the same patches give when they are misplaced.
/// Smooth patches correlate by chance, and this measures that chance on the scans themselves.
double sharpness(const Finalist& finalist) {
  const PoseSpace& space = finalist.pairing->space;
  const double away_mm =
      std::max(3 * finalist.level->step_mm(), 0.12 * finalist.pairing->placed_radius_mm());
  const Matrix3 axes = finalist.pairing->other->grid().axes();
  std::vector<Trial> trials{trial_at(space, finalist.pose)};
  for (const Vector3& corner :
       {Vector3(1, 1, 1), Vector3(1, -1, -1), Vector3(-1, 1, -1), Vector3(-1, -1, 1)}) {
    Pose misplaced = finalist.pose;
    misplaced.position_mm += away_mm * axes * corner.normalized();
    trials.push_back(trial_at(space, misplaced));
  }
  const std::vector<Correlation> found = finalist.level->correlations(trials);
  double chance = 0;
  for (std::size_t i = 1; i < found.size(); ++i) {
    chance += found[i].mean / 4;
  }
  return found[0].mean / std::max(chance, 1e-9);
}

double overlap_of(const Pairing& pairing, const Pose& pose) {
  const Grid& other = pairing.other->grid();
  const Affine3f index_from_index =
      narrow(other.world_from_index.inverse() * pairing.space.place(pose).other_from_point *
             shift_by(-pairing.space.probe_centre_mm) * pairing.probe->grid().world_from_index);
  const MaskView mask = pairing.other->host_mask_on(other);
  const std::vector<Float3>& points = pairing.probe->anatomy().foreground;
  const auto held = std::ranges::count_if(points, [&](Float3 index) {
    const Float3 at = index_from_index * index;
    return covers(narrow(other.size), at) && admits(mask, at);
  });
  return static_cast<double>(held) / static_cast<double>(points.size());
}

std::string axis_names(const std::array<bool, 3>& chosen) {
  std::string names;
  for (int axis = 0; axis < 3; ++axis) {
    if (chosen[axis]) {
      names += std::format("{}{}", names.empty() ? "" : ", ", "ijk"[axis]);
    }
  }
  return names;
}

void check_limits(const PoseSpace& space, const Pose& pose, std::vector<Note>& reasons) {
  const Freedom& freedom = space.freedom;
  std::array<bool, 3> pressed{};
  for (int axis = 0; axis < 3; ++axis) {
    const double scale = pose.log_scale[axis];
    pressed[axis] = freedom.scale[axis] && freedom.min_log_scale < freedom.max_log_scale &&
                    std::min(freedom.max_log_scale - scale, scale - freedom.min_log_scale) < 1e-4;
  }
  if (pressed != std::array<bool, 3>{}) {
    reasons.push_back(
        {"scale_at_limit",
         std::format("The scale along {} stopped at the end of its range. If the sizes "
                     "really differ that much, widen --scale-range.",
                     axis_names(pressed))});
  }
  const double turn = vector_from_rotation(
                          pose.rotation * rotation_from_euler(space.start.rotation_deg).transpose())
                          .norm();
  const Vector3& centre = space.frame.centre_mm;
  const double shift =
      (space.moving_from_fixed(pose) * centre - centre - space.start.translation_mm).norm();
  const auto reaches = [](double value, std::optional<double> limit) {
    return limit && *limit > 0 && value > 0.995 * *limit;
  };
  if (reaches(turn, freedom.max_rotation_rad) || reaches(shift, freedom.max_translation_mm)) {
    reasons.push_back(
        {"pose_at_limit",
         "The answer lies on the limit of --max-rotation or --max-translation, so the "
         "best fit is probably beyond it. Raise the limit."});
  }
}

/// Fields of view differ too, so this is worth saying only of a result that is in doubt.
void check_sizes(const Pairing& pairing, const Model& model, std::vector<Note>& warnings) {
  const double fixed_mm = pairing.fixed().anatomy().radius_mm;
  const double moving_mm = pairing.moving().anatomy().radius_mm;
  const double ratio = moving_mm / fixed_mm / std::cbrt(std::abs(pairing.space.start.scale.prod()));
  if (ratio < std::min(model.min_scale, 0.9) || ratio > std::max(model.max_scale, 1.1)) {
    warnings.push_back(
        {"size_mismatch",
         std::format(
             "The moving scan's anatomy is {:.3g} times the size of the fixed scan's (radii {:.3g} "
             "and {:.3g} mm), outside the scale range. Unless one scan shows only a part of the "
             "other, check the voxel sizes and their units, or widen --scale-range.",
             moving_mm / fixed_mm, moving_mm, fixed_mm)});
  }
}

Note poor_fit() {
  return {"poor_fit",
          "Even at the best pose the scans' detail agrees little better than by chance. Check that "
          "they show the same anatomy, and that their voxel sizes are right."};
}

}  // namespace

std::vector<Note> doubts(std::span<const Finalist> ranked) {
  if (ranked.empty()) {
    return {poor_fit()};
  }
  const Finalist& winner = ranked.front();
  std::vector<Note> notes;
  const double sharp = sharpness(winner);
  const std::span<const Finalist> rivals = ranked.subspan(1);
  const auto describe = [&](auto rival) {
    return std::format("Rival {}, {:.3g} mm away,", rival - rivals.begin() + 1,
                       winner.distance_mm(rival->moving_from_fixed()));
  };
  constexpr std::string_view kRemedy =
      "Compare them in the report; --pick takes a rival, and a mask or --max-rotation rules one "
      "out.";
  const auto closest = std::ranges::max_element(rivals, {}, &Finalist::score);
  if (closest != rivals.end() && closest->score > kCloseRival * winner.score) {
    notes.push_back({"close_rival", std::format("{} scores {:.0f} % as well. {}", describe(closest),
                                                100 * closest->score / winner.score, kRemedy)});
  }
  const auto brightest =
      std::ranges::max_element(rivals, {}, [](const Finalist& f) { return f.correlation.total; });
  if (brightest != rivals.end() && brightest->correlation.total > winner.correlation.total) {
    notes.push_back(
        {"scores_disagree",
         std::format("{} fits the intensities as well or better, though not the edges. {}",
                     describe(brightest), kRemedy)});
  }
  // Unrelated scans fit about equally badly in many ways.
  const bool is_blunt = sharp < kBlunt && winner.correlation.mean < kModestCorrelation;
  if (sharp < kChance || winner.correlation.mean < kLeastCorrelation ||
      (is_blunt && !notes.empty())) {
    notes.insert(notes.begin(), poor_fit());
  } else if (rivals.empty() &&
             (sharp < kSharpAlone || winner.correlation.mean < 2 * kLeastCorrelation)) {
    notes.push_back({"weak_fit",
                     "The fit is not sharp enough to trust with no rival to compare it "
                     "with. Search without --local or --grid, or check it by eye."});
  }
  return notes;
}

void judge(const Answer& answer, std::span<const Finalist> ranked, double mirror_score,
           const Options& options, Result& result) {
  std::vector<Note>& reasons = result.reasons;
  reasons =
      options.search.pick == 0
          ? doubts(ranked)
          : std::vector<Note>{{"picked", "This is a rival chosen with --pick, not the best fit."}};
  bool is_poor = std::ranges::count(reasons, "poor_fit", &Note::code) > 0;
  if (is_poor && !options.search.refine) {
    is_poor = false;
    reasons.front() = {
        "not_refined",
        "The best node is too far from a fit to be judged. Drop --no-refine, or make "
        "the grid finer."};
  }
  if (options.search.refine) {
    check_limits(answer.pairing.space, answer.pose, reasons);
  }
  result.overlap = overlap_of(answer.pairing, answer.pose);
  if (result.overlap < kLeastOverlap) {
    reasons.push_back(
        {"small_overlap", std::format("Only {:.0f} % of the smaller scan lies in the other, "
                                      "which is little to go on. Check the result by eye.",
                                      100 * result.overlap)});
  }
  if (answer.pairing.mirrored) {
    result.warnings.push_back(
        {"mirror", "The answer is a reflection: one scan probably has left and right swapped."});
  } else if (mirror_score > 1.02 * ranked.front().score) {
    result.warnings.push_back({"mirror",
                               "A reflection fits better: one scan probably has left and right "
                               "swapped. Correct its header, or use --mirror allow."});
    reasons.push_back(
        {"better_mirrored", std::format("A reflection scores {:.0f} % higher than the answer.",
                                        100 * (mirror_score / ranked.front().score - 1))});
  }
  if (answer.weak_scale != std::array<bool, 3>{}) {
    result.warnings.push_back(
        {"weak_scale", std::format("The scans hardly constrain the scale along {}, so it "
                                   "was held at its starting value.",
                                   axis_names(answer.weak_scale))});
  }
  if (!reasons.empty()) {
    check_sizes(answer.pairing, options.model, result.warnings);
  }
  result.verdict = reasons.empty() ? Verdict::confident : Verdict::ambiguous;
  if (is_poor) {
    result.verdict = Verdict::no_match;
  }
}

void judge_empty(const Pairing& pairing, const Options& options, Result& result) {
  result.verdict = Verdict::no_match;
  result.reasons = {{"no_peak",
                     "No pose that was searched brings the scans into any agreement, so the "
                     "starting pose is returned. Check the voxel sizes and any limits."}};
  check_sizes(pairing, options.model, result.warnings);
}

}  // namespace ninefold
