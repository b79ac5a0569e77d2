#include "pipeline/score/covariance.h"

#include <Eigen/Eigenvalues>
#include <cmath>

namespace ninefold {

// The sandwich estimate: each neighbourhood of the probe pulls its own way, and the score's
// curvature says how far such pulls move the answer. A floor under the pulls covers the case where
// they vanish with the curvature, as along a perfect cylinder.
Matrix9 pose_covariance(const PoseSpace& space, const IntensityLevel& level, const Pose& pose) {
  using Vector9 = Eigen::Vector<double, 9>;
  const StepMatrix free = space.free_steps();
  // Each parameter is measured in the distance that it moves the probe.
  const Vector9 per_mm = space.movement(pose).diagonal().head<9>().cwiseSqrt().cwiseInverse();
  const double nudge_mm = 0.3 * level.step_mm();
  PoseSpace unbounded = space;
  unbounded.freedom = {.scale = {true, true, true},
                       .min_log_scale = -HUGE_VAL,
                       .max_log_scale = HUGE_VAL,
                       .max_rotation_rad = std::nullopt,
                       .max_translation_mm = std::nullopt};
  std::vector<Pose> poses{pose};
  for (int i = 0; i < 18; ++i) {
    poses.push_back(unbounded.moved(
        pose, (i % 2 == 0 ? 1 : -1) * nudge_mm * per_mm[i / 2] * Step::Unit(i / 2)));
  }
  std::vector<Trial> trials;
  trials.reserve(poses.size());
  for (const Pose& nudged : poses) {
    trials.push_back({space.place(nudged), space.place(pose).other_from_point});
  }
  const std::vector<PlacedScore> whole = level.objective(scores_for(Metric::ncc))(trials);
  const auto pull = [&](std::size_t trial, const PlacedScore& score) -> Vector9 {
    return space.gradient(poses[trial], score).head<9>().cwiseProduct(per_mm);
  };
  Matrix9 curvature;
  for (std::size_t i = 0; i < 9; ++i) {
    curvature.col(static_cast<int>(i)) =
        (pull(2 * i + 2, whole[2 * i + 2]) - pull(2 * i + 1, whole[2 * i + 1])) / (2 * nudge_mm);
  }
  Matrix9 scatter = Matrix9::Zero();
  for (const PlacedScore& part : level.correlation_parts(trials.front())) {
    const Vector9 own = pull(0, part);
    scatter += own * own.transpose();
  }
  const double typical_pull = whole[0].value / level.step_mm();
  scatter += std::pow(0.002 * typical_pull, 2) * Matrix9::Identity();

  // The free directions, as an orthogonal projection in the scaled parameters.
  Matrix9 keep = free.topLeftCorner<9, 9>();
  if (space.freedom.one_scale) {
    const Vector3 along = keep.diagonal().tail<3>().cwiseQuotient(per_mm.tail<3>()).normalized();
    keep.bottomRightCorner<3, 3>() = along * along.transpose();
  }
  const Eigen::SelfAdjointEigenSolver<Matrix9> solver(keep * (curvature + curvature.transpose()) *
                                                      keep / 2);
  const double flattest = 1e-4 * typical_pull / level.step_mm() + 1e-30;
  const Matrix9 response = keep * solver.eigenvectors() *
                           solver.eigenvalues().cwiseMax(flattest).cwiseInverse().asDiagonal() *
                           solver.eigenvectors().transpose() * keep;
  return per_mm.asDiagonal() * response * scatter * response * per_mm.asDiagonal();
}

}  // namespace ninefold
