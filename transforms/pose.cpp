#include "transforms/pose.h"

#include <algorithm>
#include <cmath>

#include "transforms/narrow.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

/// Entries of a step that change the linear part.
constexpr std::array<int, 9> kLinearEntries{0, 1, 2, 6, 7, 8, 9, 10, 11};

Matrix3 shear_matrix(const Vector3& h) { return Matrix3{{1, h[0], h[1]}, {0, 1, h[2]}, {0, 0, 1}}; }

Vector3 scales(const PoseSpace& space, const Pose& pose) {
  return space.start.scale.array() * pose.log_scale.array().exp();
}

Matrix3 in_order(const PoseSpace& space, const Matrix3& rotation, const Matrix3& stretch) {
  return space.frame.scale_axes == ScaleAxes::fixed ? rotation * stretch : stretch * rotation;
}

/// Given a change of the moving-from-fixed matrix, the change of `placed`, which may be its
/// inverse.
Matrix3 as_placed(const PoseSpace& space, const Matrix3& placed, const Matrix3& change) {
  return space.probe_is_moving ? Matrix3(-placed * change * placed) : change;
}

/// How the placement's linear part changes with each of `kLinearEntries`.
std::array<Matrix3, 9> linear_changes(const PoseSpace& space, const Pose& pose,
                                      const Matrix3& placed) {
  constexpr std::array<std::array<int, 2>, 3> kShearCells{{{0, 1}, {0, 2}, {1, 2}}};
  const Matrix3& axes = space.frame.axes;
  const Matrix3 stretch = space.stretch(pose);
  const Vector3 scale = scales(space, pose);
  std::array<Matrix3, 9> changes;
  for (int i = 0; i < 3; ++i) {
    const auto [row, column] = kShearCells[i];
    changes[i] = in_order(space, cross_matrix(Vector3::Unit(i)) * pose.rotation, stretch);
    changes[i + 3] =
        in_order(space, pose.rotation, axes.col(i) * (axes.col(i).transpose() * stretch));
    changes[i + 6] =
        in_order(space, pose.rotation, scale[row] * axes.col(row) * axes.col(column).transpose());
  }
  for (Matrix3& change : changes) {
    change = as_placed(space, placed, change);
  }
  return changes;
}

Vector3 ones_where(const std::array<bool, 3>& flags) {
  return Eigen::Vector3<bool>(flags.data()).cast<double>();
}

Vector3 wrapped_deg(const Vector3& angles) {
  return angles.unaryExpr([](double angle) { return std::remainder(angle, 360); });
}

/// A rotation has two sets of angles. This is the one nearer to the locked values.
Vector3 angles_deg(const PoseSpace& space, const Matrix3& rotation) {
  Vector3 one = euler_from_rotation(rotation);
  if (std::abs(std::abs(one.y()) - 90) < 1e-6) {  // Then x and z turn about one axis.
    const double way = std::copysign(1.0, one.y());
    const Vector3 past = one - space.start.rotation_deg;
    const double traded = space.freedom.locked_angle[0] ? past.x() : way * past.z();
    one -= traded * Vector3(1, 0, way);
  }
  const Vector3 other(one.x() + 180, 180 - one.y(), one.z() + 180);
  const auto miss = [&](const Vector3& angles) {
    return wrapped_deg(angles - space.start.rotation_deg)
        .cwiseAbs()
        .dot(ones_where(space.freedom.locked_angle));
  };
  return miss(other) < miss(one) ? other : one;
}

Vector3 translation_mm(const PoseSpace& space, const Pose& pose) {
  return space.moving_from_fixed(pose) * space.frame.centre_mm - space.frame.centre_mm;
}

/// Adds to the translation, and leaves the linear part alone.
void translate(const PoseSpace& space, const Vector3& by_mm, Pose& pose) {
  pose.position_mm +=
      space.probe_is_moving ? Vector3(-space.place(pose).other_from_point.linear() * by_mm) : by_mm;
}

bool has_locks(const PoseSpace& space) {
  return space.freedom.locks_angles() || space.freedom.locks_translations();
}

/// Takes a step of a space with locks to the same step of one without.
StepMatrix plain_from_locked(const PoseSpace& space, const Pose& pose) {
  StepMatrix turns = StepMatrix::Identity();
  if (space.freedom.locks_angles()) {
    const Vector3 angles = angles_deg(space, pose.rotation);
    turns.col(0).head<3>() = rotation_from_euler({0, angles.y(), angles.z()}).col(0);
    turns.col(1).head<3>() = rotation_from_euler({0, 0, angles.z()}).col(1);
  }
  StepMatrix shifts = StepMatrix::Identity();
  if (space.freedom.locks_translations()) {
    const Matrix3 placed = space.place(pose).other_from_point.linear();
    const Vector3 lever = space.probe_centre_mm - space.frame.centre_mm -
                          (space.probe_is_moving ? translation_mm(space, pose) : Vector3::Zero());
    const auto changes = linear_changes(space, pose, placed);
    for (int i = 0; i < 9; ++i) {
      shifts.col(kLinearEntries[i]).segment<3>(3) = changes[i] * lever;
    }
    shifts.block<3, 3>(3, 3) = space.probe_is_moving ? Matrix3(-placed) : Matrix3::Identity();
  }
  return shifts.lazyProduct(turns);
}

}  // namespace

Matrix3 PoseSpace::stretch(const Pose& pose) const {
  return frame.axes * scales(*this, pose).asDiagonal() * shear_matrix(pose.shear) *
         frame.axes.transpose();
}

Matrix3 PoseSpace::reflection() const {
  return frame.axes * start.scale.cwiseSign().asDiagonal() * frame.axes.transpose();
}

Placement PoseSpace::place(const Pose& pose) const {
  const Matrix3 linear = in_order(*this, pose.rotation, stretch(pose));
  const Matrix3 turn = in_order(*this, pose.rotation, reflection());
  if (probe_is_moving) {
    return {affine_from(linear.inverse(), pose.position_mm), turn.transpose()};
  }
  return {affine_from(linear, pose.position_mm), turn};
}

Affine PoseSpace::moving_from_fixed(const Pose& pose) const {
  const Matrix3 linear = in_order(*this, pose.rotation, stretch(pose));
  return affine_from(linear, probe_is_moving ? probe_centre_mm - linear * pose.position_mm
                                             : pose.position_mm - linear * probe_centre_mm);
}

Pose PoseSpace::pose_of(const Affine& moving_from_fixed) const {
  const Parameters parameters = decompose(moving_from_fixed, frame);
  return {.rotation = rotation_from_euler(parameters.rotation_deg),
          .log_scale = parameters.scale.cwiseQuotient(start.scale).array().log(),
          .shear = parameters.shear,
          .position_mm = (probe_is_moving ? moving_from_fixed.inverse() : moving_from_fixed) *
                         probe_centre_mm};
}

Pose PoseSpace::starting_pose() const { return confined(pose_of(compose(start, frame))); }

Pose PoseSpace::confined(Pose pose) const {
  if (freedom.one_scale) {
    const Vector3 fitted = ones_where(freedom.scale);
    pose.log_scale.setConstant(fitted.dot(pose.log_scale) / std::max(fitted.sum(), 1.0));
  }
  for (int i = 0; i < 3; ++i) {
    pose.log_scale[i] = freedom.scale[i] ? std::clamp(pose.log_scale[i], freedom.min_log_scale,
                                                      freedom.max_log_scale)
                                         : 0;
  }
  if (freedom.locks_angles()) {
    const Vector3 turn = wrapped_deg(angles_deg(*this, pose.rotation) - start.rotation_deg);
    const Vector3 free = turn - turn.cwiseProduct(ones_where(freedom.locked_angle));
    const auto turned_by = [&](double share) {
      return rotation_from_euler(start.rotation_deg + share * free);
    };
    double share = 1;
    for (int round = 0; round < 4 && freedom.max_rotation_rad; ++round) {
      const double angle = vector_from_rotation(turned_by(share) * turned_by(0).transpose()).norm();
      share *= angle > *freedom.max_rotation_rad ? *freedom.max_rotation_rad / angle : 1;
    }
    pose.rotation = turned_by(share);
  } else if (freedom.max_rotation_rad) {
    const Matrix3 origin = rotation_from_euler(start.rotation_deg);
    const Vector3 turn = vector_from_rotation(pose.rotation * origin.transpose());
    if (turn.norm() > *freedom.max_rotation_rad) {
      pose.rotation = rotation_from_vector(*freedom.max_rotation_rad * turn.normalized()) * origin;
    }
  }
  if (freedom.max_translation_mm || freedom.locks_translations()) {
    const Vector3 shift = translation_mm(*this, pose) - start.translation_mm;
    Vector3 allowed = shift - shift.cwiseProduct(ones_where(freedom.locked_translation));
    if (allowed.norm() > freedom.max_translation_mm.value_or(HUGE_VAL)) {
      allowed = *freedom.max_translation_mm * allowed.normalized();
    }
    translate(*this, allowed - shift, pose);
  }
  return pose;
}

Pose PoseSpace::moved(const Pose& pose, const Step& step) const {
  Pose next{.rotation = freedom.locks_angles()
                            ? rotation_from_euler(angles_deg(*this, pose.rotation) +
                                                  step.head<3>() / kRadiansPerDegree)
                            : rotation_from_vector(step.head<3>()) * pose.rotation,
            .log_scale = pose.log_scale + step.segment<3>(6),
            .shear = pose.shear + step.tail<3>(),
            .position_mm = pose.position_mm + step.segment<3>(3)};
  if (freedom.locks_translations()) {
    next = confined(next);
    translate(*this, translation_mm(*this, pose) + step.segment<3>(3) - translation_mm(*this, next),
              next);
  }
  return confined(next);
}

Step PoseSpace::step_between(const Pose& from, const Pose& to) const {
  Step step;
  step << vector_from_rotation(to.rotation * from.rotation.transpose()),
      to.position_mm - from.position_mm, to.log_scale - from.log_scale, to.shear - from.shear;
  if (freedom.locks_angles()) {
    step.head<3>() = kRadiansPerDegree *
                     wrapped_deg(angles_deg(*this, to.rotation) - angles_deg(*this, from.rotation));
  }
  if (freedom.locks_translations()) {
    step.segment<3>(3) = translation_mm(*this, to) - translation_mm(*this, from);
  }
  return step;
}

// `linear_changes` from its other end, which takes a fifth of the products.
Step PoseSpace::gradient(const Pose& pose, const PlacedScore& score) const {
  const Vector3 scale = scales(*this, pose);
  const Matrix3 own = scale.asDiagonal() * shear_matrix(pose.shear);
  const Matrix3 stretched = frame.axes * own * frame.axes.transpose();
  const Matrix3 linear = in_order(*this, pose.rotation, stretched);
  const Matrix3 mirror = reflection();
  // By the entries of the moving-from-fixed matrix, and of its turn.
  Matrix3 by_linear = score.by_affine.leftCols<3>();
  Matrix3 by_turn = score.by_turn;
  if (probe_is_moving) {
    const Matrix3 back = linear.inverse().transpose();
    const Matrix3 turn = in_order(*this, pose.rotation, mirror);
    by_linear = -back * by_linear * back;
    by_turn = -turn * by_turn * turn;
  }
  const Matrix3 by_rotation =
      in_order(*this, by_linear, stretched.transpose()) + in_order(*this, by_turn, mirror);
  const Matrix3 twist = by_rotation * pose.rotation.transpose();
  const Matrix3 by_own =
      frame.axes.transpose() * in_order(*this, pose.rotation.transpose(), by_linear) * frame.axes;
  Step result;
  result << twist(2, 1) - twist(1, 2), twist(0, 2) - twist(2, 0), twist(1, 0) - twist(0, 1),
      score.by_affine.col(3), by_own.cwiseProduct(own).rowwise().sum(), scale[0] * by_own(0, 1),
      scale[0] * by_own(0, 2), scale[1] * by_own(1, 2);
  return has_locks(*this) ? Step(plain_from_locked(*this, pose).transpose().lazyProduct(result))
                          : result;
}

StepMatrix PoseSpace::movement(const Pose& pose) const {
  const auto changes = linear_changes(*this, pose, place(pose).other_from_point.linear());
  StepMatrix result = StepMatrix::Identity();
  for (int i = 0; i < 9; ++i) {
    const Matrix3 spread = changes[i] * probe_covariance_mm2;
    for (int j = 0; j < 9; ++j) {
      result(kLinearEntries[i], kLinearEntries[j]) = spread.cwiseProduct(changes[j]).sum();
    }
  }
  if (has_locks(*this)) {
    const StepMatrix plain = plain_from_locked(*this, pose);
    return plain.transpose().lazyProduct(result.lazyProduct(plain).eval());
  }
  return result;
}

StepMatrix PoseSpace::free_steps() const {
  const Vector3 fitted = ones_where(freedom.scale);
  StepMatrix result = StepMatrix::Identity();
  result.diagonal().head<3>() -= ones_where(freedom.locked_angle);
  result.diagonal().segment<3>(3) -= ones_where(freedom.locked_translation);
  result.block<3, 3>(6, 6) =
      freedom.one_scale ? Matrix3(fitted * fitted.transpose() / std::max(fitted.sum(), 1.0))
                        : Matrix3(fitted.asDiagonal());
  if (!freedom.shear) {
    result.block<3, 3>(9, 9).setZero();
  }
  return result;
}

double rms_distance(const Affine& a, const Affine& b, const Vector3& centre,
                    const Matrix3& covariance) {
  const Matrix3 change = a.linear() - b.linear();
  return std::sqrt((a * centre - b * centre).squaredNorm() +
                   std::max((change * covariance).cwiseProduct(change).sum(), 0.0));
}

}  // namespace ninefold
