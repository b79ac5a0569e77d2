// A climb waits for one of these each round, so they are made for latency. A few poses travel as
// the kernel's arguments. The work is cut fine enough for one pose to fill the GPU, and a pose's
// last block to finish adds up the others, in a fixed order, straight into the host's memory.

#include <algorithm>
#include <cstring>
#include <cuda/std/bit>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kWarps = kThreads / kWarp;

/// How many items a block takes.
constexpr int chunk_for(int lanes) { return lanes == 1 ? 2 * kThreads : 4 * kWarps; }

/// What a launch takes and gives.
template <class Pose>
struct Call {
  /// A launch takes 4 KiB of arguments.
  std::array<std::uint32_t, sizeof(Pose) <= 256 ? 14 * sizeof(Pose) / 4 : 1> near;
  const std::uint32_t* poses;  ///< Null if they fit in `near`.
  int chunks;                  ///< Blocks for each pose.
  unsigned* finished;          ///< For each pose, how many of them are.
  void* out;
};

static_assert(sizeof(Call<OrientationJob::Pose>::near) > sizeof(OrientationJob::Pose));

/// In shared memory: the lanes of a warp read the arguments only one address at a time.
template <class Job, class Pose>
struct alignas(alignof(Pose)) Copies {
  std::uint32_t pose_words[sizeof(Pose) / 4];
  alignas(alignof(Job)) std::uint32_t job_words[sizeof(Job) / 4];

  /// For a whole block.
  __device__ __forceinline__ void load(const Job& job, const Call<Pose>& call, int index) {
    constexpr int kWords = sizeof(Pose) / 4;
    for (int i = threadIdx.x; i < kWords; i += kThreads) {
      pose_words[i] =
          call.poses != nullptr ? call.poses[index * kWords + i] : call.near[index * kWords + i];
    }
    if (const int i = kThreads - 1 - threadIdx.x; i < sizeof(Job) / 4) {
      job_words[i] = reinterpret_cast<const std::uint32_t*>(&job)[i];
    }
    __syncthreads();
  }
  __device__ const Job& job() const { return *reinterpret_cast<const Job*>(job_words); }
  __device__ const Pose& pose() const { return *reinterpret_cast<const Pose*>(pose_words); }
};

/// For a whole block: whether all the pose's other blocks have finished, and their writes show.
template <class Pose>
__device__ __forceinline__ bool is_last(const Call<Pose>& call, int index) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(call.finished + index, call.chunks - 1) == call.chunks - 1;
    __threadfence();
  }
  return __syncthreads_or(last) != 0;
}

/// Sums 64 values over a warp. Each step a lane hands over half of those that it has left, and it
/// ends with the totals of values 2 lane and 2 lane + 1 in the first two.
template <int Half = kWarp>
__device__ __forceinline__ void add_over_warp(float (&values)[2 * kWarp]) {
  const bool is_upper = (threadIdx.x & (Half / 2)) != 0;
#pragma unroll
  for (int i = 0; i < Half; ++i) {
    const float given = is_upper ? values[i] : values[i + Half];
    const float kept = is_upper ? values[i + Half] : values[i];
    values[i] = kept + __shfl_xor_sync(kWholeWarp, given, Half / 2);
  }
  if constexpr (Half > 2) {
    add_over_warp<Half / 2>(values);
  }
}

template <class Job>
__global__ void __launch_bounds__(kThreads, Job::kLanes == 1 ? 2 : 4)
    sum_kernel(const __grid_constant__ Job given,
               const __grid_constant__ Call<typename Job::Pose> call, float* parts) {
  constexpr int kFloats = sizeof(typename Job::Sums) / sizeof(float);
  constexpr int kChunk = chunk_for(Job::kLanes);
  __shared__ Copies<Job, typename Job::Pose> copies;
  __shared__ float by_warp[kWarps][2 * kWarp];
  __shared__ double by_thread[kThreads];
  const int chunks = call.chunks;
  const int index = blockIdx.x / chunks;
  copies.load(given, call, index);
  const Job& job = Job::kLanes == 1 ? given : copies.job();
  const std::int64_t begin = std::int64_t{blockIdx.x % chunks} * kChunk;
  const std::int64_t end = min(begin + kChunk, job.item_count());
  typename Job::Accumulator accumulator;
  for (std::int64_t i = begin + threadIdx.x / Job::kLanes; i < end; i += kThreads / Job::kLanes) {
    accumulator.add(job, copies.pose(), i);
  }
  const auto own = ::cuda::std::bit_cast<std::array<float, kFloats>>(accumulator.sums());
  float* warp_sums = by_warp[threadIdx.x / kWarp];
  if constexpr (Job::kLanes == 1) {
    float values[2 * kWarp]{};
#pragma unroll
    for (int i = 0; i < kFloats; ++i) {
      values[i] = own[i];
    }
    add_over_warp(values);
    warp_sums[threadIdx.x % kWarp * 2] = values[0];
    warp_sums[threadIdx.x % kWarp * 2 + 1] = values[1];
  } else {
#pragma unroll
    for (int i = 0; i < kFloats; ++i) {
      warp_sums[i] = own[i];
    }
  }
  __syncthreads();
  if (threadIdx.x < kFloats) {
    float total = 0;
    for (const auto& warp : by_warp) {
      total += warp[threadIdx.x];
    }
    parts[std::int64_t{blockIdx.x} * kFloats + threadIdx.x] = total;
  }
  if (!is_last(call, index)) {
    return;
  }
  constexpr int kAdders = kThreads / kFloats * kFloats;
  parts += std::int64_t{index} * chunks * kFloats;
  double total = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < chunks * kFloats; i += kAdders) {
    total += __ldcg(parts + i);
  }
  by_thread[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x < kFloats) {
    for (int i = threadIdx.x + kFloats; i < kAdders; i += kFloats) {
      total += by_thread[i];
    }
    static_cast<float*>(call.out)[index * kFloats + threadIdx.x] = static_cast<float>(total);
  }
}

/// A block counts its patches in shared memory, and adds that to its pose's histogram.
__global__ void __launch_bounds__(kThreads)
    histogram_kernel(const __grid_constant__ PatchSet given,
                     const __grid_constant__ Call<PatchPose> call, unsigned long long* totals) {
  __shared__ Copies<PatchSet, PatchPose> copies;
  __shared__ std::uint32_t counts[kHistogramCells];
  for (int cell = threadIdx.x; cell < kHistogramCells; cell += kThreads) {
    counts[cell] = 0;
  }
  const int chunks = call.chunks;
  const int index = blockIdx.x / chunks;
  copies.load(given, call, index);
  const PatchSet& set = copies.job();
  const PatchPose& pose = copies.pose();
  const std::int64_t begin = std::int64_t{blockIdx.x % chunks} * chunk_for(kPatchPoints);
  const std::int64_t end = min(begin + chunk_for(kPatchPoints), set.count);
  for (std::int64_t i = begin + threadIdx.x / kWarp; i < end; i += kWarps) {
    with_patch(set, pose, i, 0, [&](const SeenPatch& seen) {
      const HistogramPlace place =
          histogram_place(seen.own->values[own_point(0)], seen.other->values[0]);
      const std::array<float, 4> shares = spline_weights(place.fraction);
      for (int j = 0; j < 4; ++j) {
        atomicAdd(counts + place.first_cell + j, count_of(seen.weight, shares[j]));
      }
    });
  }
  __syncthreads();
  totals += index * kHistogramCells;
  for (int cell = threadIdx.x; cell < kHistogramCells; cell += kThreads) {
    if (counts[cell] != 0) {
      atomicAdd(totals + cell, counts[cell]);
    }
  }
  if (is_last(call, index)) {
    auto* out = static_cast<std::uint64_t*>(call.out) + index * kHistogramCells;
#pragma unroll
    for (int first = 0; first < kHistogramCells; first += kThreads) {
      out[first + threadIdx.x] = __ldcg(totals + first + threadIdx.x);
      totals[first + threadIdx.x] = 0;
    }
  }
}

/// No result has these bits: a GPU's NaN has others, and no count is that large.
constexpr std::uint32_t kNoAnswer = UINT32_MAX;

// Watching the words arrive saves the kernel a fence, and the driver's own waits take several
// microseconds longer.
void await(const Lane& lane, std::span<std::uint32_t> answer) {
  int spins = 0;
  for (std::uint32_t& word : answer) {
    while (std::atomic_ref(word).load(std::memory_order_acquire) == kNoAnswer) {
      if (++spins > 200'000) {  // The kernel is a long one, or has failed, or that is the answer.
        check(cudaStreamSynchronize(lane.stream), "a kernel");
        return;
      }
    }
  }
}

/// Calls `launch(lane, call, blocks, scratch)` on as many poses at a time as a lane's answer holds.
template <class Value, class Pose, class Launch>
std::vector<Value> call_for(Context& context, std::span<const Pose> poses, std::size_t per_pose,
                            std::int64_t items, int lanes, std::size_t scratch_per_block,
                            const Launch& launch) {
  std::vector<Value> values(poses.size() * per_pose);
  const std::size_t room = Lane::kAnswerBytes / (per_pose * sizeof(Value));
  const int chunks = std::max(static_cast<int>(divide_up(items, chunk_for(lanes))), 1);
  for (std::size_t first = 0; first < poses.size(); first += room) {
    const std::span<const Pose> some = poses.subspan(first, std::min(room, poses.size() - first));
    const std::int64_t blocks = std::ssize(some) * chunks;
    const std::size_t pose_bytes = divide_up(some.size_bytes(), 256) * 256;
    const std::size_t bytes = pose_bytes + blocks * scratch_per_block;
    const auto more = context.allocate<std::byte>(bytes > Lane::kScratchBytes ? bytes : 0);
    const LanePool::Taken lane = context.lane();
    std::byte* scratch = more ? more.get() : lane->scratch;
    Call<Pose> call{{}, nullptr, chunks, reinterpret_cast<unsigned*>(lane->zeros), lane->answer};
    if (some.size_bytes() <= sizeof call.near) {
      std::memcpy(call.near.data(), some.data(), some.size_bytes());
    } else {
      context.copy(scratch, some.data(), some.size_bytes(), lane->stream);
      call.poses = reinterpret_cast<const std::uint32_t*>(scratch);
    }
    const std::span answer(lane->answer, some.size() * per_pose * sizeof(Value) / 4);
    std::ranges::fill(answer, kNoAnswer);
    launch(*lane, call, blocks, scratch + pose_bytes);
    await(*lane, answer);
    std::memcpy(&values[first * per_pose], answer.data(), answer.size_bytes());
  }
  return values;
}

}  // namespace

template <class Job>
std::vector<typename Job::Sums> sum(Context& context, const Job& job,
                                    std::span<const typename Job::Pose> poses) {
  using Sums = Job::Sums;
  const auto launch = [&](const Lane& lane, const auto& call, std::int64_t blocks, void* parts) {
    context.launch({"scoring poses", blocks, kThreads, 0, lane.stream}, sum_kernel<Job>, job, call,
                   static_cast<float*>(parts));
  };
  return call_for<Sums>(context, poses, 1, job.item_count(), Job::kLanes, sizeof(Sums), launch);
}

template std::vector<OrientationJob::Sums> sum(Context&, const OrientationJob&,
                                               std::span<const OrientationJob::Pose>);
template std::vector<PatchSums> sum(Context&, const CorrelationJob&, std::span<const PatchPose>);
template std::vector<HistogramSlopeJob::Sums> sum(Context&, const HistogramSlopeJob&,
                                                  std::span<const HistogramSlopeJob::Pose>);
template std::vector<PullMomentsJob::Sums> sum(Context&, const PullMomentsJob&,
                                               std::span<const PatchPose>);
template std::vector<BlockSums> sum(Context&, const BlockFitJob&,
                                    std::span<const BlockFitJob::Pose>);

std::vector<std::uint64_t> histograms(Context& context, const PatchSet& set,
                                      std::span<const PatchPose> poses) {
  static_assert(Lane::kZeroBytes >= 2 * Lane::kAnswerBytes);
  const auto launch = [&](const Lane& lane, const auto& call, std::int64_t blocks, void*) {
    context.launch({"histograms", blocks, kThreads, 0, lane.stream}, histogram_kernel, set, call,
                   reinterpret_cast<unsigned long long*>(lane.zeros + Lane::kZeroBytes / 2));
  };
  return call_for<std::uint64_t>(context, poses, kHistogramCells, set.count, kPatchPoints, 0,
                                 launch);
}

}  // namespace ninefold::cuda
