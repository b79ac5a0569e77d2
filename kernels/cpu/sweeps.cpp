// The warp's inner loops. Highway compiles this file once for each instruction set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sweeps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

/// A row's last run overlaps the one before, and so needs no shorter loop. A row's two ends lack a
/// neighbour, so where that matters they go alone. The job is a copy, which no store can alias.
template <class Job>
HWY_NOINLINE void sweep_as(const Job job, Range rows) {
  constexpr int kRun = 16;
  const Int3 size = job.out.size;
  const int begin = Job::kReadsNeighbours ? 1 : 0;
  const int end = size.x - begin;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 cell = cell_at(row * size.x, size); cell.x < size.x;) {
      if (cell.x >= begin && cell.x < end && end - begin >= kRun) {
        cell.x = std::min(cell.x, end - kRun);
        job.template run<kRun>(lanes_at(cell, size));
        cell.x += kRun;
      } else {
        job.template run<1>(lanes_at(cell, size));
        ++cell.x;
      }
    }
  }
}

}  // namespace

void sweep(const SweepJob& job, Range rows) {  // NOLINT(misc-use-internal-linkage): for simd.cpp.
  std::visit([&](const auto& one) { sweep_as(one, rows); }, job);
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
