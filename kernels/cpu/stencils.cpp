// The stencils' inner loops. Highway compiles this file once for each instruction set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/stencils.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

/// One output line: a weighted sum of input lines. `Count` vectors at a time hide the adds'
/// latency.
template <int Count, bool Windowed, class Tag>
HWY_INLINE std::int64_t filter_run(Tag tag, const FilterJob& job, std::span<const float> weights,
                                   const float* in, float* out, std::int64_t at) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  const auto low = hn::Set(tag, job.window.low);
  const auto high = hn::Set(tag, job.window.high);
  const auto origin = hn::Set(tag, job.window.origin);
  for (; at + Count * lanes <= job.run; at += Count * lanes) {
    hn::Vec<Tag> sums[Count];  // NOLINT(*-avoid-c-arrays)
    std::ranges::fill(sums, hn::Zero(tag));
    const float* line = in + at;
    for (const float weight : weights) {
      for (int v = 0; v < Count; ++v) {
        auto value = hn::LoadU(tag, line + v * lanes);
        if constexpr (Windowed) {
          value = hn::Sub(hn::Min(hn::MaxNumber(value, low), high), origin);
        }
        sums[v] = hn::MulAdd(hn::Set(tag, weight), value, sums[v]);
      }
      line += job.in_step;
    }
    for (int v = 0; v < Count; ++v) {
      hn::StoreU(hn::Mul(sums[v], hn::Set(tag, job.window.gain)), tag, out + at + v * lanes);
    }
  }
  return at;
}

/// Eight rows go side by side, one to a lane, so that every tap is a whole vector.
void filter_rows(const FilterJob& job, const Taps& taps, Range rows) {
  std::vector<Feature> lines(taps.first.back() + taps.width);
  const Window window = job.window;
  for (std::int64_t row = rows.begin; row < rows.end; row += kFeatureFloats) {
    const std::int64_t lanes = std::min<std::int64_t>(kFeatureFloats, rows.end - row);
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const float* in = job.in + (row + lane) * job.in_block;
      for (std::int64_t i = 0; i < std::ssize(lines); ++i) {
        lines[i].v[lane] = windowed(in[i], window);
      }
    }
    const float* weight = taps.weights.data();
    for (int i = 0; i < taps.count(); ++i) {
      Channels sum{};
      for (int k = 0; k < taps.width; ++k) {
        sum += *weight++ * channels_of(lines[taps.first[i] + k]);
      }
      const Feature sums = feature_of(sum);
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        job.out[(row + lane) * job.out_block + i] = sums.v[lane];
      }
    }
  }
}

template <bool Windowed>
void filter_lines(const FilterJob job, const Taps& taps, Range lines) {
  const std::int64_t count = taps.count();
  std::int64_t block = lines.begin / count;
  std::int64_t i = lines.begin % count;
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const auto weights = std::span(taps.weights).subspan(i * taps.width, taps.width);
    const float* in = job.in + block * job.in_block + taps.first[i] * job.in_step;
    float* out = job.out + block * job.out_block + i * job.out_step;
    std::int64_t at = filter_run<4, Windowed>(Floats(), job, weights, in, out, 0);
    at = filter_run<1, Windowed>(hn::CappedTag<float, kFeatureFloats>(), job, weights, in, out, at);
    if (at < job.run && job.run >= kFeatureFloats) {  // The last vector overlaps the one before.
      at = filter_run<1, Windowed>(hn::CappedTag<float, kFeatureFloats>(), job, weights, in, out,
                                   job.run - kFeatureFloats);
    }
    filter_run<1, Windowed>(hn::CappedTag<float, 1>(), job, weights, in, out, at);
    if (++i == count) {
      i = 0;
      ++block;
    }
  }
}

void filter(const FilterJob& job, const Taps& taps, Range lines) {
  if (job.is_along_rows()) {
    filter_rows(job, taps, lines);
  } else if (job.window == Window{}) {
    filter_lines<false>(job, taps, lines);
  } else {
    filter_lines<true>(job, taps, lines);
  }
}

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
    cells.set(i, to_float(job.origin + first + Int3{i, 0, 0}));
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

template <Sampler Kind>
void resample_as(const ResampleJob job, Range rows) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    float* out = job.out + row * job.size.x;
    for (Int3 cell = cell_at(row * job.size.x, job.size); cell.x < job.size.x;) {
      if constexpr (Kind == Sampler::linear) {
        resample_linear(job, cell, std::min(kPatchPoints, job.size.x - cell.x), out + cell.x);
        cell.x += kPatchPoints;
      } else {
        out[cell.x] = resampled<Kind>(job, cell);
        ++cell.x;
      }
    }
  }
}

void resample(const ResampleJob& job, Range rows) {
  with_sampler(job.sampler, [&]<Sampler Kind>() { resample_as<Kind>(job, rows); });
}

void orient(const OrientJob& shared, Range rows) {
  const OrientJob job = shared;  // A copy, which the stores cannot alias.
  const Int3 size = job.image.size;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 cell = cell_at(row * size.x, size); cell.x < size.x; ++cell.x) {
      job(cell);
    }
  }
}

}  // namespace

StencilLoops stencil_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {.filter = filter, .convolve = convolve, .resample = resample, .orient = orient};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
