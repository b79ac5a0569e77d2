#include "pipeline/realign/strain.h"

#include "transforms/linear_algebra.h"

namespace ninefold::series {

Vector3 phase_direction(const Grid& grid, Eddy axis) {
  return grid.world_from_index.linear()
      .col(static_cast<int>(axis) - static_cast<int>(Eddy::i))
      .normalized();
}

Strained split(const Matrix3& linear, const Vector3& phase) {
  // Across the phase axis, the rows are the turn's own.
  const Vector3 a = phase.unitOrthogonal();
  const Vector3 b = phase.cross(a);
  const Vector3 row_a = linear.transpose() * a;
  const Vector3 row_b = linear.transpose() * b;
  const Matrix3 turn = nearest_turn(a * row_a.transpose() + b * row_b.transpose() +
                                    phase * row_a.cross(row_b).transpose());
  return {turn, turn * linear.transpose() * phase - phase};
}

Matrix3 without_strain(const Matrix3& linear, const Grid& grid) {
  constexpr double kRounding = 1e-5;
  for (const Eddy axis : {Eddy::i, Eddy::j, Eddy::k}) {
    const Vector3 phase = phase_direction(grid, axis);
    if (const auto [turn, strain] = split(linear, phase);
        (turn + phase * strain.transpose() * turn - linear).norm() < kRounding) {
      return turn;
    }
  }
  return linear;
}

}  // namespace ninefold::series
