#include "pipeline/device/workload.h"

#include <gtest/gtest.h>

#include "kernels/gpu_memory.h"
#include "pipeline/device/devices.h"

namespace ninefold {
namespace {

constexpr std::int64_t kHead = 8'000'000;  // Voxels at 1 mm.

TEST(Workload, APairRepaysAGpuOnlyOnFewCores) {
  const Workload pair = pair_workload({}, kHead, kHead);
  EXPECT_TRUE(repays_gpu(pair, 1));
  EXPECT_FALSE(repays_gpu(pair, 2));
  EXPECT_FALSE(repays_gpu(pair, 16));
  EXPECT_FALSE(repays_gpu(
      pair_workload({.model = {}, .search = {.local = true, .grid = {}}}, kHead, kHead), 2));
}

TEST(Workload, AWarpALargeGridOrManyScansRepayOneOnSixteen) {
  Options options;
  options.warp.emplace();
  EXPECT_TRUE(repays_gpu(pair_workload(options, kHead, kHead), 16));
  EXPECT_FALSE(repays_gpu(pair_workload(options, kHead / 27, kHead), 16));
  options.warp.reset();
  options.search.grid.emplace().translation_mm.fill({-10, 10, 9});
  EXPECT_FALSE(repays_gpu(pair_workload(options, kHead, kHead), 16));
  options.search.grid->rotation_deg.fill({-30, 30, 13});
  EXPECT_TRUE(repays_gpu(pair_workload(options), 16));
  EXPECT_TRUE(repays_gpu(template_workload(10, 0), 16));
}

TEST(Workload, ASeriesRepaysOneByItsLength) {
  const Grid grid{{104, 90, 72}};
  EXPECT_FALSE(repays_gpu(series_workload(grid, 60, false), 16));
  EXPECT_TRUE(repays_gpu(series_workload(grid, 60, true), 16));
  EXPECT_TRUE(repays_gpu(series_workload(grid, 1200, false), 2));
  EXPECT_FALSE(repays_gpu(resampling_workload(grid, grid, 1, Interpolation::cubic), 1));
  EXPECT_TRUE(repays_gpu(resampling_workload(grid, grid, 1200, Interpolation::cubic), 2));
}

TEST(Workload, OnlyAnOpenChoiceThatIsNotYetMadeHeedsIt) {
  if (!is_built_with_cuda()) {
    Devices small{Device{}};
    small.start(Workload{});
    EXPECT_TRUE(small.describe(*small.open().front()).ends_with("has no CUDA support"));
    return;
  }
  const auto is_spared = [](Devices& devices) {
    return devices.describe(*devices.open().front()).ends_with("too small to need one");
  };
  const Workload much{1000, 0};
  Devices small{Device{}};
  small.expect({});
  small.start(Workload{});
  EXPECT_TRUE(is_spared(small));
  EXPECT_FALSE(is_gpu(*small.open().front()));

  Devices larger_than_expected{Device{}};
  larger_than_expected.expect({});
  larger_than_expected.start(much);
  EXPECT_FALSE(is_spared(larger_than_expected));

  Devices open{Device{}};
  open.open();
  open.start(Workload{});
  EXPECT_FALSE(is_spared(open));

  Devices named{Device{Device::Kind::cpu, 0, {}}};
  named.start(Workload{});
  EXPECT_FALSE(is_spared(named));
}

}  // namespace
}  // namespace ninefold
