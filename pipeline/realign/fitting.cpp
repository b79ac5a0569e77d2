#include "pipeline/realign/fitting.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "transforms/linear_algebra.h"
#include "transforms/narrow.h"
#include "transforms/pose.h"
#include "transforms/rotation.h"

namespace ninefold::series {
namespace {

using StepMatrix = Eigen::Matrix<double, 9, 9>;

constexpr int kMostSteps = 24;
// Lengths are in a level's voxels.
constexpr double kLongestStep = 1;
constexpr double kCoarseTolerance = 0.03;
constexpr double kFineTolerance = 0.0007;
constexpr double kUnsettled = 0.05;       // A last step longer than this has not converged.
constexpr double kNoiseTolerance = 0.12;  // Of the uncertainty: a shorter step gains nothing.

/// `BlockSums` over several layers and kinds of terms.
struct Totals {
  StepMatrix curvature = StepMatrix::Zero();
  StepMatrix scatter = StepMatrix::Zero();
  Step pull = Step::Zero();
  double detail = 0;
  double explained = 0;
  double flat = 0;

  /// What two kinds of terms share is taken from the first that has it.
  void add(const BlockSums& sums, BlockTerms terms) {
    using enum BlockTerms;
    const auto place = [&](int term) {
      return term +
             (terms == turns_and_strains || (terms == shifts_and_strains && term >= 3) ? 3 : 0);
    };
    for (int i = 0, k = 0; i < kRigidTerms; ++i) {
      for (int j = 0; j <= i; ++j, ++k) {
        if (terms == shifts_and_turns || (i >= 3 && (terms == shifts_and_strains || j < 3))) {
          const int a = place(i);
          const int b = place(j);
          curvature(b, a) = curvature(a, b) += sums.curvature[k];
          scatter(b, a) = scatter(a, b) += sums.scatter[k];
          pull[a] += i == j ? sums.pull[i] : 0;
        }
      }
    }
    if (terms == shifts_and_turns) {
      detail += sums.detail;
      explained += sums.explained;
      flat += sums.flat;
    }
  }
};

/// step^T movement step is the mean squared distance that a step moves the foreground, for a step
/// of one kind.
StepMatrix movement_of(const Ladder& ladder) {
  const double voxel_mm2 = std::pow(ladder.levels.front().pitch_mm, 2) / 12;
  StepMatrix movement = StepMatrix::Identity();
  movement.block<3, 3>(3, 3) =
      ladder.covariance_mm2.trace() * Matrix3::Identity() - ladder.covariance_mm2;
  movement.block<3, 3>(6, 6) = ladder.covariance_mm2 + voxel_mm2 * Matrix3::Identity();
  return movement;
}

Vector3 strain_direction(const Vector3& phase, const Affine& frame_from_average) {
  return frame_from_average.linear().inverse() * phase;
}

/// One frame's way on one level.
class Descent {
 public:
  /// Steps, and says whether to go on.
  bool advance(const Average& average, const Freedom& freedom, std::size_t level,
               const Totals& sums, Fit& fit) {
    const Ladder& ladder = average.ladder();
    const double pitch_mm = ladder.levels[level].pitch_mm;
    const StepMatrix movement = movement_of(ladder);
    const auto length_mm = [&](const Step& step) { return std::sqrt(step.dot(movement * step)); };
    constexpr double kRigidly = 1e6;
    StepMatrix curvature = sums.curvature + movement / (pitch_mm * pitch_mm);
    const double stiffness = kRigidly * curvature.topLeftCorner<3, 3>().trace();
    for (const Step& blind : freedom.blind) {
      curvature += stiffness * (movement * blind) * (movement * blind).transpose();
    }
    const Step& pull = sums.pull;
    const StepMatrix inverse = solve(curvature, StepMatrix::Identity());

    // Noise in the average's slopes overstates the curvature. The last step shows by how much.
    if (const double bent = last_.dot(last_pull_ - pull); !last_.isZero(0)) {
      const double expected = last_.dot(curvature * last_);
      boost_ = bent > 0 ? std::clamp(expected / bent, 0.5, 4.0) : 2;
    }
    last_ = boost_ * inverse * pull;
    last_pull_ = pull;
    const double step_mm = length_mm(last_);
    if (!std::isfinite(step_mm)) {
      fit.has_converged = false;
      return false;
    }
    last_ *= std::min(1.0, kLongestStep * pitch_mm / step_mm);
    fit.frame_from_average = stepped(ladder, freedom, fit.frame_from_average, last_);

    const StepMatrix covariance = inverse * sums.scatter * inverse;
    const double noise_mm = std::sqrt(std::max((movement * covariance).trace(), 0.0));
    // Two lattices count each voxel twice.
    fit.uncertainty_mm = std::max(boost_, 1.0) * std::sqrt(average.lattices()) * noise_mm;
    if (freedom.phase) {
      fit.with_strain =
          (inverse.rightCols<3>() * Matrix3(inverse.bottomRightCorner<3, 3>()).inverse())
              .cast<float>();
      fit.strain_variance =
          std::pow(std::max(boost_, 1.0), 2) * average.lattices() * covariance.diagonal().tail<3>();
    }
    fit.has_converged = step_mm < kUnsettled * pitch_mm;
    // Steps shrink ever faster, so the last two tell how little the next would gain.
    const double next_mm =
        fit.has_converged ? step_mm * std::min(1.0, step_mm / (3 * last_mm_)) : step_mm;
    last_mm_ = step_mm;
    return next_mm > std::max((level == 0 ? kFineTolerance : kCoarseTolerance) * pitch_mm,
                              kNoiseTolerance * noise_mm);
  }

 private:
  Step last_ = Step::Zero();
  Step last_pull_ = Step::Zero();
  double last_mm_ = DBL_MIN;
  double boost_ = 1;
};

template <typename Sums>
double score_of(const Sums& sums) {
  return sums.detail > 0 ? sums.explained / sums.detail : 0;
}

std::vector<float> slab_scores(std::span<const BlockSums> layers, double whole_detail) {
  const double least_detail = 0.3 * whole_detail / static_cast<double>(layers.size());
  std::vector<float> scores;
  for (const BlockSums& layer : layers) {
    scores.push_back(layer.detail > least_detail ? layer.explained / layer.detail : NAN);
  }
  return scores;
}

void descend(Backend& backend, const Average& average, const Freedom& freedom,
             std::span<const Start> starts, std::size_t level, std::vector<Fit>& fits) {
  BlockFitJob job = average.job(level);
  job.is_by_layer = level == 0;
  const int layers = level == 0 ? job.blocks_along(job.size.z) : 1;
  const int kinds = level == 0 && freedom.phase ? 3 : 1;
  const Vector3 phase = freedom.phase.value_or(Vector3::Zero());
  std::vector<Descent> descents(starts.size());
  std::vector<std::size_t> going(starts.size());
  std::iota(going.begin(), going.end(), 0);
  for (int round = 0; round < kMostSteps && !going.empty(); ++round) {
    // By layer first, so that all frames meet a layer of the average while it is in the cache.
    const std::size_t each = going.size() * kinds;
    std::vector<BlockFitJob::Pose> poses(layers * each);
    for (std::size_t k = 0; k < going.size(); ++k) {
      const Affine& at = fits[going[k]].frame_from_average;
      BlockFitJob::Pose pose = average.pose(*starts[going[k]].frame, at, level);
      pose.strain_direction = job.index_from_mm * narrow_point(strain_direction(phase, at));
      for (int part = 0; part < kinds * layers; ++part) {
        pose.terms = static_cast<BlockTerms>(part % kinds);
        pose.layer = part / kinds;
        poses[pose.layer * each + k * kinds + part % kinds] = pose;
      }
    }
    const std::vector<BlockSums> parts = backend.sum(job, poses);
    std::vector<std::size_t> still;
    for (std::size_t k = 0; k < going.size(); ++k) {
      Totals sums;
      std::vector<BlockSums> slabs;
      for (std::size_t first = k * kinds; first < parts.size(); first += each) {
        slabs.push_back(parts[first]);
        for (std::size_t part = first; part < first + kinds; ++part) {
          sums.add(parts[part], poses[part].terms);
        }
      }
      Fit& fit = fits[going[k]];
      fit.score = score_of(sums);
      fit.slab_scores = slab_scores(slabs, average.detail());
      fit.overlap = sums.detail / average.detail();
      fit.flat = sums.detail > 0 ? sums.flat / sums.detail : 0;
      if (descents[going[k]].advance(average, freedom, level, sums, fit)) {
        still.push_back(going[k]);
      }
    }
    going = std::move(still);
  }
}

/// For each frame in turn, the sums after each of the steps.
std::vector<BlockSums> probe(Backend& backend, const Average& average,
                             std::span<const Start> frames, std::span<const Step> steps) {
  std::vector<BlockFitJob::Pose> poses;
  for (const Start& start : frames) {
    for (const Step& step : steps) {
      poses.push_back(average.pose(
          *start.frame, stepped(average.ladder(), {}, start.frame_from_average, step), 0));
    }
  }
  BlockFitJob job = average.job(0);
  job.lattices = 1;
  return backend.sum(job, poses);
}

/// A turn about something thin and noisy costs little, and so a fit can wander far.
void undo_chance_turns(Backend& backend, const Average& average, std::span<const Start> starts,
                       std::vector<Fit>& fits) {
  constexpr double kLeastTurn = 4 * kRadiansPerDegree;
  constexpr double kChance = 3.2;  // The gain in score, times the root of the voxels with detail.
  const Ladder& ladder = average.ladder();
  const Step none = Step::Zero();
  for (std::size_t i = 0; i < starts.size(); ++i) {
    Affine& pose = fits[i].frame_from_average;
    const Matrix3 resting = starts[i].resting.value_or(starts[i].frame_from_average.linear());
    if (fits[i].score >= kClearScore ||
        (pose.linear() - resting).norm() < std::numbers::sqrt2 * kLeastTurn) {
      continue;
    }
    const Affine unturned =
        affine_from(resting, pose * ladder.centre_mm - resting * ladder.centre_mm);
    const std::array<Start, 2> both{{{starts[i].frame, pose}, {starts[i].frame, unturned}}};
    const std::vector<BlockSums> sums = probe(backend, average, both, {&none, 1});
    if (const double gain = score_of(sums[0]) - score_of(sums[1]);
        gain * std::sqrt(sums[0].detail) < kChance) {
      fits[i].score -= gain;
      fits[i].uncertainty_mm =
          std::hypot(fits[i].uncertainty_mm,
                     rms_distance(pose, unturned, ladder.centre_mm, ladder.covariance_mm2));
      pose = unturned;
    }
  }
}

/// Scores each fit that needs it again, after a step along each rigid term that the frames can
/// tell.
void measure_sharpness(Backend& backend, const Average& average, const Freedom& freedom,
                       std::span<const Start> starts, std::vector<Fit>& fits) {
  const StepMatrix movement = movement_of(average.ladder());
  std::vector<Step> steps;
  for (int term = 0; term < kRigidTerms; ++term) {
    Step step = Step::Unit(term) / std::sqrt(movement(term, term));
    for (const Step& blind : freedom.blind) {
      step -= blind.dot(movement * step) * blind;
    }
    if (const double left = std::sqrt(step.dot(movement * step)); left > 0.3) {
      steps.emplace_back(probe_mm(average.ladder()) / left * step);
    }
  }
  std::vector<Fit*> probed;
  std::vector<Start> frames;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    if (fits[i].score < kClearScore) {
      probed.push_back(&fits[i]);
      frames.push_back({starts[i].frame, fits[i].frame_from_average});
    }
  }
  const std::vector<BlockSums> sums = probe(backend, average, frames, steps);
  for (std::size_t i = 0; i < probed.size(); ++i) {
    const auto own = std::span(sums).subspan(i * steps.size(), steps.size());
    const double beside = score_of(std::ranges::max(own, {}, score_of<BlockSums>));
    probed[i]->sharpness = probed[i]->score > 0 ? 1 - beside / probed[i]->score : 0;
  }
}

}  // namespace

Affine stepped(const Ladder& ladder, const Freedom& freedom, const Affine& frame_from_average,
               const Step& step) {
  Matrix3 linear = rotation_from_vector(step.segment<3>(3));
  if (freedom.phase) {
    linear *= Matrix3::Identity() +
              strain_direction(*freedom.phase, frame_from_average) * step.tail<3>().transpose();
  }
  const Vector3& centre = ladder.centre_mm;
  return frame_from_average *
         affine_from(linear, centre + step.head<3>() - linear * centre).inverse();
}

double probe_mm(const Ladder& ladder) {
  return std::max(ladder.radius_mm / 8, 2 * ladder.levels.front().pitch_mm);
}

std::vector<Step> blind_steps(Backend& backend, const Average& average,
                              std::span<const Start> frames) {
  // Noise has slopes too, so the curvature only names the suspects. A long step tries each.
  constexpr double kSuspect = 0.3;  // Of the largest curvature.
  constexpr double kUnseen = 0.03;  // Of the score. Heads lose 15 % or more.
  const Step none = Step::Zero();
  const std::vector<BlockSums> resting = probe(backend, average, frames, {&none, 1});
  Totals totals;
  for (const BlockSums& sums : resting) {
    totals.add(sums, BlockTerms::shifts_and_turns);
  }
  const Spectrum<9> lengths(movement_of(average.ladder()));
  const StepMatrix unit = lengths.axes * lengths.values.cwiseSqrt().cwiseInverse().asDiagonal();
  const Spectrum<9> bends(unit.transpose() * totals.curvature * unit);
  std::vector<Step> blind;
  for (int k = 1; k < kRigidTerms; ++k) {
    if (!(bends.values[k] > 0 && bends.values[k] < kSuspect * bends.values[0])) {
      continue;
    }
    const Step step = unit * bends.axes.col(k);
    const std::array<Step, 2> both{probe_mm(average.ladder()) * step,
                                   -probe_mm(average.ladder()) * step};
    double beside = 0;
    for (const BlockSums& sums : probe(backend, average, frames, both)) {
      beside += score_of(sums) / static_cast<double>(2 * frames.size());
    }
    // In clean frames even a small loss shows, against the little that is unexplained.
    const double score = score_of(totals);
    if (score - beside < std::min(kUnseen * score, 1.002 - score)) {
      blind.push_back(step);
    }
  }
  return blind;
}

std::vector<Fit> fit(Backend& backend, const Average& average, const Freedom& freedom,
                     std::span<const Start> starts, Reach reach) {
  if (starts.empty()) {
    return {};
  }
  std::vector<Fit> fits;
  for (const Start& start : starts) {
    fits.push_back({.frame_from_average = start.frame_from_average});
  }
  for (std::size_t level = reach == Reach::far ? average.ladder().levels.size() : 1; level-- > 0;) {
    descend(backend, average, freedom, starts, level, fits);
  }
  undo_chance_turns(backend, average, starts, fits);
  measure_sharpness(backend, average, freedom, starts, fits);
  return fits;
}

}  // namespace ninefold::series
