#pragma once

#include "ninefold/series.h"

// A frame's matrix as the head's turn, and then a strain along the phase axis.
namespace ninefold::series {

/// A unit vector. `axis` is i, j or k.
Vector3 phase_direction(const Grid& grid, Eddy axis);

/// A matrix as (1 + phase strain^T) turn.
struct Strained {
  Matrix3 turn;
  Vector3 strain;
};
Strained split(const Matrix3& linear, const Vector3& phase);

/// The turn alone, if the matrix is strained along one axis of `grid`, and otherwise all of it.
Matrix3 without_strain(const Matrix3& linear, const Grid& grid);

}  // namespace ninefold::series
