#pragma once

#include <span>
#include <vector>

#include "ninefold/image.h"

namespace ninefold::jobs {

/// The voxels that are over half as bright as the mean of those above an eighth of the mean.
std::vector<std::int64_t> bright_voxels(std::span<const float> frame);

/// The RMS change of some voxels from each frame to the next, by Nipype's formulas. Its two scales
/// come from as many of those voxels as fit in a fixed memory.
class Dvars {
 public:
  Dvars(std::vector<std::int64_t> voxels, std::int64_t frames);

  /// Each in turn. A value that is not finite is left out.
  void add(std::span<const float> frame);

  struct Curves {
    std::vector<double> plain;     ///< In thousandths of the median. The first is NaN.
    std::vector<double> standard;  ///< Over what the voxels' own noise predicts (Nichols, 2013).
  };
  [[nodiscard]] Curves curves() const;

 private:
  std::vector<std::int64_t> voxels_;
  std::size_t stride_;  ///< Between the voxels whose courses are kept.
  std::vector<float> last_;
  std::vector<float> kept_;  ///< By frames.
  std::vector<double> changes_;
};

}  // namespace ninefold::jobs
