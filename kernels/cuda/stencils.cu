#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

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

/// A block makes a brick of 32 x 4 x 2.
template <class Job>
__global__ void sweep_kernel(const __grid_constant__ Job job, Int3 blocks) {
  const Int3 block = block_cell(blocks);
  const int thread = threadIdx.x;
  const Int3 cell{block.x * 32 + thread % 32, block.y * 4 + thread / 32 % 4,
                  block.z * 2 + thread / 128};
  if (contains(job.out.size, cell)) {
    job.template run<1>(lanes_at(cell, job.out.size));
  }
}

}  // namespace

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

void sweep(Context& context, const SweepJob& job) {
  const auto launch = [&]<class Job>(const Job& one) {
    const Int3 blocks = blocks_over(one.out.size, {32, 4, 2});
    context.launch({"warping", cell_count(blocks), kThreads}, sweep_kernel<Job>, one, blocks);
  };
  std::visit(launch, job);
}

}  // namespace ninefold::cuda
