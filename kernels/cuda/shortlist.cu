#include <algorithm>
#include <cstring>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/shortlist.cuh"

namespace ninefold::cuda {
namespace {

/// Ranking by counting takes time as the square of the keys. Beyond this many, sorting is faster.
constexpr unsigned kMostRanked = 1 << 15;
constexpr int kBlocks = 256;

/// Copies the keys that reach the final bar: about `room` x ln(`room`) of them.
__global__ void keep_kernel(const Shortlist list, PeakKey* kept) {
  __shared__ unsigned bar;
  const unsigned count = min(list.counts->found, list.capacity);
  if (threadIdx.x == 0) {
    bar = UINT32_MAX;
  }
  __syncthreads();
  if (const unsigned lowest = list.lowest_slot(kThreads); threadIdx.x % kWarp == 0) {
    atomicMin(&bar, lowest);
  }
  __syncthreads();
  for (std::int64_t i = thread_index(); i - threadIdx.x < count; i += kBlocks * kThreads) {
    const PeakKey key = i < count ? list.found[i] : 0;
    const bool keeps = key != 0 && key >> 32U >= bar;
    if (const unsigned place = Shortlist::reserve(&list.counts->kept, keeps); keeps) {
      kept[place] = key;
    }
  }
}

/// A warp takes a key, and counts those above it until they are too many.
__global__ void rank_kernel(const Shortlist list, const PeakKey* __restrict__ kept,
                            PeakKey* ranked) {
  constexpr unsigned kStride = 16 * kWarp;
  const unsigned count = list.counts->kept <= kMostRanked ? list.counts->kept : 0;
  const unsigned lane = threadIdx.x % kWarp;
  for (unsigned i = thread_index() / kWarp; i < count; i += gridDim.x * kThreads / kWarp) {
    const PeakKey key = kept[i];
    unsigned rank = 0;
    for (unsigned first = 0; first < count && rank < list.room; first += kStride) {
#pragma unroll
      for (unsigned k = 0; k < kStride; k += kWarp) {
        const unsigned j = first + k + lane;
        rank += __popc(__ballot_sync(kWholeWarp, (j < count ? kept[j] : 0) > key));
      }
    }
    if (lane == 0 && rank < list.room) {
      ranked[rank] = key;
    }
  }
}

void sort(Context& context, const PeakKey* keys, PeakKey* sorted, unsigned count) {
  std::size_t bytes = 0;
  const auto sort_with = [&](void* scratch) {
    check(cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, keys, sorted, count, 0, 64,
                                                   context.stream()),
          "sorting peaks");
  };
  sort_with(nullptr);
  sort_with(context.allocate_bytes(bytes).get());
}

}  // namespace

std::vector<PeakKey> best_keys(Context& context, std::int64_t room, std::int64_t capacity,
                               const std::function<void(const Shortlist&)>& find) {
  // The counts and the ranked keys lie together, to reach the host in one copy. The slots follow.
  constexpr std::int64_t kHeader = sizeof(Shortlist::Counts) / sizeof(PeakKey);
  const std::int64_t slots = std::min(room, capacity);
  const std::int64_t answer_length = kHeader + std::min<std::int64_t>(slots, kMostRanked);
  const std::int64_t length = answer_length + divide_up(slots, 2);
  const auto answer = context.allocate<PeakKey>(length);
  check(cudaMemsetAsync(answer.get(), 0, length * sizeof(PeakKey), context.stream()),
        "ranking peaks");
  const auto found = context.allocate<PeakKey>(capacity);
  const Shortlist list{reinterpret_cast<Shortlist::Counts*>(answer.get()),
                       reinterpret_cast<unsigned*>(answer.get() + answer_length),
                       static_cast<unsigned>(slots), found.get(), static_cast<unsigned>(capacity)};
  find(list);
  const auto kept = context.allocate<PeakKey>(capacity);
  context.launch({"shortlisting peaks", kBlocks, kThreads}, keep_kernel, list, kept.get());
  context.launch({"ranking peaks", 4 * kBlocks, kThreads}, rank_kernel, list, kept.get(),
                 answer.get() + kHeader);

  const std::vector<PeakKey> keys = context.download(answer.get(), answer_length);
  Shortlist::Counts counts{};
  std::memcpy(&counts, keys.data(), sizeof counts);
  if (counts.found > capacity) {
    return best_keys(context, room, counts.found + std::int64_t{counts.found} / 4 + 1, find);
  }
  const std::int64_t best = std::min<std::int64_t>(counts.kept, room);
  if (counts.kept > kMostRanked) {
    sort(context, kept.get(), found.get(), counts.kept);
    return context.download(found.get(), best);
  }
  return {keys.begin() + kHeader, keys.begin() + kHeader + best};
}

}  // namespace ninefold::cuda
