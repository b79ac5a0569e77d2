// The shared library, through its public headers alone.

#include "ninefold/engine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <map>

#include "ninefold/files.h"

namespace ninefold {
namespace {

constexpr Size3 kSize{37, 41, 29};

/// Unequal blobs, so that only one pose fits.
std::vector<float> blobs() {
  std::vector<float> values;
  values.reserve(kSize[0] * kSize[1] * kSize[2]);
  for (int z = 0; z < kSize[2]; ++z) {
    for (int y = 0; y < kSize[1]; ++y) {
      for (int x = 0; x < kSize[0]; ++x) {
        double value = 0;
        for (int n = 1; n <= 12; ++n) {
          const Vector3 centre(8 + n * n * 7 % 22, 8 + n * 11 % 26, 7 + n * n * n % 16);
          const double distance = (Vector3(x, y, z) - centre).norm();
          value += (40 + 9 * n) / (1 + std::exp(2 * (distance - 3 - n % 4)));
        }
        values.push_back(static_cast<float>(value));
      }
    }
  }
  return values;
}

class Library : public testing::Test {
 protected:
  Library() { options.search.effort = Effort::fast; }

  [[nodiscard]] Image placed(const Affine& pose) const {
    return Image::borrow({kSize, pose * grid.world_from_index}, voxels);
  }

  std::vector<float> voxels = blobs();
  Grid grid{kSize, Affine(Eigen::Scaling(2.0, 2.2, 2.6))};
  Image fixed = Image::borrow(grid, voxels);
  Affine truth{Eigen::Translation3d(9, -4, 6) *
               Eigen::AngleAxisd(1.9, Vector3(1, -2, 3).normalized())};
  Options options;
  Engine engine;
};

TEST_F(Library, ThreadsSharingAPreparedScanGetTheSameAnswer) {
  const Result alone = engine.align({fixed}, {placed(truth)}, options);
  const Vector3 corner = grid.world_from_index * Vector3(30, 35, 25);
  EXPECT_LT((alone.moving_from_fixed * corner - truth * corner).norm(), 0.2);

  const Prepared prepared = engine.prepare({fixed});
  const auto align = [&] { return engine.align(prepared, {placed(truth)}, options); };
  auto other = std::async(std::launch::async, align);
  EXPECT_EQ(align().moving_from_fixed.matrix(), alone.moving_from_fixed.matrix());
  EXPECT_EQ(other.get().moving_from_fixed.matrix(), alone.moving_from_fixed.matrix());
  EXPECT_THROW((void)Engine().align(prepared, {fixed}), InputError);
}

TEST_F(Library, ProgressCanCancel) {
  const std::stop_source stop;
  const Monitor monitor{[&](std::string_view, double) { stop.request_stop(); }, stop.get_token()};
  EXPECT_THROW((void)engine.align({fixed}, {placed(truth)}, options, monitor), Cancelled);
}

TEST_F(Library, ACallCanBeCancelledWhileItWaitsItsTurn) {
  const std::stop_source stop;
  stop.request_stop();
  bool cancelled = false;
  const auto call_meanwhile = [&](std::string_view, double) {
    try {
      std::async(std::launch::async, [&] {
        return engine.align({fixed}, {fixed}, options, {{}, stop.get_token()});
      }).get();
    } catch (const Cancelled&) {
      cancelled = true;
    }
  };
  options.search.local = true;
  (void)engine.align({fixed}, {fixed}, options, {call_meanwhile, {}});
  EXPECT_TRUE(cancelled);
}

TEST_F(Library, ImpossibleGridsAndTransformsAreRefused) {
  const Grid vast{{(std::int64_t{1} << 62) + 1, 4, 1}};
  EXPECT_THROW(Image(vast, std::vector<float>(4)), InputError);
  EXPECT_THROW((void)engine.resample(fixed, vast, truth), InputError);
  EXPECT_THROW(write_transform(testing::TempDir() + "t.fsl.mat", truth, Grid{}, grid), InputError);
  truth(0, 0) = NAN;
  EXPECT_THROW(write_transform(testing::TempDir() + "t.tfm", truth), InputError);
}

TEST_F(Library, NanIsBackgroundAndTheBufferIsLeftAlone) {
  const std::size_t centre = kSize[0] * (20 + 14 * kSize[1]) + 18;
  std::ranges::replace_if(voxels, [](float value) { return value < 1; }, 0);
  options.search.local = true;
  voxels[centre] = 0;
  const Result clean = engine.align({fixed}, {fixed}, options);
  voxels[centre] = NAN;
  const Result holed = engine.align({fixed}, {fixed}, options);
  EXPECT_EQ(holed.moving_from_fixed.matrix(), clean.moving_from_fixed.matrix());
  EXPECT_TRUE(std::isnan(voxels[centre]));
}

TEST_F(Library, TheBestPeakOfAGridIsTheTrueNode) {
  options.search.grid.emplace();
  options.search.grid->translation_mm = {{{-12, 12, 7}, {-8, 8, 5}, {0, 0, 1}}};
  options.search.grid->rotation_deg[2] = {-20, 20, 3};
  const Image moving = placed(Affine(Eigen::Translation3d(8, -4, 0)));
  const Fitness fitness = engine.evaluate_grid({fixed}, {moving}, options);
  ASSERT_EQ(fitness.values.size(), 7 * 5 * 3);

  const FitnessPeak best = find_peaks(fitness, 3).at(0);
  std::map<std::string, double> at;
  for (std::size_t axis = 0; axis < fitness.axes.size(); ++axis) {
    at[fitness.axes[axis].name] = fitness.axes[axis].values.at(best.node[axis]);
  }
  EXPECT_NEAR(at.at("tx"), 8, 1e-5);
  EXPECT_NEAR(at.at("ty"), -4, 1e-5);
  EXPECT_NEAR(at.at("rz"), 0, 1e-5);
}

TEST_F(Library, FilesAreReadAsAsked) {
  const std::string stem = testing::TempDir() + "ninefold-library-" + std::to_string(getpid());
  write_image(stem + ".nii", fixed);
  const Image read = read_image(stem + ".nii", {.spacing_mm = Vector3(1, 2, 3)}).image;
  EXPECT_TRUE(read.grid().spacing_mm().isApprox(Vector3(1, 2, 3)));
  EXPECT_TRUE(std::ranges::equal(read.voxels(), voxels));
  EXPECT_THROW((void)read_image(stem + ".nii", {.frame = 1}), InputError);
  write_transform(stem + ".tfm", truth);
  EXPECT_TRUE(read_transform(stem + ".tfm").isApprox(truth));
  EXPECT_THROW(write_transform(stem + ".fsl.mat", truth), InputError);
  std::filesystem::remove(stem + ".nii");
  std::filesystem::remove(stem + ".tfm");
}

TEST(Peaks, AreLocalMaximaBestFirst) {
  Fitness fitness{"", {{"a", 5, {}}, {"b", 1, {}}, {"c", 1, {}}, {"d", 2, {}}}, {}, {}};
  fitness.values = {-3, -1, -4, -5, -2,  //
                    -6, -7, -8, -9, 1};
  const std::vector<FitnessPeak> peaks = find_peaks(fitness, 9);
  ASSERT_EQ(peaks.size(), 2);
  EXPECT_EQ(peaks[0].node, (std::vector<std::int64_t>{4, 0, 0, 1}));
  EXPECT_EQ(peaks[1].node, (std::vector<std::int64_t>{1, 0, 0, 0}));
  fitness.values.pop_back();
  EXPECT_THROW((void)find_peaks(fitness, 1), InputError);
}

TEST_F(Library, ResamplingKeepsLabelsAndGapsByDefault) {
  const Grid row{{8, 1, 1}};
  const Image labels(row, std::vector<float>{2, 2, 2, 9, 9, 9, 9, NAN});
  const Image moved = engine.resample(labels, row, Affine(Eigen::Translation3d(0.7, 0, 0)));
  EXPECT_EQ(std::vector(moved.voxels().begin(), moved.voxels().begin() + 6),
            (std::vector<float>{2, 2, 9, 9, 9, 9}));
  EXPECT_TRUE(std::isnan(moved.voxels()[6]) && std::isnan(moved.voxels()[7]));
}

TEST_F(Library, AWarpIsResampledMeasuredAndStored) {
  std::vector<float> stretch;  // By a tenth along x.
  for (std::int64_t i = 0; i < grid.voxel_count(); ++i) {
    stretch.insert(stretch.end(), {0.2F * static_cast<float>(i % kSize[0]), 0, 0});
  }
  const Warp warp(grid, stretch);
  const Affine shift(Eigen::Translation3d(-3, 1, 2));
  const Image expected = engine.resample(fixed, grid, Affine(shift * Eigen::Scaling(1.1, 1., 1.)));
  const auto expect_same = [&](const Image& image) {
    EXPECT_TRUE(std::ranges::equal(image.voxels(), expected.voxels(),
                                   [](float a, float b) { return std::abs(a - b) < 0.01; }));
  };
  Result result;
  result.moving_from_fixed = shift;
  result.warp = WarpFit{.forward = warp, .inverse = warp, .misfit_mm = {}};
  expect_same(engine.resample(fixed, grid, result));
  expect_same(engine.resample(fixed, grid, {warp, shift}));
  EXPECT_NEAR(engine.jacobian(chain_of(result), grid).voxels()[1234], 1.1, 1e-5);

  const std::string name = testing::TempDir() + std::to_string(getpid()) + "-warp.nii.gz";
  write_warp(name, chain_of(result));
  expect_same(engine.resample(fixed, grid, {read_warp(name)}));
  std::filesystem::remove(name);
  EXPECT_THROW(write_warp(name + ".tfm", {warp}), InputError);
  EXPECT_THROW(write_warp(name, {shift}), InputError);
}

TEST_F(Library, AWarpedResultLeadsThereAndBack) {
  options.warp.emplace();
  const Result result = engine.align({fixed}, {placed(truth)}, options);
  TransformChain round = chain_of(result);
  std::ranges::copy(inverse_chain_of(result), std::back_inserter(round));
  ASSERT_EQ(round.size(), 4);
  const std::size_t centre = kSize[0] * (20 + 14 * kSize[1]) + 18;
  EXPECT_NEAR(engine.resample(fixed, grid, round).voxels()[centre], voxels[centre], 0.5);
}

TEST_F(Library, ConvolvingAndResamplingShiftAlike) {
  const Image convolved = engine.convolve(fixed, {3, 1, 1}, {1, 0, 0});
  const Image resampled = engine.resample(fixed, grid, Affine(Eigen::Translation3d(2, 0, 0)));
  for (std::size_t i = 0; i < voxels.size(); ++i) {
    if ((i + 1) % kSize[0] != 0) {
      ASSERT_EQ(convolved.voxels()[i], voxels[i + 1]);
      ASSERT_EQ(resampled.voxels()[i], voxels[i + 1]);
    }
  }
  const Affine far(Eigen::Translation3d(999, 0, 0));
  EXPECT_EQ(engine.resample(fixed, grid, far, Interpolation::linear, -7).voxels()[0], -7);
  EXPECT_THROW((void)engine.resample(fixed, grid, far), InputError);
  EXPECT_THROW((void)engine.convolve(fixed, {2, 1, 1}, {1, 0}), InputError);
  EXPECT_THROW((void)engine.convolve(fixed, {3, 1, 1}, {1, 0}), InputError);
}

}  // namespace
}  // namespace ninefold
