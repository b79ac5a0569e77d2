#include "pipeline/realign/eddy.h"

#include <algorithm>

#include "pipeline/median.h"
#include "transforms/linear_algebra.h"

namespace ninefold::series {
namespace {

Affine distortion_of(const Vector3& phase, const Vector3& strain, double shift_mm,
                     const Vector3& centre_mm) {
  return affine_from(Matrix3::Identity() + phase * strain.transpose(),
                     (shift_mm - strain.dot(centre_mm)) * phase);
}

constexpr double kTinyRidge = 1e-5;

/// Least squares, by rows, with a ridge for each cause. Those that fit far worse than most then
/// count for less.
Eigen::MatrixXd robust_fit(const Eigen::MatrixXd& causes, const Eigen::MatrixXd& effects,
                           const Eigen::VectorXd& weights, const Eigen::VectorXd& ridge) {
  constexpr double kUsualMisfits = 3;
  Eigen::VectorXd own = weights;
  Eigen::MatrixXd found;
  for (int round = 0; round < 4; ++round) {
    const Eigen::MatrixXd weighted = own.asDiagonal() * causes;
    Eigen::MatrixXd normal = weighted.transpose().lazyProduct(causes);
    normal.diagonal() += ridge;
    found = solve(normal, weighted.transpose().lazyProduct(effects));
    const Eigen::VectorXd misfits = (effects - causes.lazyProduct(found)).rowwise().norm();
    std::vector<double> sorted(misfits.begin(), misfits.end());
    const double scale = kUsualMisfits * median(sorted) + 1e-9;
    own = weights.array() / (1 + (misfits.array() / scale).square());
  }
  return found;
}

/// A frame's strain against the average, as a function of its gradient.
struct StrainModel {
  Vector3 unweighted = Vector3::Zero();
  Matrix3 per_gradient = Matrix3::Zero();
  Vector3 misfit_variance = Vector3::Zero();

  [[nodiscard]] Vector3 at(const Vector3& gradient) const {
    return unweighted + per_gradient * gradient;
  }
};

// The RMS strain that contrast alone gives: between two directions, and between them all and b = 0,
// where fluid makes a brain look larger. On six real series they were up to 0.2 % and 0.7 %.
constexpr double kDirectionBias = 0.002;
constexpr double kUnweightedBias = 0.007;

/// Few frames cannot tell what they all share from contrast. So it counts as eddy currents only as
/// far as those show in how the weighted frames differ from one another.
double ridge_for(const Eigen::MatrixXd& causes, const Eigen::MatrixXd& effects,
                 const Eigen::VectorXd& is_weighted) {
  const double count = std::max(is_weighted.sum(), 1.0);
  const auto spread = [&](const Eigen::MatrixXd& rows) {
    const Eigen::MatrixXd own = is_weighted.asDiagonal() * rows;
    return own.squaredNorm() - own.colwise().sum().squaredNorm() / count;
  };
  const double beyond_chance =
      spread(effects) / (3 * kDirectionBias * kDirectionBias) - (count - 1);
  return (spread(causes) + 1e-3) / std::max(beyond_chance, 1e-6);
}

StrainModel strain_model(std::span<const Vector3> strains, std::span<const Vector3> gradients,
                         std::span<const std::size_t> sound) {
  const auto count = std::ssize(sound);
  Eigen::MatrixXd causes(count, 4);
  Eigen::MatrixXd effects(count, 3);
  Eigen::VectorXd is_weighted(count);
  for (Eigen::Index row = 0; row < count; ++row) {
    const Vector3& gradient = gradients[sound[row]];
    causes.row(row) << 1, gradient.transpose();
    effects.row(row) = strains[sound[row]].transpose();
    is_weighted[row] = gradient.isZero(0) ? 0 : 1;
  }
  // Frames with b = 0 all have the same bias, so together they count as one.
  const double share = std::pow(kDirectionBias / kUnweightedBias, 2) /
                       std::max(static_cast<double>(count) - is_weighted.sum(), 1.0);
  const double ridge = ridge_for(causes, effects, is_weighted);
  const Eigen::MatrixXd found = robust_fit(causes, effects, is_weighted.cwiseMax(share),
                                           Eigen::Vector4d(kTinyRidge, ridge, ridge, ridge));
  StrainModel model{found.row(0).transpose(), found.bottomRows(3).transpose()};
  for (Eigen::Index row = 0; row < count; ++row) {
    model.misfit_variance += is_weighted[row] / std::max(is_weighted.sum() - 4, 1.0) *
                             (strains[sound[row]] - model.at(gradients[sound[row]])).cwiseAbs2();
  }
  return model;
}

/// A shift along the phase axis looks like the head's own. But the head moves little from one frame
/// to the next, while the gradient leaps. What chance would explain is left to the head.
Vector3 shift_per_gradient(std::span<const double> places_mm, std::span<const Vector3> gradients,
                           std::span<const std::size_t> sound) {
  constexpr Eigen::Index kLeastChanges = 5;
  const auto count = std::ssize(sound) - 1;
  if (count < kLeastChanges) {
    return Vector3::Zero();
  }
  Eigen::MatrixXd causes(count, 3);
  Eigen::MatrixXd effects(count, 1);
  for (Eigen::Index row = 0; row < count; ++row) {
    causes.row(row) = (gradients[sound[row + 1]] - gradients[sound[row]]).transpose();
    effects(row, 0) = places_mm[sound[row + 1]] - places_mm[sound[row]];
  }
  const Eigen::MatrixXd found =
      robust_fit(causes, effects, Eigen::VectorXd::Ones(count), Vector3::Constant(kTinyRidge));
  const Eigen::MatrixXd explained = causes.lazyProduct(found);
  const double by_chance = 3 * (effects - explained).squaredNorm() / static_cast<double>(count - 3);
  constexpr double kBeyondChance = 3;
  return explained.squaredNorm() > kBeyondChance * by_chance
             ? Vector3((1 - by_chance / explained.squaredNorm()) * found)
             : Vector3::Zero();
}

}  // namespace

Eddy likeliest_phase_axis(Backend& backend, const Average& average, Freedom freedom,
                          std::span<const Start> frames) {
  Eddy best = Eddy::j;
  double best_total = 0;
  for (const Eddy axis : {Eddy::j, Eddy::i, Eddy::k}) {
    freedom.phase = phase_direction(average.ladder().levels.front().grid, axis);
    double total = 0;
    for (const Fit& own : fit(backend, average, freedom, frames, Reach::near)) {
      total += own.score;
    }
    if (total > best_total) {
      best = axis;
      best_total = total;
    }
  }
  return best;
}

void separate_eddy_currents(std::span<const Tracked> tracked, std::span<const Vector3> gradients,
                            const Ladder& ladder, const Vector3& phase,
                            std::span<FrameMotion> frames) {
  constexpr double kUnderstated = 4;  // A change of contrast is a larger error than noise.
  std::vector<Vector3> strains;
  std::vector<std::size_t> sound;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    strains.push_back(split(frames[i].moving_from_fixed.linear(), phase).strain);
    if (frames[i].verdict == Verdict::confident) {
      sound.push_back(i);
    }
  }
  const StrainModel model = sound.empty() ? StrainModel{} : strain_model(strains, gradients, sound);
  const Vector3& centre = ladder.centre_mm;
  const Affine average_from_head = distortion_of(phase, model.unweighted, 0, centre).inverse();
  std::vector<double> places_mm;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    Affine& pose = frames[i].moving_from_fixed;
    const Fit own = tracked[i].fit.value_or(Fit{});
    Vector3 wanted = model.at(gradients[i]);
    if (frames[i].verdict == Verdict::confident && !gradients[i].isZero(0)) {
      const Eigen::Array3d noise = kUnderstated * own.strain_variance.array();
      const Eigen::Array3d kept = (1 - noise / (model.misfit_variance.array() + 1e-12)).max(0);
      wanted += (kept * (strains[i] - wanted).array()).matrix();
    }
    Eigen::Matrix<double, 9, 3> with_strain = own.with_strain.cast<double>();
    if (frames[i].verdict == Verdict::no_match) {
      with_strain << Eigen::Matrix<double, 6, 3>::Zero(), Matrix3::Identity();
    }
    const Step step = with_strain * (pose.linear().transpose() * (strains[i] - wanted));
    pose = stepped(ladder, {.phase = phase}, pose, step) * average_from_head;
    places_mm.push_back(phase.dot(pose * centre));
  }
  const Vector3 shift_mm = shift_per_gradient(places_mm, gradients, sound);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    FrameMotion& frame = frames[i];
    const auto [turn, strain] = split(frame.moving_from_fixed.linear(), phase);
    // A pose that was borrowed has its lender's shift.
    const auto after = std::ranges::lower_bound(sound, i);
    const bool is_lent = frame.verdict == Verdict::no_match && !sound.empty();
    const bool takes_earlier =
        after == sound.end() || (after != sound.begin() && i - after[-1] <= *after - i);
    const std::size_t source = is_lent ? after[takes_earlier ? -1 : 0] : i;
    const Vector3 place =
        frame.moving_from_fixed * centre - shift_mm.dot(gradients[source]) * phase;
    if (!gradients[i].isZero(0)) {
      frame.distortion = distortion_of(phase, strain, shift_mm.dot(gradients[i]), place);
    }
    frame.moving_from_fixed = frame.distortion * affine_from(turn, place - turn * centre);
  }
}

}  // namespace ninefold::series
