#pragma once

// How a warped scan matches the fixed one, in a small window around each voxel. Points and shifts
// are in millimetres along the fixed grid's axes.

#include <cmath>

#include "kernels/math/lanes.h"

// NOLINTBEGIN(*-member-init): each lane is filled before it is read.
namespace ninefold {

/// The layers of `LookJob::out`. The fixed scan's two never change, so they come last.
enum Seen : std::uint8_t { kCounts, kMoved, kMovedSquared, kProduct, kFixed, kFixedSquared };

/// Samples the moving scan through a field that has a shift for each of the fixed scan's voxels.
struct LookJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  bool with_fixed = false;
  const float* fixed = nullptr;
  MaskView fixed_mask;
  Layers shifts;
  Float3 voxels_per_mm;
  VolumeView moving;
  MaskView moving_mask;
  Affine3f moving_from_index;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    Vectors<Count> points;
    Places<Count> places;
    Cubes<Count> cubes;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const Float3 index = to_float(lanes.cell + Int3{i, 0, 0});
      points.set(i, moving_from_index *
                        (index + each_times(voxels_per_mm, shifts.vector(lanes.index + i))));
      places.set(i, moving.size, points[i]);
    }
    places.read(moving.data, moving.size, cubes);
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const float moved = places.blended(cubes, i).value;
      out[kCounts][at] = clamp_to(depth_within(moving.size, points[i]) + 1, 0.F, 1.F);
      out[kMoved][at] = moved;
      out[kMovedSquared][at] = moved * moved;
      out[kProduct][at] = moved * fixed[at];
    }
    if (with_fixed) {
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        const std::int64_t at = lanes.index + i;
        out[kFixed][at] = fixed[at];
        out[kFixedSquared][at] = fixed[at] * fixed[at];
      }
    }
    if (fixed_mask.volume.data != nullptr || moving_mask.volume.data != nullptr) {
      for (int i = 0; i < Count; ++i) {
        if (!admits(fixed_mask, to_float(lanes.cell + Int3{i, 0, 0})) ||
            !admits(moving_mask, points[i])) {
          out[kCounts][lanes.index + i] = 0;
        }
      }
    }
  }
};

/// What `LookJob` saw, and its means over the window around each voxel.
struct Windows {
  /// A variance of this, in intensities that run from 0 to 1, is as likely noise as detail.
  static constexpr float kNoise = 1.1e-5F;
  Layers seen;
  Layers moved_means;  ///< Of `kMoved` to `kProduct`.
  Layers fixed_means;  ///< Of `kFixed` and `kFixedSquared`.

  struct One {
    float fixed_mean;
    float moved_mean;
    float per_fixed;  ///< One over the deviation.
    float per_moved;
    float correlation;
  };

  NINEFOLD_SHARED static float per_deviation(float mean, float mean_square) {
    return 1 / sqrtf(clamp_to(mean_square - mean * mean, 0.F, FLT_MAX) + kNoise);
  }
  NINEFOLD_SHARED One operator[](std::int64_t i) const {
    const float fixed = fixed_means[0][i];
    const float moved = moved_means[0][i];
    const float per_fixed = per_deviation(fixed, fixed_means[1][i]);
    const float per_moved = per_deviation(moved, moved_means[1][i]);
    return {fixed, moved, per_fixed, per_moved,
            clamp_to((moved_means[2][i] - fixed * moved) * per_fixed * per_moved, -1.F, 1.F)};
  }
};

/// Three layers: how much detail each window holds, from 0 to 1, and that times its correlation and
/// times the square.
struct AgreementJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  Windows windows;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const Windows::One window = windows[at];
      const float noise = clamp_to(Windows::kNoise * window.per_fixed * window.per_fixed, 0.F, 1.F);
      const float detail = windows.seen[kCounts][at] * (1 - noise) / (1 + 3 * noise);
      out.set(at, detail * Float3{1, window.correlation, window.correlation * window.correlation});
    }
  }
};

/// Each voxel's part in a Gauss-Newton step on the local correlation: the pull in three layers, and
/// if asked the curvature in six more (xx, yy, zz, xy, xz, yz). A window decides for itself whether
/// contrast is alike or reversed, and counts by how closely it correlates.
struct PullJob {
  static constexpr bool kReadsNeighbours = true;
  Layers out;
  bool with_curvature = false;
  Windows windows;
  const float* fixed = nullptr;
  Float3 slope_scale;  ///< From a difference across a voxel to a slope.
  float lean = 0;      ///< Added to each correlation, so that a doubtful window follows the rest.

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    // A window's likelihood would have 1 here, and the best would then drown out the others.
    constexpr float kSharpness = 0.75F;
    constexpr float kFixedShare = 1.F / 3;  // Of the slope. With both scans', a step goes further.
    const float* moved = windows.seen[kMoved];
    Vectors<Count> slopes;
    std::array<float, Count> weights;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const Windows::One window = windows[at];
      const float leaning = window.correlation + lean;
      const float per_fixed = leaning < 0 ? -window.per_fixed : window.per_fixed;
      const float weight = windows.seen[kCounts][at] * fabsf(leaning) /
                           (1 - kSharpness * window.correlation * window.correlation);
      const Float3 slope = each_times(
          slope_scale, (1 - kFixedShare) * window.per_moved * differences(moved + at, lanes) +
                           kFixedShare * per_fixed * differences(fixed + at, lanes));
      const float error = (fixed[at] - window.fixed_mean) * per_fixed -
                          (moved[at] - window.moved_mean) * window.per_moved;
      out.set(at, weight * error * slope);
      slopes.set(i, slope);
      weights[i] = weight;
    }
    if (with_curvature) {
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        const Float3 s = slopes[i];
        out.set(lanes.index + i, weights[i] * each_times(s, s), 3);
        out.set(lanes.index + i, weights[i] * Float3{s.x * s.y, s.x * s.z, s.y * s.z}, 6);
      }
    }
  }

  NINEFOLD_SHARED static Float3 differences(const float* at, const Lanes& lanes) {
    return {at[lanes.ahead.x] - at[lanes.back.x], at[lanes.ahead.y] - at[lanes.back.y],
            at[lanes.ahead.z] - at[lanes.back.z]};
  }
};

}  // namespace ninefold
// NOLINTEND(*-member-init)
