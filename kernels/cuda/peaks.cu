#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

// With its halo a tile's plane has two cells for each thread to load.
constexpr int kTileX = 30;
constexpr int kTileY = 14;
constexpr int kTileZ = 16;
constexpr int kPeakThreads = (kTileX + 2) * (kTileY + 2) / 2;

/// A cell's neighbours in one plane: the best of those before it, and of those after.
struct Plane {
  float before;
  float centre;
  float after;

  __device__ float all() const { return fmaxf(fmaxf(before, centre), after); }
};

/// A block takes 30 x 14 x 16 translations of one row into shared memory, with a halo. Each thread
/// walks two lines of them along z, carrying the maxima of the 3 x 3 planes behind and ahead. The
/// few that stand out are queued, and then tested against the neighbouring rows by all threads at
/// once. Every peak is counted, but only `capacity` are stored.
template <bool Sparse>
__global__ void __launch_bounds__(kPeakThreads)
    peak_kernel(const __grid_constant__ PeakJob job, Int3 tiles, PeakKey* keys, unsigned capacity,
                unsigned* count) {
  __shared__ float tile[kTileZ + 2][kTileY + 2][kTileX + 2];
  // No two that stand out are adjacent. An entry is the column, doubled, plus one if tied.
  __shared__ unsigned queue[kTileX * kTileY * kTileZ / 8];
  __shared__ unsigned queued;

  const FitnessView& fitness = job.fitness;
  const Int3 block = block_cell(tiles);  // z counts through the rows too.
  const std::int64_t row = block.z / tiles.z;
  const Int3 origin =
      job.begin + Int3{block.x * kTileX, block.y * kTileY, block.z % tiles.z * kTileZ};
  const float* scores = fitness.scores + row * fitness.column_count;
  const int x = threadIdx.x % (kTileX + 2);
  const int y = threadIdx.x / (kTileX + 2) * 2;
  if (threadIdx.x == 0) {
    queued = 0;
  }
  const int plane_cells = fitness.box.x * fitness.box.y;
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    const Int3 top{origin.x + x - 1, origin.y + y + j - 1, 0};
    const unsigned depth = contains(fitness.box, top) ? fitness.box.z : 0;
#pragma unroll
    for (int z = 0; z < kTileZ + 2; ++z) {
      const unsigned level = origin.z + z - 1;  // -1 wraps to beyond the box.
      const unsigned cell = level * plane_cells + top.y * fitness.box.x + top.x;
      const int column = level >= depth ? -1
                         : Sparse       ? __ldg(fitness.column_of_cell + cell)
                                        : static_cast<int>(cell);
      tile[z][y + j][x] = column >= 0 ? __ldg(scores + column) : -INFINITY;
    }
  }
  __syncthreads();

  if (x < min(kTileX, job.end.x - origin.x) && y < min(kTileY, job.end.y - origin.y)) {
    const auto planes = [&](int z) {
      const float* a = &tile[z][y][x];
      const float* b = &tile[z][y + 1][x];
      const float* c = &tile[z][y + 2][x];
      const float* d = &tile[z][y + 3][x];
      const auto widest = [](const float* v) { return fmaxf(fmaxf(v[0], v[1]), v[2]); };
      return std::array<Plane, 2>{{{fmaxf(widest(a), b[0]), b[1], fmaxf(widest(c), b[2])},
                                   {fmaxf(widest(b), c[0]), c[1], fmaxf(widest(d), c[2])}}};
    };
    std::array<Plane, 2> behind = planes(0);
    std::array<Plane, 2> here = planes(1);
#pragma unroll
    for (int z = 0; z < kTileZ; ++z) {
      const std::array<Plane, 2> ahead = planes(z + 2);
      for (int j = 0; j < 2; ++j) {
        const float score = here[j].centre;
        const float after = fmaxf(here[j].after, ahead[j].all());
        if (score > fmaxf(behind[j].all(), here[j].before) && score >= after) {
          const Int3 cell = origin + Int3{x, y + j, z};
          if (score > job.floor && cell.y < job.end.y && cell.z < job.end.z) {
            queue[atomicAdd(&queued, 1)] = 2U * fitness.column_at(cell) + (score == after ? 1 : 0);
          }
        }
      }
      behind = here;
      here = ahead;
    }
  }
  __syncthreads();

  for (unsigned i = threadIdx.x; i < queued; i += kPeakThreads) {
    if (const PeakKey key = key_if_peak(fitness, row, queue[i] / 2, queue[i] % 2 == 1); key != 0) {
      if (const unsigned slot = atomicAdd(count, 1); slot < capacity) {
        keys[slot] = key;
      }
    }
  }
}

}  // namespace

std::vector<PeakKey> find_peaks(Context& context, const PeakJob& job) {
  const Int3 tiles = blocks_over(job.end - job.begin, {kTileX, kTileY, kTileZ});
  const std::int64_t rows = job.fitness.row_count();
  const auto counter = context.allocate<unsigned>(1);
  std::shared_ptr<PeakKey> keys;
  // The order of arrival varies, so none may be lost: if they overflow, go again with room for all.
  auto count = static_cast<unsigned>(rows * job.fitness.column_count / 64 + 1);
  for (unsigned capacity = 0; count > capacity;) {
    capacity = count;
    keys = context.allocate<PeakKey>(capacity);
    check(cudaMemsetAsync(counter.get(), 0, sizeof(unsigned), context.stream()), "peak picking");
    context.launch({"peak picking", cell_count(tiles) * rows, kPeakThreads},
                   job.fitness.column_of_cell != nullptr ? peak_kernel<true> : peak_kernel<false>,
                   job, tiles, keys.get(), capacity, counter.get());
    count = context.download(counter.get(), 1).front();
  }
  if (count == 0) {
    return {};
  }
  const auto sorted = context.allocate<PeakKey>(count);
  std::size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    check(cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, keys.get(), sorted.get(), count,
                                                   0, 64, context.stream()),
          "ranking peaks");
  };
  sort(nullptr);
  sort(context.allocate_bytes(bytes).get());
  return context.download(sorted.get(), std::min<std::int64_t>(count, job.room));
}

}  // namespace ninefold::cuda
