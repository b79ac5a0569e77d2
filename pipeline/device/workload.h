#pragma once

#include <cstdint>

#include "ninefold/image.h"
#include "ninefold/options.h"

// What a job is expected to cost, from its sizes and options alone. Nothing is timed, so the same
// job on the same cores always goes to the same device.
namespace ninefold {

struct Workload {
  double core_s = 0;  ///< On one core of a CPU.
  double gpu_s = 0;   ///< On a GPU that is open.
};
inline Workload operator+(Workload a, Workload b) {
  return {a.core_s + b.core_s, a.gpu_s + b.gpu_s};
}

/// Whether it ends sooner on a GPU that has yet to be opened than on this many cores.
bool repays_gpu(const Workload& work, int threads);

/// A pair with this many voxels in each scan. With none, it is the least that the options cost.
Workload pair_workload(const Options& options, std::int64_t fixed_voxels = 0,
                       std::int64_t moving_voxels = 0);
Workload template_workload(std::int64_t scans, std::int64_t voxels_each);
/// The motion alone.
Workload series_workload(const Grid& grid, std::int64_t frames, bool has_eddy_currents);
Workload resampling_workload(const Grid& image, const Grid& reference, std::int64_t frames,
                             Interpolation interpolation);

}  // namespace ninefold
