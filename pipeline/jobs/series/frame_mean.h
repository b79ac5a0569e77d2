#pragma once

#include <span>
#include <vector>

#include "ninefold/image.h"

namespace ninefold::jobs {

/// At each voxel, over the frames that have a value there. It is NaN where none has.
class FrameMean {
 public:
  explicit FrameMean(const Grid& grid)
      : grid_(grid), sums_(grid.voxel_count()), counts_(grid.voxel_count()) {}

  void add(std::span<const float> frame);
  [[nodiscard]] Image image() const;

 private:
  Grid grid_;
  std::vector<double> sums_;
  std::vector<float> counts_;
};

}  // namespace ninefold::jobs
