#include <cuda/std/bit>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kSumThreads = 128;

/// One block sums one chunk of items at one pose, in an order that never varies.
template <class Job>
__global__ void __launch_bounds__(kSumThreads)
    sum_kernel(const __grid_constant__ Job job, const typename Job::Pose* __restrict__ poses,
               int chunks, float* out) {
  constexpr int kFloats = sizeof(typename Job::Sums) / sizeof(float);
  __shared__ float by_warp[kSumThreads / kWarp][kFloats];
  const typename Job::Pose& pose = poses[blockIdx.x / chunks];
  const std::int64_t begin = std::int64_t{blockIdx.x % chunks} * Job::kChunk;
  const std::int64_t end = min(begin + Job::kChunk, job.item_count());
  typename Job::Accumulator accumulator;
  for (std::int64_t i = begin + threadIdx.x; i < end; i += kSumThreads) {
    accumulator.add(job, pose, i);
  }
  auto values = ::cuda::std::bit_cast<std::array<float, kFloats>>(accumulator.sums());
#pragma unroll
  for (int i = 0; i < kFloats; ++i) {
    for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
      values[i] += __shfl_down_sync(~0U, values[i], lanes);
    }
    if (threadIdx.x % kWarp == 0) {
      by_warp[threadIdx.x / kWarp][i] = values[i];
    }
  }
  __syncthreads();
  if (threadIdx.x < kFloats) {
    float total = 0;
    for (const auto& warp : by_warp) {
      total += warp[threadIdx.x];
    }
    out[std::int64_t{blockIdx.x} * kFloats + threadIdx.x] = total;
  }
}

__device__ __forceinline__ void count_patch(const PatchSet& set, const PatchPose& pose,
                                            std::int64_t index, std::uint32_t* counts) {
  const Patch& patch = set.patches[index];
  const float weight = patch_weight(set, pose, patch.centre);
  if (weight == 0) {
    return;
  }
  PatchSamples scratch;
  const PatchSamples& seen = samples_of(set, pose, index, scratch);
  for (int i = 0; i < kPatchPoints; ++i) {
    const HistogramPlace place = histogram_place(patch.values[i], seen.values[i]);
    const std::array<float, 4> shares = spline_weights(place.fraction);
    for (int j = 0; j < 4; ++j) {
      atomicAdd(counts + place.first_cell + j, count_of(weight, shares[j]));
    }
  }
}

/// One block counts one patch a thread in shared memory, and adds that to its pose's histogram.
__global__ void histogram_kernel(const __grid_constant__ PatchSet set, const PatchPose* poses,
                                 int chunks, unsigned long long* totals) {
  __shared__ std::uint32_t counts[kHistogramCells];
  for (int cell = threadIdx.x; cell < kHistogramCells; cell += kSumThreads) {
    counts[cell] = 0;
  }
  __syncthreads();
  const std::int64_t pose = blockIdx.x / chunks;
  if (const std::int64_t i = std::int64_t{blockIdx.x % chunks} * kSumThreads + threadIdx.x;
      i < set.count) {
    count_patch(set, poses[pose], i, counts);
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < kHistogramCells; cell += kSumThreads) {
    if (counts[cell] != 0) {
      atomicAdd(&totals[pose * kHistogramCells + cell], counts[cell]);
    }
  }
}

}  // namespace

template <class Job>
std::vector<typename Job::Sums> sum(Context& context, const Job& job,
                                    std::span<const typename Job::Pose> poses) {
  const int chunks = static_cast<int>(divide_up(job.item_count(), Job::kChunk));
  const std::int64_t blocks = std::ssize(poses) * chunks;
  const auto sums = context.allocate<typename Job::Sums>(blocks);
  context.launch({"scoring poses", blocks, kSumThreads}, sum_kernel<Job>, job,
                 context.upload(poses).get(), chunks, reinterpret_cast<float*>(sums.get()));
  return context.download(sums.get(), blocks);
}

template std::vector<OrientationJob::Sums> sum(Context&, const OrientationJob&,
                                               std::span<const OrientationJob::Pose>);
template std::vector<PatchSums> sum(Context&, const CorrelationJob&, std::span<const PatchPose>);
template std::vector<PatchSums> sum(Context&, const HistogramSlopeJob&,
                                    std::span<const HistogramSlopeJob::Pose>);

std::vector<std::uint64_t> histograms(Context& context, const PatchSet& set,
                                      std::span<const PatchPose> poses) {
  const int chunks = static_cast<int>(divide_up(set.count, kSumThreads));
  const std::int64_t cells = std::ssize(poses) * kHistogramCells;
  const auto totals = context.allocate<std::uint64_t>(cells);
  check(cudaMemsetAsync(totals.get(), 0, cells * sizeof(std::uint64_t), context.stream()),
        "clearing histograms");
  context.launch({"histograms", std::ssize(poses) * chunks, kSumThreads}, histogram_kernel, set,
                 context.upload(poses).get(), chunks,
                 reinterpret_cast<unsigned long long*>(totals.get()));
  return context.download(totals.get(), cells);
}

}  // namespace ninefold::cuda
