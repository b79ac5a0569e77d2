// A block takes a cell. Each of its threads first has a node, and then a shift.

#include <cub/block/block_scan.cuh>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kCellThreads = 11 * kWarp;
static_assert(kCellThreads >= kCellNodes && kCellThreads >= kShiftCount);

__global__ void __launch_bounds__(kCellThreads, 2)
    cell_kernel(const __grid_constant__ CellShiftJob job) {
  using Scan = cub::BlockScan<int4, kCellThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  __shared__ CellNode nodes[kCellNodes];
  const Int3 corner = job.corner_of(blockIdx.x);
  const Int3 within = cell_at(threadIdx.x, {kCellSteps, kCellSteps, kCellSteps});
  const Int3 node = corner + within;
  const Channels q = threadIdx.x < kCellNodes && job.is_wanted(corner, within)
                         ? feature_at(job.probe, job.probe_from_node * to_float(node))
                         : Channels{};
  const bool is_used = q[kEnergy] > kLeastEnergy;
  int4 before;  // The places' sums, and the count.
  int4 total;
  Scan(storage).ExclusiveScan(
      is_used ? int4{node.x, node.y, node.z, 1} : int4{}, before, int4{},
      [](int4 a, int4 b) { return int4{a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }, total);
  if (is_used) {
    nodes[before.w] = job.node_with(node, q);
  }
  __syncthreads();
  CellScores& cell = job.out[blockIdx.x];
  if (threadIdx.x == 0) {
    cell.nodes = total.w;
    cell.node_sum = {total.x, total.y, total.z};
  }
  if (job.is_enough(total.w) && threadIdx.x < kShiftCount) {
    job.score<1>(nodes, total.w, threadIdx.x, cell);
  }
}

}  // namespace

void shift_cells(Context& context, const CellShiftJob& job) {
  context.launch({"shifting cells", cell_count(job.cells()), kCellThreads}, cell_kernel, job);
}

}  // namespace ninefold::cuda
