// The stencils' inner loops. Highway compiles this file once for each instruction set.

#include <algorithm>
#include <cstring>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/stencils.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

void convolve(const ConvolveJob& job, Range rows) {
  const Int3 size = job.in.size;
  const Int3 span = job.stencil.size;
  std::vector<float> padded(size.x + span.x - 1);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const Int3 start = cell_at(row * size.x, size);
    float* HWY_RESTRICT out = job.out + row * size.x;
    std::fill_n(out, size.x, 0.F);
    for (int line = 0; line < span.y * span.z; ++line) {
      const Int3 from =
          start + Int3{-span.x / 2, span.y / 2 - line % span.y, span.z / 2 - line / span.y};
      for (int x = 0; x < std::ssize(padded); ++x) {
        padded[x] = clamped_voxel(job.in, from + Int3{x, 0, 0});
      }
      for (int k = 0; k < span.x; ++k) {
        const float weight = job.stencil.data[line * span.x + k];
        for (int x = 0; x < size.x; ++x) {
          out[x] += weight * padded[x + span.x - 1 - k];
        }
      }
    }
  }
}

/// A run of cells is sampled as a patch is, a vector at a time. That leaves out those on the rim.
void resample_linear(const ResampleJob& job, Int3 first, int count, float* out) {
  // NOLINTBEGIN(*-member-init): each array is filled before it is read.
  PatchVectors cells;
  std::array<float, kPatchPoints> depths;
  PatchSamples seen;
  // NOLINTEND(*-member-init)
  int inner = 0;
  for (int i = 0; i < kPatchPoints; ++i) {
    cells.set(i, target_point(job, first + Int3{std::min(i, count - 1), 0, 0}));
    depths[i] = depth_within(job.source.size, job.source_from_target * cells[i]);
    inner += depths[i] > 0 ? 1 : 0;
  }
  if (inner > 0) {
    sample_patch(job.source, job.source_from_target, cells, seen);
    std::copy_n(seen.values.begin(), count, out);
  }
  for (int i = 0; inner < kPatchPoints && i < count; ++i) {
    if (!(depths[i] > 0)) {
      out[i] = depths[i] < -1 ? job.fill : resampled<Sampler::linear>(job, first + Int3{i, 0, 0});
    }
  }
}

/// Where a run of cells falls, found a vector at a time.
struct Run {  // NOLINT(*-member-init): the constructor fills each array.
  template <class Each>
  using Lanes = std::array<Each, kPatchPoints>;
  Lanes<float> depth;
  std::array<Lanes<int>, 3> below;   ///< The voxel at or before each point that is inside.
  std::array<Lanes<float>, 3> past;  ///< How far past it.

  HWY_INLINE Run(const ResampleJob& job, Int3 first, int count) {  // NOLINT(*-member-init)
    PatchVectors cells;  // NOLINT(*-member-init): filled next.
    for (int i = 0; i < kPatchPoints; ++i) {
      cells.set(i, target_point(job, first + Int3{std::min(i, count - 1), 0, 0}));
    }
    for (int i = 0; i < kPatchPoints; ++i) {
      const Float3 at = job.source_from_target * cells[i];
      depth[i] = depth_within(job.source.size, at);
      const std::array inside{depth[i] > 0 ? at.x : 0, depth[i] > 0 ? at.y : 0,
                              depth[i] > 0 ? at.z : 0};
      for (int axis = 0; axis < 3; ++axis) {
        below[axis][i] = static_cast<int>(inside[axis]);
        past[axis][i] = inside[axis] - static_cast<float>(below[axis][i]);
      }
    }
  }

  [[nodiscard]] HWY_INLINE const float* voxel(const VolumeView& volume, int i) const {
    return volume.data + flat_index({below[0][i], below[1][i], below[2][i]}, volume.size);
  }
};

/// For a cell that the quick loops leave out.
template <Sampler Kind>
HWY_NOINLINE float resample_one(const ResampleJob& job, Int3 cell) {
  return resampled<Kind>(job, cell);
}

/// Away from the rim, the four coefficients along x are one vector.
void resample_spline(const ResampleJob& job, Int3 first, int count, float* out) {
  using Four [[gnu::vector_size(16)]] = float;
  const Run run(job, first, count);
  std::array<Run::Lanes<float>, 8> weights;  // NOLINT(*-member-init): along y and z, filled next.
  for (int i = 0; i < kPatchPoints; ++i) {
    const std::array along{spline_weights(run.past[1][i]), spline_weights(run.past[2][i])};
    for (int k = 0; k < 8; ++k) {
      weights[k][i] = along[k / 4][k % 4];
    }
  }
  const VolumeView source = job.source;
  const std::int64_t line = source.size.x;
  const std::int64_t plane = line * source.size.y;
  for (int i = 0; i < count; ++i) {
    if (!(run.depth[i] > 1)) {
      out[i] = resample_one<Sampler::spline>(job, first + Int3{i, 0, 0});
      continue;
    }
    const float* corner = run.voxel(source, i) - 1 - line - plane;
    Four sum{};
    for (int k = 0; k < 4; ++k) {
      Four across{};
      for (int j = 0; j < 4; ++j) {
        Four row{};
        std::memcpy(&row, corner + j * line + k * plane, sizeof(row));
        across += weights[j][i] * row;
      }
      sum += weights[4 + k][i] * across;
    }
    const float t = run.past[0][i];  // `spline_weights`, by powers of t.
    sum *= ((Four{-1, 3, -3, 1} / 6 * t + Four{3, -6, 3, 0} / 6) * t + Four{-3, 0, 3, 0} / 6) * t +
           Four{1, 4, 1, 0} / 6;
    out[i] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
}

/// Most points lie among eight voxels of one label.
void resample_label(const ResampleJob& job, Int3 first, int count, float* out) {
  const Run run(job, first, count);
  const VolumeView source = job.source;
  const std::int64_t line = source.size.x;
  const std::int64_t plane = line * source.size.y;
  const auto is_flat = [&](const float* corner) {
    std::array<std::uint64_t, 4> pairs{};
    for (int k = 0; k < 4; ++k) {
      std::memcpy(&pairs[k], corner + k % 2 * line + k / 2 * plane, sizeof(pairs[k]));
    }
    return corner[0] == corner[1] &&
           ((pairs[0] ^ pairs[1]) | (pairs[0] ^ pairs[2]) | (pairs[0] ^ pairs[3])) == 0;
  };
  for (int i = 0; i < count; ++i) {
    const float* corner = run.voxel(source, i);
    out[i] = run.depth[i] > 0 && is_flat(corner) ? *corner
             : run.depth[i] < -1 ? job.fill
                                 : resample_one<Sampler::label>(job, first + Int3{i, 0, 0});
  }
}

template <Sampler Kind>
void resample_as(const ResampleJob job, Range rows) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 cell = cell_at(row * job.size.x, job.size); cell.x < job.size.x;
         cell.x += kPatchPoints) {
      float* out = job.out + row * job.size.x + cell.x;
      const int count = std::min(kPatchPoints, job.size.x - cell.x);
      if constexpr (Kind == Sampler::linear) {
        resample_linear(job, cell, count, out);
      } else if constexpr (Kind == Sampler::spline) {
        resample_spline(job, cell, count, out);
      } else if constexpr (Kind == Sampler::label) {
        resample_label(job, cell, count, out);
      } else {
        for (int i = 0; i < count; ++i) {
          out[i] = resampled<Kind>(job, cell + Int3{i, 0, 0});
        }
      }
    }
  }
}

void resample(const ResampleJob& job, Range rows) {
  with_sampler(job.sampler, [&]<Sampler Kind>() { resample_as<Kind>(job, rows); });
}

}  // namespace

StencilLoops stencil_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {.convolve = convolve, .resample = resample};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
