#include "transforms/rotation.h"

#include <cmath>

namespace ninefold {

Matrix3 rotation_from_euler(const Vector3& angles_deg) {
  const Vector3 angles = angles_deg * kRadiansPerDegree;
  return rotation_from_vector(angles.z() * Vector3::UnitZ()) *
         rotation_from_vector(angles.y() * Vector3::UnitY()) *
         rotation_from_vector(angles.x() * Vector3::UnitX());
}

Vector3 euler_from_rotation(const Matrix3& rotation) {
  const double cos_y = std::hypot(rotation(0, 0), rotation(1, 0));
  const double y = std::atan2(-rotation(2, 0), cos_y);
  const double z = cos_y < 1e-9 ? 0 : std::atan2(rotation(1, 0), rotation(0, 0));
  // Taking x from what z leaves keeps the product exact however poorly z is determined.
  const Matrix3 rest = rotation_from_vector(-z * Vector3::UnitZ()) * rotation;
  return Vector3(std::atan2(-rest(1, 2), rest(1, 1)), y, z) / kRadiansPerDegree;
}

Matrix3 rotation_from_vector(const Vector3& vector) {
  const double angle = vector.norm();
  if (angle == 0) {
    return Matrix3::Identity();
  }
  return Eigen::AngleAxisd(angle, vector / angle).toRotationMatrix();
}

Vector3 vector_from_rotation(const Matrix3& rotation) {
  const Eigen::AngleAxisd turn(rotation);
  return turn.angle() * turn.axis();
}

}  // namespace ninefold
