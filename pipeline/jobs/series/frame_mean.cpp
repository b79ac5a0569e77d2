#include "pipeline/jobs/series/frame_mean.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace ninefold::jobs {

void FrameMean::add(std::span<const float> frame) {
  constexpr std::size_t kPiece = 1 << 16;
  tbb::parallel_for(std::size_t{0}, frame.size(), kPiece, [&](std::size_t first) {
    const std::size_t end = std::min(first + kPiece, frame.size());
#pragma omp simd
    for (std::size_t i = first; i < end; ++i) {
      const bool has_value = std::abs(frame[i]) <= std::numeric_limits<float>::max();
      sums_[i] += has_value ? frame[i] : 0.0F;
      counts_[i] += has_value ? 1.0F : 0.0F;
    }
  });
}

Image FrameMean::image() const {
  std::vector<float> mean(sums_.size());
  std::ranges::transform(sums_, counts_, mean.begin(), [](double sum, float count) {
    return count > 0 ? static_cast<float>(sum / count) : NAN;
  });
  return {grid_, std::move(mean)};
}

}  // namespace ninefold::jobs
