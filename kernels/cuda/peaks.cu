// Finds the peaks of a fitness volume in one pass over it.
//
// A warp walks a tile of one row's translations along z. Each lane holds a run of cells along y in
// registers, and gets its neighbours along x by shuffles, so the first and last lanes are a halo.
// The few cells that no neighbour beats are queued, and tested by the whole rule a warp at a time.

#include <cmath>
#include <utility>

#include "kernels/cuda/shortlist.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kTileX = kWarp - 2;
constexpr int kTileY = 8;
constexpr int kTileZ = 32;
constexpr int kWarps = 4;
/// How many planes beyond the next one the L2 cache is asked for.
constexpr int kScouted = 3;

using Run = std::array<float, kTileY + 2>;

/// A cell that no neighbour in translation beats: its place in the tile, doubled, plus one if a
/// neighbour may tie.
using Contender = std::uint16_t;
constexpr int kLongQueue = 256;

/// Reads one lane's runs. Beyond the box it repeats the border, which can only look like a tie.
template <bool Sparse>
class RunReader {
 public:
  __device__ RunReader(const FitnessView& fitness, std::int64_t row, int x, int y)
      : fitness_(fitness), scores_(fitness.scores + row * fitness.column_count) {
#pragma unroll
    for (int j = 0; j < kTileY + 2; ++j) {
      cells_[j] = clamp_to(y + j - 1, 0, fitness.box.y - 1) * fitness.box.x +
                  clamp_to(x, 0, fitness.box.x - 1);
    }
    const int lane = threadIdx.x % kWarp;
    scout_ = min(y + lane % kTileY, fitness.box.y - 1) * fitness.box.x +
             clamp_to(x, 0, fitness.box.x - 1);
  }

  __device__ Run operator()(int z) const {
    const int plane = clamp_to(z, 0, fitness_.box.z - 1) * fitness_.box.x * fitness_.box.y;
    const float* scores = scores_ + plane;
    const int* columns = fitness_.column_of_cell + plane;
    // Or the compiler would keep a 64-bit address for every cell of the run.
    asm("" : "+l"(scores), "+l"(columns));
    Run run;
#pragma unroll
    for (int j = 0; j < kTileY + 2; ++j) {
      if constexpr (Sparse) {
        const int column = __ldg(columns + cells_[j]);
        run[j] = column >= 0 ? __ldg(scores_ + column) : -INFINITY;
      } else {
        run[j] = __ldg(scores + cells_[j]);
      }
    }
    return run;
  }

  __device__ void prefetch(int z) const {
    if constexpr (!Sparse) {
      const int plane = min(z, fitness_.box.z - 1) * fitness_.box.x * fitness_.box.y;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(scores_ + plane + scout_));
    }
  }

 private:
  const FitnessView& fitness_;
  const float* scores_;
  std::array<unsigned, kTileY + 2> cells_;
  unsigned scout_;  ///< Between them, the lanes' scouts touch every cache line of a plane.
};

/// For each cell of a run, the best of its eight neighbours in the plane.
__device__ __forceinline__ std::array<float, kTileY> rings_of(const Run& run) {
  Run sides;
  Run lines;
#pragma unroll
  for (int j = 0; j < kTileY + 2; ++j) {
    sides[j] =
        fmaxf(__shfl_up_sync(kWholeWarp, run[j], 1), __shfl_down_sync(kWholeWarp, run[j], 1));
    lines[j] = fmaxf(sides[j], run[j]);
  }
  std::array<float, kTileY> rings;
#pragma unroll
  for (int j = 0; j < kTileY; ++j) {
    rings[j] = fmaxf(fmaxf(lines[j], lines[j + 2]), sides[j + 1]);
  }
  return rings;
}

/// Whether any cell of the warp's runs reaches the bar.
__device__ __forceinline__ bool reaches(const Run& run, float bar) {
  bool any = false;
#pragma unroll
  for (const float score : run) {
    any |= score >= bar;
  }
  return __any_sync(kWholeWarp, any);
}

/// One warp's share: a box of translations in one row.
struct Tile {
  std::int64_t row;
  Int3 origin;
  Int3 size;
};

struct Queue {
  Contender* entries;
  int length = 0;
};

/// Walks on from plane `first` until the tile ends or the queue is long. Returns the next plane.
template <bool Sparse>
__device__ __forceinline__ int walk(const FitnessView& fitness, const Tile& tile, int first,
                                    float bar, Queue& queue) {
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned x = lane - 1;
  const bool is_inside = x < tile.size.x;
  const RunReader<Sparse> read(fitness, tile.row, tile.origin.x + static_cast<int>(x),
                               tile.origin.y);
  // Of the plane behind: its scores, their best neighbours so far, and the best of each 3 x 3.
  std::array<float, kTileY> scores;
  scores.fill(-INFINITY);
  std::array<float, kTileY> rivals = scores;
  std::array<float, kTileY> squares = scores;
  bool is_high = false;
  Run next = read(tile.origin.z + first - 1);
  int z = first - 2;
#pragma unroll 2
  for (; z < tile.size.z && queue.length < kLongQueue; ++z) {
    const Run ahead = next;
    next = read(tile.origin.z + min(z + 2, tile.size.z));
    if (z + 2 + kScouted <= tile.size.z) {
      read.prefetch(tile.origin.z + z + 2 + kScouted);
    }
    // Cells under the bar neither contend nor beat one that does, and most planes have no others.
    const bool was_high = std::exchange(is_high, reaches(ahead, bar));
    if (!was_high && !is_high) {
      continue;
    }
    const std::array<float, kTileY> rings = rings_of(ahead);
    bool any = false;
#pragma unroll
    for (int j = 0; j < kTileY; ++j) {
      rivals[j] = fmaxf(rivals[j], fmaxf(rings[j], ahead[j + 1]));
      any |= scores[j] >= rivals[j] && scores[j] >= bar;
    }
    if (z >= first && __any_sync(kWholeWarp, any && is_inside)) {
#pragma unroll
      for (unsigned j = 0; j < kTileY; ++j) {
        const bool contends =
            is_inside && j < tile.size.y && scores[j] >= rivals[j] && scores[j] >= bar;
        const unsigned contending = __ballot_sync(kWholeWarp, contends);
        if (contends) {
          queue.entries[queue.length + __popc(contending & ((1U << lane) - 1))] =
              2 * ((z * kTileY + j) * kWarp + x) + (scores[j] == rivals[j] ? 1 : 0);
        }
        queue.length += __popc(contending);
      }
    }
#pragma unroll
    for (int j = 0; j < kTileY; ++j) {
      scores[j] = ahead[j + 1];
      rivals[j] = fmaxf(rings[j], squares[j]);
      squares[j] = fmaxf(rings[j], ahead[j + 1]);
    }
  }
  return z;
}

__device__ __forceinline__ PeakKey examine(const FitnessView& fitness, const Tile& tile,
                                           Contender contender) {
  const int place = contender / 2;
  const Int3 cell =
      tile.origin + Int3{place % kWarp, place / kWarp % kTileY, place / kWarp / kTileY};
  return contender % 2 == 1 ? key_at(fitness, tile.row, cell)
                            : key_if_peak(fitness, tile.row, fitness.column_at(cell), false);
}

template <bool Sparse>
__global__ void __launch_bounds__(kWarps* kWarp, 4)
    peak_kernel(const __grid_constant__ PeakJob job, const Shortlist list, Int3 tiles,
                float least) {
  __shared__ Contender queues[kWarps][kLongQueue + kTileX * kTileY];
  const unsigned task = blockIdx.x * kWarps + threadIdx.x / kWarp;
  const unsigned stack = task / tiles.x / tiles.y;  // Counts through the rows too.
  const Int3 origin = job.begin + Int3{static_cast<int>(task % tiles.x) * kTileX,
                                       static_cast<int>(task / tiles.x % tiles.y) * kTileY,
                                       static_cast<int>(stack % tiles.z) * kTileZ};
  const Int3 left = job.end - origin;
  const Tile tile{stack / tiles.z, origin, {min(left.x, kTileX), left.y, min(left.z, kTileZ)}};
  for (int z = 0; z < tile.size.z && tile.row < job.fitness.row_count();) {
    Queue queue{queues[threadIdx.x / kWarp]};
    z = walk<Sparse>(job.fitness, tile, z, list.bar_above(least), queue);
    __syncwarp();
    for (int first = 0; first < queue.length; first += kWarp) {
      const int i = first + threadIdx.x % kWarp;
      list.add(i < queue.length ? examine(job.fitness, tile, queue.entries[i]) : 0);
    }
    __syncwarp();
  }
}

}  // namespace

std::vector<PeakKey> find_peaks(Context& context, const PeakJob& job) {
  const Int3 tiles = blocks_over(job.end - job.begin, {kTileX, kTileY, kTileZ});
  const std::int64_t rows = job.fitness.row_count();
  const std::int64_t capacity = rows * job.fitness.column_count / 64 + 1024;
  return best_keys(context, job.room, capacity, [&](const Shortlist& list) {
    context.launch({"peak picking", divide_up(cell_count(tiles) * rows, kWarps), kWarps * kWarp},
                   job.fitness.column_of_cell != nullptr ? peak_kernel<true> : peak_kernel<false>,
                   job, list, tiles, std::nextafter(job.floor, INFINITY));
  });
}

}  // namespace ninefold::cuda
