#pragma once

#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "ninefold/geometry.h"

namespace ninefold {

/// A displacement field as ITK has it: it takes the centre of each voxel, x, to x + vector(x).
/// Copies share the vectors, which are never changed.
class Warp {
 public:
  /// Three numbers a voxel, in LPS mm. Throws InputError unless they fill a valid grid.
  Warp(const Grid& grid, std::vector<float> vectors_mm);
  /// Shares `3 * grid.voxel_count()` numbers with their owner.
  Warp(const Grid& grid, std::shared_ptr<const float> vectors_mm);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] std::span<const float> vectors_mm() const {
    return {vectors_mm_.get(), static_cast<std::size_t>(3 * grid_.voxel_count())};
  }

 private:
  Grid grid_;
  std::shared_ptr<const float> vectors_mm_;
};

/// Takes points of the fixed scan to the moving one. The link nearest the fixed scan comes first.
using TransformChain = std::vector<std::variant<Affine, Warp>>;

/// What no linear transform can follow. A fixed point x matches the moving point
/// moving_from_fixed * (x + forward(x)). The figures are over the anatomy that both scans hold.
struct WarpFit {
  Warp forward;  ///< On the fixed grid.
  Warp inverse;  ///< Undoes `forward` alone, on the same grid.
  double rms_mm = 0;
  double max_mm = 0;
  double min_jacobian = 1;      ///< Of the warp alone, over the whole grid.
  double inverse_error_mm = 0;  ///< The RMS distance that is left after going there and back.
  double stiffness = 1;
  /// As `Result::misfit_mm`, after the warp.
  std::optional<double> misfit_mm;
};

}  // namespace ninefold
