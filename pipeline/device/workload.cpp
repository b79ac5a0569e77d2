#include "pipeline/device/workload.h"

#include <algorithm>
#include <array>

// The CPU's figures are of a server's core with AVX-512, and the GPU's of an H100. A choice is only
// as wrong as they are near the point where both devices take equally long.
namespace ninefold {
namespace {

constexpr double kOpeningSeconds = 0.33;
constexpr double kSerialShare = 0.06;
constexpr double kBusSeconds = 0.5e-9;  // For a voxel to cross as a float.
constexpr double kHeadVoxels = 8e6;     // At 1 mm.

Workload times(double count, Workload each) { return {count * each.core_s, count * each.gpu_s}; }

double node_count(const ExplicitGrid& grid) {
  double count = 1;
  for (const auto& group : {grid.rotation_deg, grid.translation_mm, grid.scale}) {
    for (const GridAxis& axis : group) {
      count *= static_cast<double>(axis.count);
    }
  }
  return count;
}

}  // namespace

bool repays_gpu(const Workload& work, int threads) {
  return work.core_s * (kSerialShare + (1 - kSerialShare) / threads) > kOpeningSeconds + work.gpu_s;
}

Workload pair_workload(const Options& options, std::int64_t fixed_voxels,
                       std::int64_t moving_voxels) {
  // The search and the refinement take a set number of samples. Only the filters see every voxel.
  constexpr std::array<Workload, 3> kSearch{{{0.08, 0.002}, {0.18, 0.004}, {2.6, 0.02}}};
  constexpr Workload kRefinement{0.1, 0.003};
  constexpr Workload kVoxel{20e-9, kBusSeconds};
  constexpr Workload kNode{5e-5, 1e-8};
  constexpr Workload kWarpOfHead{3.8, 0.03};
  const Search& search = options.search;
  Workload work = times(static_cast<double>(fixed_voxels + moving_voxels), kVoxel) + kRefinement;
  if (search.grid) {
    work = work + times(node_count(*search.grid), kNode);
  } else if (!search.local) {
    work = work + kSearch.at(static_cast<std::size_t>(search.effort));
  }
  return work +
         times(options.warp ? static_cast<double>(fixed_voxels) / kHeadVoxels : 0, kWarpOfHead);
}

Workload template_workload(std::int64_t scans, std::int64_t voxels_each) {
  constexpr double kPairsEach = 3;
  return times(kPairsEach * static_cast<double>(scans),
               pair_workload({}, voxels_each, voxels_each));
}

Workload series_workload(const Grid& grid, std::int64_t frames, bool has_eddy_currents) {
  constexpr Workload kSteadyVoxel{12e-9, 0.6e-9};
  constexpr double kDiffusion = 12;  // It takes more steps, each with three sums.
  constexpr double kMostFitted = 1.5e6;
  const auto voxels = static_cast<double>(grid.voxel_count());
  const Workload fitting =
      times(std::min(voxels, kMostFitted) * (has_eddy_currents ? kDiffusion : 1), kSteadyVoxel);
  return times(static_cast<double>(frames), fitting + times(voxels, {1e-9, kBusSeconds}));
}

Workload resampling_workload(const Grid& image, const Grid& reference, std::int64_t frames,
                             Interpolation interpolation) {
  // For a voxel of the result, in the order of Interpolation.
  constexpr std::array kNanoseconds = {4.0, 4.0, 12.0, 500.0, 4.0, 4.0};
  const auto results = static_cast<double>(reference.voxel_count());
  return times(static_cast<double>(frames),
               {1e-9 * results * kNanoseconds.at(static_cast<std::size_t>(interpolation)),
                kBusSeconds * (results + static_cast<double>(image.voxel_count()))});
}

}  // namespace ninefold
