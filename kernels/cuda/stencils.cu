#include <algorithm>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

/// Outputs that one thread makes, so that a voxel or a weight that it loads serves several.
constexpr int kGroup = 8;

/// Places in the run that one thread takes, so that each weight that it loads serves both.
constexpr int kPlaces = 2;

/// A thread walks the `span` input lines under a group of neighbouring outputs.
/// weights[group][line][output] is dense, and the same for a whole block.
template <bool Windowed>
__global__ void filter_across(FilterJob job, int count, int span, int line_count, const int* first,
                              const float4* __restrict__ weights, int blocks_per_group) {
  const int group = static_cast<int>(blockIdx.x) / blocks_per_group;
  const std::int64_t block_start =
      std::int64_t{static_cast<int>(blockIdx.x) - group * blocks_per_group} * kThreads * kPlaces;
  const int start = first[group];
  const float* in[kPlaces];
  float* out[kPlaces];
  for (int p = 0; p < kPlaces; ++p) {
    const std::int64_t place = block_start + p * kThreads + threadIdx.x;
    const std::int64_t block = place / job.run;
    const std::int64_t at = place - block * job.run;
    in[p] = job.in + min(block, job.blocks - 1) * job.in_block + start * job.in_step + at;
    out[p] = block < job.blocks
                 ? job.out + block * job.out_block + group * kGroup * job.out_step + at
                 : nullptr;
  }
  weights += std::int64_t{2} * group * span;
  const int lines = min(span, line_count - start);
  float sums[kPlaces][kGroup]{};
#pragma unroll 8
  for (int k = 0; k < lines; ++k) {
    const float4 a = weights[2 * k];
    const float4 b = weights[2 * k + 1];
    const float row[kGroup]{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    for (int p = 0; p < kPlaces; ++p) {
      const float value = Windowed ? windowed(__ldg(in[p]), job.window) : __ldg(in[p]);
      in[p] += job.in_step;
      for (int i = 0; i < kGroup; ++i) {
        sums[p][i] += row[i] * value;
      }
    }
  }
  for (int p = 0; p < kPlaces; ++p) {
    for (int i = 0; i < kGroup; ++i) {
      if (out[p] != nullptr && group * kGroup + i < count) {
        out[p][i * job.out_step] = sums[p][i];
      }
    }
  }
}

/// A thread makes one output in each of a group of rows. weights[tap][output] loads coalesced.
template <bool Windowed>
__global__ void filter_along(FilterJob job, int count, int width, const int* first,
                             const float* __restrict__ weights) {
  const std::int64_t group = thread_index() / count;
  const int output = static_cast<int>(thread_index() - group * count);
  if (group * kGroup >= job.blocks) {
    return;
  }
  const float* rows[kGroup];
  for (int i = 0; i < kGroup; ++i) {
    rows[i] = job.in + min(group * kGroup + i, job.blocks - 1) * job.in_block + first[output];
  }
  float sums[kGroup]{};
#pragma unroll 3
  for (int k = 0; k < width; ++k) {
    const float weight = weights[k * count + output];
    for (int i = 0; i < kGroup; ++i) {
      const float value = __ldg(rows[i] + k);
      sums[i] += weight * (Windowed ? windowed(value, job.window) : value);
    }
  }
  for (int i = 0; i < kGroup; ++i) {
    if (group * kGroup + i < job.blocks) {
      job.out[(group * kGroup + i) * job.out_block + output] = sums[i];
    }
  }
}

constexpr int kSide = 32;
constexpr int kRowsPerThread = 4;

/// A block makes 32 x 32 outputs of one plane, taking the input planes through shared memory.
__global__ void convolve_kernel(ConvolveJob job, Int3 blocks) {
  constexpr int kPadded = kSide + kMaxStencilSize - 1;
  __shared__ float tile[kPadded][kPadded];
  __shared__ float flipped[kMaxStencilSize][kMaxStencilSize];
  const Int3 span = job.stencil.size;
  const Int3 block = block_cell(blocks);
  const Int3 origin{block.x * kSide, block.y * kSide, block.z};
  const int x = threadIdx.x % kSide;
  const int y = threadIdx.x / kSide * kRowsPerThread;
  float sums[kRowsPerThread]{};
  for (int k = 0; k < span.z; ++k) {
    __syncthreads();
    for (int i = threadIdx.x; i < kPadded * (kSide + span.y - 1); i += kThreads) {
      tile[i / kPadded][i % kPadded] = clamped_voxel(
          job.in,
          origin + Int3{i % kPadded - span.x / 2, i / kPadded - span.y / 2, span.z / 2 - k});
    }
    if (const int i = threadIdx.x; i < span.x * span.y) {
      flipped[span.y - 1 - i / span.x][span.x - 1 - i % span.x] =
          job.stencil.data[k * span.x * span.y + i];
    }
    __syncthreads();
    for (int i = 0; i < span.x; ++i) {
      float window[kRowsPerThread]{0, tile[y][x + i], tile[y + 1][x + i], tile[y + 2][x + i]};
#pragma unroll 4
      for (int j = 0; j < span.y; ++j) {
        for (int r = 0; r < kRowsPerThread; ++r) {
          window[r] = r + 1 < kRowsPerThread ? window[r + 1] : tile[y + j + r][x + i];
          sums[r] += flipped[j][i] * window[r];
        }
      }
    }
  }
  for (int r = 0; r < kRowsPerThread; ++r) {
    if (const Int3 cell = origin + Int3{x, y + r, 0}; contains(job.in.size, cell)) {
      job.out[flat_index(cell, job.in.size)] = sums[r];
    }
  }
}

/// A block makes a brick of 16 x 8 x 8, which under any rotation reads a compact part of the
/// source.
template <Sampler Kind>
__global__ void resample_kernel(const __grid_constant__ ResampleJob job, Int3 blocks) {
  const Int3 block = block_cell(blocks);
  const int thread = threadIdx.x;
  Int3 cell{block.x * 16 + thread % 16, block.y * 8 + thread / 16 % 8, block.z * 8 + thread / 128};
#pragma unroll(Kind == Sampler::linear ? 4 : 1)
  for (int i = 0; i < 4; ++i, cell.z += 2) {
    if (contains(job.size, cell)) {
      job.out[flat_index(cell, job.size)] = resampled<Kind>(job, cell);
    }
  }
}

}  // namespace

void filter(Context& context, const FilterJob& job, const Taps& taps) {
  const int count = taps.count();
  if (job.is_along_rows()) {
    std::vector<float> by_tap(taps.weights.size());
    for (std::size_t i = 0; i < by_tap.size(); ++i) {
      by_tap[i % taps.width * count + i / taps.width] = taps.weights[i];
    }
    context.launch(
        {"filtering rows", divide_up(divide_up(job.blocks, kGroup) * count, kThreads), kThreads},
        job.window == Window{} ? filter_along<false> : filter_along<true>, job, count, taps.width,
        context.upload<int>(taps.first).get(), context.upload<float>(by_tap).get());
    return;
  }
  std::vector<int> first;
  int span = 0;
  for (int i = 0; i < count; ++i) {
    if (i % kGroup == 0) {
      first.push_back(taps.first[i]);
    }
    span = std::max(span, taps.first[i] + taps.width - first.back());
  }
  std::vector<float> dense(first.size() * span * kGroup);
  for (int i = 0; i < count; ++i) {
    const std::size_t line =
        std::size_t{1} * (i / kGroup) * span + taps.first[i] - first[i / kGroup];
    for (int k = 0; k < taps.width; ++k) {
      dense[(line + k) * kGroup + i % kGroup] = taps.weights[std::size_t{1} * i * taps.width + k];
    }
  }
  const std::int64_t blocks_per_group = divide_up(job.run * job.blocks, kThreads * kPlaces);
  context.launch({"filtering", blocks_per_group * std::ssize(first), kThreads},
                 job.window == Window{} ? filter_across<false> : filter_across<true>, job, count,
                 span, taps.first.back() + taps.width, context.upload<int>(first).get(),
                 reinterpret_cast<const float4*>(context.upload<float>(dense).get()),
                 static_cast<int>(blocks_per_group));
}

void convolve(Context& context, const ConvolveJob& job) {
  const Int3 blocks = blocks_over(job.in.size, {kSide, kSide, 1});
  context.launch({"convolution", cell_count(blocks), kThreads}, convolve_kernel, job, blocks);
}

void resample(Context& context, const ResampleJob& job) {
  const Int3 blocks = blocks_over(job.size, {16, 8, 8});
  with_sampler(job.sampler, [&]<Sampler Kind>() {
    context.launch({"resampling", cell_count(blocks), kThreads}, resample_kernel<Kind>, job,
                   blocks);
  });
}

}  // namespace ninefold::cuda
