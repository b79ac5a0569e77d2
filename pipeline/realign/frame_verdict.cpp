#include "pipeline/realign/frame_verdict.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/median.h"
#include "pipeline/notes.h"
#include "transforms/pose.h"

namespace ninefold::series {
namespace {

// In simulated heads no wrong pose scored 0.4, or lost over 14 % in a step of an eighth of the
// radius.
constexpr double kSharp = 0.2;
constexpr double kSharpEnough = 0.15;  // Once a search has found nothing better.
constexpr double kFaintlySharp = 0.05;
constexpr double kAboveNoise = 0.05;
constexpr double kLeastOverlap = 0.3;
constexpr double kMostFlat = 0.25;
constexpr double kMostUncertainty = 0.5;  // In voxels.
constexpr double kLeash = 1.0 / 6;        // Of the radius, and in radians.
constexpr double kLikeBrightness = 1.25;
constexpr double kLikeContrast = 0.4;
constexpr std::size_t kFewestPeers = 3;

bool is_as_sharp_as(const Fit& fit, double least) {
  return fit.score > kAboveNoise && fit.overlap > kLeastOverlap &&
         fit.sharpness.value_or(1) > least;
}

bool are_as_bright(const Tracked& a, const Tracked& b) {
  return std::abs(std::log(a.brightness / b.brightness)) < std::log(kLikeBrightness);
}

/// Of one value or more.
double upper_quartile(std::vector<double>& values) {
  const auto place = values.begin() + 3 * (std::ssize(values) - 1) / 4;
  std::ranges::nth_element(values, place);
  return *place;
}

/// The nearest frames of its own kind on one side. One of another brightness or contrast is of
/// another kind, as b = 0 is in a diffusion series.
std::vector<const Fit*> peers_of(std::span<const Tracked> frames, std::int64_t index, int way) {
  constexpr std::int64_t kReach = 60;
  constexpr std::size_t kEnough = 20;
  const Tracked& own = frames[index];
  std::vector<const Fit*> peers;
  for (std::int64_t i = index + way;
       i >= 0 && i < std::ssize(frames) && std::abs(i - index) <= kReach && peers.size() < kEnough;
       i += way) {
    const Tracked& other = frames[i];
    if (other.fit && are_as_bright(own, other) &&
        std::abs(own.contrast - other.contrast) < kLikeContrast) {
      peers.push_back(&*other.fit);
    }
  }
  return peers;
}

/// The best score of a slab in the next few frames of any kind, on the worse side.
double adjacent_score(std::span<const Tracked> frames, std::int64_t index, std::size_t slab) {
  constexpr std::int64_t kAdjacent = 4;
  double worse = 1;
  for (const int way : {-1, 1}) {
    double best = NAN;
    for (std::int64_t i = index + way;
         i >= 0 && i < std::ssize(frames) && std::abs(i - index) <= kAdjacent; i += way) {
      if (const auto& fit = frames[i].fit) {
        best = std::fmax(best, fit->slab_scores[slab]);
      }
    }
    worse = std::fmin(worse, best);
  }
  return worse;
}

/// A robust z-score of how much worse a slab fits than it does in the peers before and after. The
/// worse side counts, so neither a slow change of contrast nor a new posture is damage.
double shortfall(const Fit& own, std::size_t slab, double adjacent,
                 const std::array<std::vector<const Fit*>, 2>& peers) {
  constexpr std::size_t kNearest = 7;  // So that four spoilt frames in a row are still seen.
  std::vector<double> changes;
  std::vector<double> nearest;
  double usual = adjacent;
  for (const auto& side : peers) {
    std::vector<double> scores;
    for (const Fit* peer : side) {
      if (const double score = peer->slab_scores[slab]; !std::isnan(score)) {
        if (!scores.empty()) {
          changes.push_back(std::abs(score - scores.back()));
        }
        scores.push_back(score);
      }
    }
    scores.resize(std::min(scores.size(), kNearest));
    nearest.insert(nearest.end(), scores.begin(), scores.end());
    usual = scores.size() < kFewestPeers ? usual : std::min(usual, median(scores));
  }
  if (nearest.empty()) {
    return 0;
  }
  const auto count = static_cast<double>(nearest.size());
  usual = std::min(usual, median(nearest));
  // Sound frames differ by this much: by interpolation at high scores, and by contrast at low ones.
  // Few peers tell little of the spread.
  const double least =
      (0.0026 + usual * (1 - usual) * (0.136 - 0.098 * usual)) * (1 + 18 / (count * count));
  return (usual - own.slab_scores[slab]) /
         std::max(least, changes.empty() ? 0 : upper_quartile(changes));
}

/// The same for its worst slab, against nearby frames of any kind. Their scores are scaled to its
/// own better slabs, so only a part that is spoilt can show.
double lone_shortfall(std::span<const Tracked> frames, std::int64_t index, const Fit& own) {
  constexpr std::int64_t kReach = 7;
  std::vector<std::pair<double, double>> slabs;  // The others' score, and its own.
  std::vector<double> shares;
  for (std::size_t slab = 0; slab < own.slab_scores.size(); ++slab) {
    std::vector<double> scores;
    for (std::int64_t i = std::max<std::int64_t>(index - kReach, 0);
         i < std::min(index + kReach + 1, std::ssize(frames)); ++i) {
      if (const auto& fit = frames[i].fit;
          i != index && fit && fit->slab_scores[slab] > kAboveNoise) {
        scores.push_back(fit->slab_scores[slab]);
      }
    }
    if (!scores.empty() && !std::isnan(own.slab_scores[slab])) {
      const auto [others, score] = slabs.emplace_back(median(scores), own.slab_scores[slab]);
      shares.push_back(score / others);
    }
  }
  double worst = 0;
  for (const auto& [others, score] : slabs) {
    const double usual = upper_quartile(shares) * others;
    worst = std::max(worst, (usual - score) / std::max(0.035, 0.055 * usual));
  }
  return worst;
}

bool is_damaged(std::span<const Tracked> frames, std::int64_t index, const Fit& own) {
  constexpr double kMostShortfall = 7;
  const std::array peers{peers_of(frames, index, -1), peers_of(frames, index, 1)};
  const bool is_lone = peers[0].size() + peers[1].size() < kFewestPeers;
  double worst = is_lone ? lone_shortfall(frames, index, own) : 0;
  for (std::size_t slab = 0; slab < own.slab_scores.size(); ++slab) {
    worst = std::fmax(worst, shortfall(own, slab, adjacent_score(frames, index, slab), peers));
  }
  return worst > kMostShortfall;
}

struct Doubt {
  Note note;
  bool has_pose = true;  ///< Its own stands if it is near a confident neighbour's.
};

std::optional<Doubt> doubt_of(std::span<const Tracked> frames, std::int64_t index,
                              const Ladder& ladder) {
  const std::optional<Fit>& fit = frames[index].fit;
  const double voxel_mm = ladder.levels.front().pitch_mm;
  if (!fit) {
    return Doubt{make_note("blank_frame"), false};
  }
  if (!is_as_sharp_as(*fit, kFaintlySharp)) {
    return Doubt{make_note("poor_fit/frame"), false};
  }
  if (fit->flat > kMostFlat) {
    return Doubt{make_note("partly_blank", {{"percent", 100.0 * fit->flat}}), is_match(*fit)};
  }
  if (is_damaged(frames, index, *fit)) {
    return Doubt{make_note("damaged_frame")};
  }
  if (!is_match(*fit)) {
    return Doubt{make_note("faint_frame")};
  }
  if (!fit->has_converged) {
    return Doubt{make_note("not_converged/frame")};
  }
  if (fit->uncertainty_mm > kMostUncertainty * voxel_mm) {
    return Doubt{make_note("imprecise")};
  }
  return std::nullopt;
}

/// A turn counts by its angle too, since that of something thin moves it little.
bool are_near(const Affine& a, const Affine& b, const Ladder& ladder) {
  const double turn = (a.linear() - b.linear()).norm() / std::numbers::sqrt2;
  return turn < kLeash &&
         rms_distance(a, b, ladder.centre_mm, ladder.covariance_mm2) < kLeash * ladder.radius_mm;
}

/// The frames on either side in a sorted list, the nearer first.
std::vector<std::int64_t> around(const std::vector<std::int64_t>& sorted, std::int64_t index) {
  const auto after = std::ranges::lower_bound(sorted, index);
  std::vector<std::int64_t> both(after - (after == sorted.begin() ? 0 : 1),
                                 after + (after == sorted.end() ? 0 : 1));
  if (both.size() == 2 && both[1] - index < index - both[0]) {
    std::swap(both[0], both[1]);
  }
  return both;
}

}  // namespace

bool is_match(const Fit& fit) { return is_as_sharp_as(fit, kSharpEnough); }
bool is_beyond_doubt(const Fit& fit) { return is_as_sharp_as(fit, kSharp) && fit.has_converged; }
bool is_outdone(std::span<const Tracked> frames, std::int64_t index) {
  constexpr std::int64_t kReach = 4;
  constexpr double kLeastShare = 0.8;
  const Tracked& own = frames[index];
  const std::int64_t first = std::max<std::int64_t>(index - kReach, 0);
  const std::int64_t end = std::min(index + kReach + 1, std::ssize(frames));
  const auto better =
      std::ranges::count_if(frames.subspan(first, end - first), [&](const Tracked& other) {
        return own.fit && other.fit && are_as_bright(own, other) &&
               own.fit->score < kLeastShare * other.fit->score;
      });
  return better > 1;  // One may be the frame that the average was made from.
}
double merit(const Fit& fit) {
  return fit.score * std::min(1.0, fit.overlap / (2 * kLeastOverlap));
}

std::vector<FrameMotion> judge_frames(std::span<const Tracked> frames, const Ladder& ladder) {
  std::vector<std::optional<Doubt>> doubts;
  std::vector<std::int64_t> anchors;
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) {
    if (!doubts.emplace_back(doubt_of(frames, i, ladder))) {
      anchors.push_back(i);
    }
  }
  if (anchors.empty() && !frames.empty()) {  // The frame that fits best must then do.
    const auto best = std::ranges::max_element(frames, {}, [](const Tracked& frame) {
      return frame.fit && is_match(*frame.fit) ? merit(*frame.fit) : 0;
    });
    if (best->fit && is_match(*best->fit)) {
      anchors.push_back(best - frames.begin());
    }
  }
  const auto pose_of = [&](std::int64_t i) {
    return frames[i].fit.value_or(Fit{}).frame_from_average;
  };
  std::vector<FrameMotion> judged;
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) {
    const Fit fit = frames[i].fit.value_or(Fit{});
    FrameMotion& frame = judged.emplace_back(FrameMotion{
        pose_of(i), Verdict::confident, {}, fit.uncertainty_mm, fit.score, frames[i].was_searched});
    const std::optional<Doubt>& doubt = doubts[i];
    if (!doubt) {
      continue;
    }
    frame.verdict = Verdict::ambiguous;
    frame.reasons = {doubt->note};
    const std::vector<std::int64_t> near = around(anchors, i);
    if (!doubt->has_pose || std::ranges::none_of(near, [&](std::int64_t other) {
          return are_near(pose_of(i), pose_of(other), ladder);
        })) {
      frame.verdict = Verdict::no_match;
      frame.moving_from_fixed = near.empty() ? Affine::Identity() : pose_of(near.front());
      frame.uncertainty_mm.reset();
    }
  }
  return judged;
}

void judge_series(Realignment& made) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(made.frames, verdict, &FrameMotion::verdict);
  };
  const std::int64_t total = std::ssize(made.frames);
  if (total - count(Verdict::no_match) < 2) {
    made.verdict = Verdict::no_match;
    made.reasons.push_back(make_note("poor_fit/series"));
  } else if (const std::int64_t flagged = total - count(Verdict::confident); flagged > 0) {
    made.verdict = Verdict::ambiguous;
    made.reasons.push_back(
        as_variant(make_note("doubtful_frames", {{"flagged", flagged}, {"frames", total}}),
                   flagged == 1 ? "one" : ""));
  } else {
    made.verdict = Verdict::confident;
  }
}

}  // namespace ninefold::series
