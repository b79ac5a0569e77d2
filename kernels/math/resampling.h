#pragma once

#include <cmath>
#include <numbers>

#include "kernels/math/trilinear.h"

namespace ninefold {

enum class Sampler : std::uint8_t { nearest, linear, spline, sinc, label };

/// out[cell] = source at source_from_target * (origin + cell), or `fill` where it does not cover
/// that point. For `spline` the source holds B-spline coefficients.
struct ResampleJob {
  VolumeView source;
  Affine3f source_from_target;
  Sampler sampler = Sampler::linear;
  float fill = 0;
  Int3 origin;
  Int3 size;
  float* out = nullptr;
  const Float3* points = nullptr;  ///< One for each cell, in place of origin + cell.
};

NINEFOLD_SHARED Float3 target_point(const ResampleJob& job, Int3 cell) {
  return job.points != nullptr ? job.points[flat_index(cell, job.size)]
                               : to_float(job.origin + cell);
}

/// Reflects an index about the first and last voxels.
NINEFOLD_SHARED int mirrored(int index, int count) {
  if (index >= 0 && index < count) {
    return index;
  }
  const int period = 2 * count - 2;
  const int folded = period == 0 ? 0 : (index < 0 ? -index : index) % period;
  return folded < count ? folded : period - folded;
}

/// The weights of voxels -1 to 2, for a point `t` past voxel 0.
NINEFOLD_SHARED std::array<float, 4> spline_weights(float t) {
  const float s = 1 - t;
  constexpr float kSixth = 1.F / 6;
  return {kSixth * s * s * s, 4 * kSixth + t * t * (0.5F * t - 1),
          4 * kSixth + s * s * (0.5F * s - 1), kSixth * t * t * t};
}

NINEFOLD_SHARED std::array<float, 4> spline_slopes(float t) {
  const float s = 1 - t;
  return {-s * s / 2, t * (1.5F * t - 2), s * (2 - 1.5F * s), t * t / 2};
}

template <int Count>
struct AxisWeights {
  std::array<int, Count> index;
  std::array<float, Count> weight;
};

NINEFOLD_SHARED AxisWeights<4> spline_axis(float at, int count) {
  const float base = floorf(at);
  AxisWeights<4> result{{}, spline_weights(at - base)};
  for (int i = 0; i < 4; ++i) {
    result.index[i] = mirrored(static_cast<int>(base) + i - 1, count);
  }
  return result;
}

/// Lanczos with radius 4, scaled to sum to one so that a flat region stays flat.
NINEFOLD_SHARED AxisWeights<8> sinc_axis(float at, int count) {
  constexpr float kPi = std::numbers::pi_v<float>;
  const float base = floorf(at);
  const float t = at - base;
  const float sine = sinf(kPi * (t < 0.5F ? t : 1 - t));  // The same at every tap but for its sign.
  AxisWeights<8> result{};
  float total = 0;
  for (int i = 0; i < 8; ++i) {
    const float x = kPi * (t - static_cast<float>(i - 3));
    result.index[i] = clamp_to(static_cast<int>(base) + i - 3, 0, count - 1);
    result.weight[i] =
        fabsf(x) < 1e-6F ? 1 : (i % 2 == 1 ? sine : -sine) * sinf(x / 4) * 4 / (x * x);
    total += result.weight[i];
  }
  for (float& weight : result.weight) {
    weight /= total;
  }
  return result;
}

template <int Count>
NINEFOLD_SHARED float weighted_sum(const VolumeView& volume, const AxisWeights<Count>& x,
                                   const AxisWeights<Count>& y, const AxisWeights<Count>& z) {
  float sum = 0;
  for (int k = 0; k < Count; ++k) {
    for (int j = 0; j < Count; ++j) {
      const float* row = volume.data + flat_index({0, y.index[j], z.index[k]}, volume.size);
      float along = 0;
      for (int i = 0; i < Count; ++i) {
        along += x.weight[i] * row[x.index[i]];
      }
      sum += z.weight[k] * y.weight[j] * along;
    }
  }
  return sum;
}

NINEFOLD_SHARED float heaviest_label(const VolumeView& volume, Float3 at) {
  const Cell cell = cell_around(volume.size, at);
  const Float3 f = cell.fraction;
  std::array<float, 8> labels{};
  std::array<float, 8> weights{};
  for (int i = 0; i < 8; ++i) {
    const Int3 far{i % 2, i / 2 % 2, i / 4};
    labels[i] =
        volume.data[cell.first + far.x * cell.step_x + far.y * cell.step_y + far.z * cell.step_z];
    weights[i] =
        (far.x == 1 ? f.x : 1 - f.x) * (far.y == 1 ? f.y : 1 - f.y) * (far.z == 1 ? f.z : 1 - f.z);
  }
  float best = labels[0];
  float best_weight = 0;
  for (const float label : labels) {
    float weight = 0;
    for (int j = 0; j < 8; ++j) {
      weight += labels[j] == label ? weights[j] : 0;
    }
    if (weight > best_weight || (weight == best_weight && label < best)) {
      best = label;
      best_weight = weight;
    }
  }
  return best;
}

template <Sampler Kind>
NINEFOLD_SHARED float resampled(const ResampleJob& job, Int3 cell) {
  const VolumeView& source = job.source;
  const Float3 at = job.source_from_target * target_point(job, cell);
  if (!covers(source.size, at)) {
    return job.fill;
  }
  if constexpr (Kind == Sampler::nearest) {
    return nearest(source, at);
  } else if constexpr (Kind == Sampler::linear) {
    return trilinear(source, at);
  } else if constexpr (Kind == Sampler::spline) {
    return weighted_sum(source, spline_axis(at.x, source.size.x), spline_axis(at.y, source.size.y),
                        spline_axis(at.z, source.size.z));
  } else if constexpr (Kind == Sampler::sinc) {
    return weighted_sum(source, sinc_axis(at.x, source.size.x), sinc_axis(at.y, source.size.y),
                        sinc_axis(at.z, source.size.z));
  } else {
    return heaviest_label(source, at);
  }
}

/// Calls `body.template operator()<Kind>()`, so that the choice is made outside the loop.
template <class Body>
void with_sampler(Sampler sampler, const Body& body) {
  switch (sampler) {
    case Sampler::nearest:
      return body.template operator()<Sampler::nearest>();
    case Sampler::linear:
      return body.template operator()<Sampler::linear>();
    case Sampler::spline:
      return body.template operator()<Sampler::spline>();
    case Sampler::sinc:
      return body.template operator()<Sampler::sinc>();
    case Sampler::label:
      return body.template operator()<Sampler::label>();
  }
}

}  // namespace ninefold
