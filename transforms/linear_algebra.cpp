#include "transforms/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/SVD>
#include <cmath>

namespace ninefold {

Matrix3 nearest_turn(const Matrix3& linear) {
  const Eigen::JacobiSVD<Matrix3> svd(linear, Eigen::ComputeFullU | Eigen::ComputeFullV);
  return svd.matrixU() * svd.matrixV().transpose();
}

Eigen::MatrixXd solve(const Eigen::MatrixXd& symmetric, const Eigen::MatrixXd& right_sides) {
  return Eigen::LDLT<Eigen::MatrixXd>(symmetric).solve(right_sides);
}

// Once no eigenvalue is negative, the singular vectors are the eigenvectors.
template <int N>
Spectrum<N>::Spectrum(const Eigen::Matrix<double, N, N>& symmetric) {
  using Matrix = Eigen::Matrix<double, N, N>;
  const double lift = symmetric.norm();
  Matrix lifted = symmetric;
  lifted.diagonal().array() += lift;
  const Eigen::JacobiSVD<Matrix> svd(lifted, Eigen::ComputeFullV);
  if (svd.info() == Eigen::Success) {
    axes = svd.matrixV();
    values = svd.singularValues().array() - lift;
  } else {
    axes.fill(NAN);
    values.fill(NAN);
  }
}
template struct Spectrum<3>;
template struct Spectrum<9>;

}  // namespace ninefold
