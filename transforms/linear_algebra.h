// Eigen's factorisations, each of which costs a file that uses it many seconds of compiling.
#pragma once

#include "ninefold/geometry.h"

namespace ninefold {

/// The rotation or reflection that is left when the stretch is taken out.
Matrix3 nearest_turn(const Matrix3& linear);

/// `symmetric` is semidefinite. A direction in which it is zero gets no part of the solution.
Eigen::MatrixXd solve(const Eigen::MatrixXd& symmetric, const Eigen::MatrixXd& right_sides);

/// A symmetric matrix's eigenvalues, in falling order, and its eigenvectors as columns.
template <int N>
struct Spectrum {
  explicit Spectrum(const Eigen::Matrix<double, N, N>& symmetric);

  Eigen::Vector<double, N> values;
  Eigen::Matrix<double, N, N> axes;
};
extern template struct Spectrum<3>;
extern template struct Spectrum<9>;

}  // namespace ninefold
