#pragma once

#include <numbers>

#include "ninefold/geometry.h"

namespace ninefold {

inline constexpr double kRadiansPerDegree = std::numbers::pi / 180;

/// Rz Ry Rx.
Matrix3 rotation_from_euler(const Vector3& angles_deg);
/// At a y angle of 90 degrees, where x and z turn about the same line, z is reported as 0.
Vector3 euler_from_rotation(const Matrix3& rotation);

/// The vector is the axis times the angle in radians.
Matrix3 rotation_from_vector(const Vector3& vector);
Vector3 vector_from_rotation(const Matrix3& rotation);

/// The matrix that takes x to v cross x.
inline Matrix3 cross_matrix(const Vector3& v) {
  return Matrix3{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}};
}

}  // namespace ninefold
