#pragma once

// How a warped scan matches the fixed one, in a small window around each voxel. Points and shifts
// are in millimetres along the fixed grid's axes.

#include <cmath>

#include "kernels/math/lanes.h"

// NOLINTBEGIN(*-member-init): each lane is filled before it is read.
namespace ninefold {

/// The layers of `LookJob::out`.
enum Seen : std::uint8_t { kCounts, kMoved, kMovedSquared, kProduct, kSeenLayers };

/// Samples the moving scan through a field that has a shift for each of the fixed scan's voxels.
struct LookJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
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

/// Two layers: a volume, and its square.
struct SquareJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  const float* in = nullptr;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      out[0][at] = in[at];
      out[1][at] = in[at] * in[at];
    }
  }
};

/// What `LookJob` saw, and its means over the window around each voxel.
struct Windows {
  /// A variance of this, in intensities that run from 0 to 1, is as likely noise as detail.
  static constexpr float kNoise = 1.1e-5F;
  const float* moved = nullptr;
  /// `kCounts`. With a mask it is their mean over the window, of which `least_count` is as none.
  const float* counts = nullptr;
  float least_count = 0;
  Layers moved_means;  ///< Of `kMoved` to `kProduct`.
  Layers fixed_means;  ///< Of the fixed scan and its square.

  struct One {
    float fixed_mean;
    float moved_mean;
    float per_fixed;  ///< One over the deviation.
    float per_moved;
    float correlation;
    float count;
  };

  NINEFOLD_SHARED static float per_deviation(float mean, float mean_square) {
    return 1 / sqrtf(clamp_to(mean_square - mean * mean, 0.F, FLT_MAX) + kNoise);
  }
  NINEFOLD_SHARED One operator[](std::int64_t i) const {
    const float fixed = fixed_means[0][i];
    const float seen = moved_means[0][i];
    const float per_fixed = per_deviation(fixed, fixed_means[1][i]);
    const float per_moved = per_deviation(seen, moved_means[1][i]);
    return {fixed,
            seen,
            per_fixed,
            per_moved,
            clamp_to((moved_means[2][i] - fixed * seen) * per_fixed * per_moved, -1.F, 1.F),
            clamp_to((counts[i] - least_count) * (1 / (1 - least_count)), 0.F, 1.F)};
  }
};

/// Four layers: how much detail each window holds, from 0 to 1; that times its correlation; that
/// times its information, -log(1 - correlation^2); and the last times the log of how much stronger
/// its detail is in the moving scan.
struct AgreementJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  Windows windows;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    constexpr float kTrust = 0.98F;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const Windows::One window = windows[at];
      const float noise = clamp_to(Windows::kNoise * window.per_fixed * window.per_fixed, 0.F, 1.F);
      const float detail = window.count * (1 - noise) / (1 + 3 * noise);
      const float information =
          detail * rough_log(1 / (1 - kTrust * window.correlation * window.correlation));
      out.set(at, {detail, detail * window.correlation, information});
      out[3][at] = information * rough_log(window.per_fixed / window.per_moved);
    }
  }

  /// Roots vectorise, and a logarithm does not.
  NINEFOLD_SHARED static float rough_log(float x) { return 4 * sqrtf(sqrtf(x)) - 4; }
};

/// Each voxel's part in a Gauss-Newton step on the local correlation. A window decides for itself
/// whether contrast is alike or reversed, and counts by how closely it correlates.
struct PullJob {
  static constexpr bool kReadsNeighbours = true;
  /// The pull, the curvature's xx, yy and zz, or its xy, yz and zx.
  enum class Part : std::uint8_t { pull, squares, crosses };
  Layers out;
  Part part = Part::pull;
  Windows windows;
  const float* fixed = nullptr;
  Float3 slope_scale;  ///< From a difference across a voxel to a slope.
  float lean = 0;      ///< Added to each correlation, so that a doubtful window follows the rest.
  /// How much less a window counts if its detail is not `strength` times as strong in the moving
  /// scan as in the fixed one.
  float wariness = 0;
  float strength = 1;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    // A window's likelihood would have 1 here, and the best would then drown out the others.
    constexpr float kSharpness = 0.75F;
    constexpr float kFixedShare = 1.F / 3;  // Of the slope. With both scans', a step goes further.
    const float* moved = windows.moved;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const Windows::One window = windows[at];
      const float leaning = window.correlation + lean;
      const float per_fixed = leaning < 0 ? -window.per_fixed : window.per_fixed;
      const float ratio = window.per_fixed / (strength * window.per_moved);
      const float odd = 1 + wariness * (ratio + 1 / ratio - 2);
      const float weight =
          window.count * fabsf(leaning) /
          ((1 - kSharpness * window.correlation * window.correlation) * odd * odd * odd * odd);
      const Float3 slope = each_times(
          slope_scale, (1 - kFixedShare) * window.per_moved * differences(moved + at, lanes) +
                           kFixedShare * per_fixed * differences(fixed + at, lanes));
      const float error = (fixed[at] - window.fixed_mean) * per_fixed -
                          (moved[at] - window.moved_mean) * window.per_moved;
      const Float3 turned{slope.y, slope.z, slope.x};
      out.set(at, weight * each_times(slope, part == Part::pull      ? Float3{error, error, error}
                                             : part == Part::squares ? slope
                                                                     : turned));
    }
  }

  NINEFOLD_SHARED static Float3 differences(const float* at, const Lanes& lanes) {
    return {at[lanes.ahead.x] - at[lanes.back.x], at[lanes.ahead.y] - at[lanes.back.y],
            at[lanes.ahead.z] - at[lanes.back.z]};
  }
};

}  // namespace ninefold
// NOLINTEND(*-member-init)
