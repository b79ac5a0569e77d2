#pragma once

// Keeps the best `room` of the peaks that a kernel finds, without sorting the rest.
//
// Peaks are dealt in turn to `room` slots, each of which remembers its best score. The lowest slot
// is then a bar that at least `room` peaks reach, so nothing below it matters. Which of the others
// get through depends on the order of arrival, but the best `room` always do.

#include <functional>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {

struct Shortlist {
  struct Counts {
    unsigned found;
    unsigned kept;  ///< Of those found, how many reach the final bar.
    unsigned bar;   ///< As `ordered_bits`, like the slots. It starts at zero, which is a NaN.
    unsigned unused;
  };

  Counts* counts;
  unsigned* slots;
  unsigned room;
  PeakKey* found;
  unsigned capacity;

  /// The higher of `least` and the bar as it now stands.
  __device__ float bar_above(float least) const {
    return fmaxf(least, from_ordered_bits(__ldcg(&counts->bar)));
  }

  /// For a whole warp: the lowest of its share of the slots, if `threads` threads share them.
  __device__ unsigned lowest_slot(unsigned threads) const {
    unsigned lowest = UINT32_MAX;
#pragma unroll 8
    for (unsigned i = threadIdx.x % threads; i < room; i += threads) {
      lowest = min(lowest, __ldcg(slots + i));
    }
    for (int step = 1; step < kWarp; step *= 2) {
      lowest = min(lowest, __shfl_xor_sync(kWholeWarp, lowest, step));
    }
    return lowest;
  }

  /// For a whole warp, whose lanes each bring a key or 0.
  __device__ void add(PeakKey key) const {
    constexpr std::uint64_t kRoundsPerBar = 4;
    const bool adds = key != 0 && key >> 32U >= __ldcg(&counts->bar);
    const unsigned place = reserve(&counts->found, adds);
    if (adds && place < capacity) {
      found[place] = key;
      atomicMax(slots + place % room, static_cast<unsigned>(key >> 32U));
    }
    if (__any_sync(kWholeWarp, adds && (place + 1) % (kRoundsPerBar * room) == 0)) {
      if (const unsigned bar = lowest_slot(kWarp); threadIdx.x % kWarp == 0) {
        atomicMax(&counts->bar, bar);
      }
    }
  }

  /// For a whole warp: a place in a list for each lane that wants one.
  __device__ static unsigned reserve(unsigned* length, bool wants) {
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned wanting = __ballot_sync(kWholeWarp, wants);
    const unsigned first = lane == 0 && wanting != 0 ? atomicAdd(length, __popc(wanting)) : 0;
    return __shfl_sync(kWholeWarp, first, 0) + __popc(wanting & ((1U << lane) - 1));
  }
};

/// The best `room` keys, best first, of those that `find` launches a kernel to add. If more than
/// `capacity` get past the bar, `find` is called again with a longer list.
std::vector<PeakKey> best_keys(Context& context, std::int64_t room, std::int64_t capacity,
                               const std::function<void(const Shortlist&)>& find);

}  // namespace ninefold::cuda
