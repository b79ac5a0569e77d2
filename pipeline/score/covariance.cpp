#include "pipeline/score/covariance.h"

#include <cmath>

#include "transforms/linear_algebra.h"

namespace ninefold {
namespace {

PoseSpace unbounded(PoseSpace space) {
  space.freedom = {.scale = {true, true, true},
                   .min_log_scale = -HUGE_VAL,
                   .max_log_scale = HUGE_VAL,
                   .max_rotation_rad = std::nullopt,
                   .max_translation_mm = std::nullopt,
                   .locked_angle = space.freedom.locked_angle,
                   .locked_translation = space.freedom.locked_translation};
  return space;
}

using Vector9 = Eigen::Vector<double, 9>;

/// These two are in parameters that are measured by the distance that they move the probe.
Matrix9 curvature_of(const PoseSpace& space, const IntensityLevel& level, const Pose& pose,
                     const Vector9& per_mm, double nudge_mm) {
  Eigen::Matrix<double, 9, 12> by_entry;
  for (int i = 0; i < 12; ++i) {
    PlacedScore unit;
    unit.by_affine.reshaped()[i] = 1;
    by_entry.col(i) = space.gradient(pose, unit).head<9>().cwiseProduct(per_mm);
  }
  return by_entry.lazyProduct(level.correlation_curvature(trial_at(space, pose), nudge_mm))
      .eval()
      .lazyProduct(by_entry.transpose());
}

Matrix9 curvature_of(const PoseSpace& space, const Objective& objective, const Pose& pose,
                     const Vector9& per_mm, double nudge_mm) {
  const int fitted = space.freedom.scale == std::array<bool, 3>{} ? 6 : 9;
  std::vector<Pose> poses;
  std::vector<Trial> trials;
  for (int i = 0; i < 2 * fitted; ++i) {
    poses.push_back(unbounded(space).moved(
        pose, (i % 2 == 0 ? -1 : 1) * nudge_mm * per_mm[i / 2] * Step::Unit(i / 2)));
    trials.push_back({space.place(poses.back()), space.place(pose).other_from_point});
  }
  const std::vector<PlacedScore> scores = objective(trials);
  Matrix9 curvature = Matrix9::Zero();
  for (int i = 0; i < 2 * fitted; ++i) {
    curvature.col(i / 2) += (i % 2 == 0 ? 1 : -1) / (2 * nudge_mm) *
                            space.gradient(poses[i], scores[i]).head<9>().cwiseProduct(per_mm);
  }
  return (curvature + curvature.transpose()) / 2;
}

}  // namespace

// The sandwich estimate: each neighbourhood of the probe pulls its own way, and the score's
// curvature says how far such pulls move the answer. A floor under the pulls covers the case where
// they vanish with the curvature, as along a perfect cylinder.
Matrix9 pose_covariance(const PoseSpace& space, const IntensityLevel& level, const Pose& pose,
                        const Objective& objective) {
  // Each parameter is measured in the distance that it moves the probe.
  const Vector9 per_mm = space.movement(pose).diagonal().head<9>().cwiseSqrt().cwiseInverse();
  constexpr double kNear = 0.5;  // In steps.
  const auto bend_within = [&](double steps) {
    const double nudge_mm = steps * level.step_mm();
    return objective ? curvature_of(space, objective, pose, per_mm, nudge_mm)
                     : curvature_of(space, level, pose, per_mm, nudge_mm);
  };
  std::vector<PlacedScore> parts;
  Matrix9 near;
  level.backend().overlap([&] { parts = level.correlation_parts(trial_at(space, pose)); },
                          [&] { near = bend_within(kNear); });
  Matrix9 scatter = Matrix9::Zero();
  double score = 0;
  for (const PlacedScore& part : parts) {
    const Vector9 own = space.gradient(pose, part).head<9>().cwiseProduct(per_mm);
    scatter += own * own.transpose();
    score += part.value;
  }
  const double typical_pull = score / level.step_mm();
  scatter += std::pow(0.002 * typical_pull, 2) * Matrix9::Identity();

  // The free directions, as an orthogonal projection in the scaled parameters.
  Matrix9 keep = space.free_steps().topLeftCorner<9, 9>();
  if (space.freedom.one_scale) {
    const Vector3 along = keep.diagonal().tail<3>().cwiseQuotient(per_mm.tail<3>()).normalized();
    keep.bottomRightCorner<3, 3>() = along * along.transpose();
  }
  const double flattest = 1e-4 * typical_pull / level.step_mm() + 1e-30;
  const double share =
      objective ? score / std::max(objective(std::vector{trial_at(space, pose)})[0].value, 1e-30)
                : 1;
  const auto freed = [&](const Matrix9& curvature) -> Matrix9 {
    return share * keep * curvature * keep;
  };
  const Spectrum<9> spectrum(freed(near));
  const Matrix9& axes = spectrum.axes;
  Vector9 bends = spectrum.values;
  // A rough score may be flat or hollow nearby, and still fall further out.
  if ((bends.array() > 30 * flattest).count() < std::lround(keep.trace())) {
    bends = bends.cwiseMax((axes.transpose() * freed(bend_within(2.5)) * axes).diagonal());
  }
  const Matrix9 response =
      keep * axes * bends.cwiseMax(flattest).cwiseInverse().asDiagonal() * axes.transpose() * keep;
  return per_mm.asDiagonal() * response * scatter * response * per_mm.asDiagonal();
}

double movement_mm(const Pairing& pairing, const Pose& from, const Pose& to) {
  const Anatomy& fixed = pairing.fixed().anatomy();
  return rms_distance(
      pairing.space.moving_from_fixed(from).inverse() * pairing.space.moving_from_fixed(to),
      Affine::Identity(), fixed.centre_mm, fixed.covariance_mm2);
}

double movement_mm(const Pairing& pairing, const Pose& pose, const Matrix9& covariance) {
  constexpr double kSmall = 1e-3;  // So that the steps stay linear.
  const Spectrum<9> spectrum(covariance);
  double squares = 0;
  for (int i = 0; i < 9; ++i) {
    Step step = Step::Zero();
    step.head<9>() = kSmall * spectrum.axes.col(i);
    squares +=
        std::max(spectrum.values[i], 0.0) *
        std::pow(movement_mm(pairing, pose, unbounded(pairing.space).moved(pose, step)) / kSmall,
                 2);
  }
  return std::sqrt(squares);
}

}  // namespace ninefold
