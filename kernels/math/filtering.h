#pragma once

#include <cstdint>
#include <vector>

#include "kernels/math/volume.h"

namespace ninefold {

/// A banded matrix: out[i] = sum over k of weights[i * width + k] * in[first[i] + k]. Smoothing,
/// differentiating, changing the pitch and the rule at the borders are all in these numbers.
/// `first` never decreases, and every tap lies inside the input.
struct Taps {
  int width = 0;
  std::vector<int> first;
  std::vector<float> weights;

  [[nodiscard]] int count() const { return static_cast<int>(first.size()); }
};

/// Applies taps along one axis of `blocks` x axis x `run` floats, the run being contiguous. With a
/// run and steps of 1 the axis itself is contiguous.
struct FilterJob {
  const float* in = nullptr;
  std::int64_t in_step = 0;
  std::int64_t in_block = 0;
  float* out = nullptr;
  std::int64_t out_step = 0;
  std::int64_t out_block = 0;
  std::int64_t run = 0;
  std::int64_t blocks = 0;
  Window window;  ///< Applied to the input.

  [[nodiscard]] bool is_along_rows() const { return run == 1 && in_step == 1 && out_step == 1; }
};

inline constexpr int kMaxStencilSize = 13;

/// out[p] = sum over k of stencil[k] * in[p + radius - k], with the border replicated. The
/// stencil's sizes are odd.
struct ConvolveJob {
  VolumeView in;
  VolumeView stencil;
  float* out = nullptr;
};

}  // namespace ninefold
