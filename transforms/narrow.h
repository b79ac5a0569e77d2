#pragma once

// Between Eigen's double-precision types and those that kernels take.

#include "ninefold/geometry.h"
#include "transforms/portable.h"

namespace ninefold {

inline Float3 narrow_point(const Vector3& v) {
  return {static_cast<float>(v.x()), static_cast<float>(v.y()), static_cast<float>(v.z())};
}

inline Linear3f narrow_linear(const Matrix3& m) {
  return {narrow_point(m.col(0)), narrow_point(m.col(1)), narrow_point(m.col(2))};
}

inline Affine3f narrow(const Affine& m) {
  return {narrow_linear(m.linear()), narrow_point(m.translation())};
}

inline Int3 narrow(const Size3& size) {
  return {static_cast<int>(size[0]), static_cast<int>(size[1]), static_cast<int>(size[2])};
}

inline Vector3 widen(Float3 v) { return {v.x, v.y, v.z}; }
inline Vector3 widen(Int3 v) { return Eigen::Vector3i(v.x, v.y, v.z).cast<double>(); }

inline Matrix3 widen(const Linear3f& m) {
  return Matrix3{{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}};
}

inline Affine affine_from(const Matrix3& linear, const Vector3& shift) {
  Affine result = Affine::Identity();
  result.linear() = linear;
  result.translation() = shift;
  return result;
}

inline Affine shift_by(const Vector3& shift) { return affine_from(Matrix3::Identity(), shift); }

}  // namespace ninefold
