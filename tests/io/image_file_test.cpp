#include "pipeline/io/image/image_file.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>

#include "pipeline/apply/resampler.h"
#include "pipeline/device/device.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/image/fitness_file.h"
#include "pipeline/io/image/kept_frames.h"
#include "tests/io/samples.h"

namespace ninefold::io {
namespace {

class ImageFileTest : public FileTest {
 protected:
  /// Whole numbers from 0 to 99, which every type holds.
  StoredImage random_image(const Grid& grid, VoxelType type, std::int64_t frames) {
    StoredImage image;
    image.header.grid = grid;
    image.header.type = type;
    image.header.frames = frames;
    image.header.frame_step_s = 0.5;
    const Voxels bytes(VoxelType::uint8, grid.voxel_count() * frames);
    std::ranges::generate(bytes.as<std::uint8_t>(), [&] { return random_() % 100; });
    image.voxels = Voxels(type, bytes.count());
    convert(bytes, {}, image.voxels);
    return image;
  }

  static std::vector<float> values(const StoredImage& image) {
    std::vector<float> floats(image.voxels.count());
    convert(image.voxels, image.header.rescale, Voxels::view<float>(floats, VoxelType::float32));
    return floats;
  }
};

TEST_F(ImageFileTest, EveryTypeAndGeometrySurvivesEveryFormat) {
  for (const std::string name : {"a.nii", "a.NII.GZ", "a.nrrd", "a.mha", "a.mgh", "a.mgz"}) {
    for (int trial = 0; trial < 60; ++trial) {
      SCOPED_TRACE(name + " " + std::to_string(trial));
      StoredImage image = random_image(random_grid(), VoxelType(trial % 10), 1 + (trial % 3));
      image.header.rescale = trial < 30 ? Rescale{} : Rescale{0.25, -3};
      write_stored(file(name), image);
      const StoredImage back = read_stored(file(name));
      ASSERT_EQ(back.header.grid.size, image.header.grid.size);
      EXPECT_LT(gap(back.header.grid.world_from_index, image.header.grid.world_from_index), 5e-5);
      EXPECT_EQ(values(back), values(image));
      EXPECT_TRUE(image.header.frames == 1 || back.header.frame_step_s == 0.5);
      EXPECT_TRUE(name.starts_with("a.mg") ||
                  back.header.value_type() == image.header.value_type());
    }
  }
}

TEST_F(ImageFileTest, FramesAreChosenOrAveraged) {
  const StoredImage image = random_image({{67, 59, 41}, random_matrix()}, VoxelType::int16, 2);
  const std::vector<float> all = values(image);
  const std::size_t count = all.size() / 2;
  write_stored(file("a.nii.gz"), image);
  const auto read = [&](std::optional<FrameChoice> frame) {
    ReadOptions options;
    options.frame = frame;
    return read_image(file("a.nii.gz"), options);
  };
  EXPECT_EQ(read({}).header.warnings.back().code, "first_frame");
  EXPECT_TRUE(std::ranges::equal(read({}).image.voxels(), std::span(all).first(count)));
  EXPECT_TRUE(
      std::ranges::equal(read(parse_frame("1")).image.voxels(), std::span(all).last(count)));
  const Image mean = read(parse_frame("mean")).image;
  for (std::size_t i = 0; i < count; ++i) {
    ASSERT_EQ(mean.voxels()[i], (all[i] + all[count + i]) / 2);
  }
  EXPECT_NE(refusal([&] { read(parse_frame("2")); }).find("no frame 2"), std::string::npos);
}

TEST_F(ImageFileTest, AFaintFirstFrameGivesWayToTheMean) {
  const StoredImage image = random_image({{21, 19, 17}, random_matrix()}, VoxelType::float32, 3);
  const std::span<float> all = image.voxels.as<float>();
  const std::size_t count = all.size() / 3;
  for (const float faint : {0.0F, 5.0F, NAN}) {
    std::ranges::fill(all.first(count), faint);
    write_stored(file("a.nii"), image);
    const LoadedImage loaded = read_image(file("a.nii"));
    EXPECT_EQ(loaded.header.warnings.back().code, "mean_frame");
    for (std::size_t i = 0; i < count; ++i) {
      const float later = all[count + i] + all[(2 * count) + i];
      ASSERT_EQ(loaded.image.voxels()[i], std::isnan(faint) ? later / 2 : (faint + later) / 3);
    }
  }
}

TEST_F(ImageFileTest, PaddingAndNanInCtBecomeAir) {
  std::vector<float> voxels(1000, -1000);
  std::fill_n(voxels.begin(), 400, -3024);
  voxels[500] = 40;
  voxels[501] = NAN;
  write_image(file("a.nrrd"), Image({{10, 10, 10}}, voxels), VoxelType::float32);
  const Image image = read_image(file("a.nrrd")).image;
  EXPECT_EQ(std::ranges::count(image.voxels(), -1000), 999);
  EXPECT_EQ(background_value(image), -1000);
}

TEST_F(ImageFileTest, CompressedBytesDoNotDependOnTheThreads) {
  const StoredImage image = random_image({{101, 83, 67}, random_matrix()}, VoxelType::int16, 1);
  tbb::task_arena(1).execute([&] { write_stored(file("1.nii.gz"), image); });
  write_stored(file("all.nii.gz"), image);
  EXPECT_TRUE(read_start(file("1.nii.gz"), 1 << 24) == read_start(file("all.nii.gz"), 1 << 24));
}

TEST_F(ImageFileTest, ManySmallFramesAndFewLargeOnesAreCompressedWhole) {
  for (const auto& [depth, frames] : {std::pair(11, 29), std::pair(131, 2)}) {
    const StoredImage image =
        random_image({{101, 83, depth}, random_matrix()}, VoxelType::int16, frames);
    write_stored(file("a.nii.gz"), image);
    EXPECT_TRUE(values(read_stored(file("a.nii.gz"))) == values(image));
  }
}

TEST_F(ImageFileTest, NewOutputsAreOneFileThroughALinkedFolder) {
  std::filesystem::create_directory(file("folder"));
  std::filesystem::create_directory_symlink(file("folder"), file("link"));
  std::vector<std::filesystem::path> outputs{file("folder/a"), file("link/b"), file("link/c")};
  EXPECT_NO_THROW(check_outputs(outputs, {}));
  outputs.push_back(file("folder/c"));
  EXPECT_THROW(check_outputs(outputs, {}), InputError);
}

TEST(Extremes, LeaveOutWhatIsNotFinite) {
  std::vector<float> values(300'001, 2);
  values[5] = NAN;
  values[150'000] = -HUGE_VALF;
  values[200'000] = 7;
  values.back() = -3;
  const Extremes found = extremes_of(Voxels::view<float>(values, VoxelType::float32), {-2, 1});
  EXPECT_EQ(found.lowest, -13);
  EXPECT_EQ(found.highest, 7);
  EXPECT_EQ(found.not_finite, 2);
}

TEST_F(ImageFileTest, ThreadsReadAtOnce) {
  std::vector<std::future<bool>> readers;
  for (const std::string name : {"a.nii.gz", "b.nii.gz", "a.nrrd", "b.nrrd", "a.mgz", "a.mha"}) {
    const StoredImage image = random_image(random_grid(), VoxelType::int16, 1);
    write_stored(file(name), image);
    readers.push_back(std::async(std::launch::async, [path = file(name), expected = values(image)] {
      bool same = true;
      for (int i = 0; i < 50; ++i) {
        same = same && std::ranges::equal(read_image(path).image.voxels(), expected);
      }
      return same;
    }));
  }
  for (auto& reader : readers) {
    EXPECT_TRUE(reader.get());
  }
}

TEST_F(ImageFileTest, FitnessKeepsItsAxes) {
  Fitness fitness;
  fitness.description = "ncc";
  fitness.axes = {{"rx", 2, {-5, 5}}, {"ry", 1, {0}}, {"tx", 3, {0, 2, 4}}, {"sz", 2, {1, 1.5}}};
  fitness.values.resize(12);
  std::iota(fitness.values.begin(), fitness.values.end(), 0.0F);
  write_fitness(file("a.nrrd"), fitness);
  const std::string head = read_start(file("a.nrrd"), 400);
  for (const char* line : {"sizes: 2 1 3 2\n", R"(labels: "rx" "ry" "tx" "sz")", "tx:=0 2 4\n"}) {
    EXPECT_NE(head.find(line), std::string::npos) << line;
  }
  write_fitness(file("a.nii"), fitness);
  const Image image = read_image(file("a.nii")).image;
  EXPECT_TRUE(std::ranges::equal(image.voxels(), fitness.values));
  EXPECT_EQ(image.grid().world_from_index * Vector3(1, 2, 1), Vector3(5, 4, 1.5));
  EXPECT_THROW(check_fitness_name("a.nii", 4), InputError);
}

TEST_F(ImageFileTest, AnOutputAppearsOnlyOnCommit) {
  write_file(file("a"), "old");
  std::filesystem::create_symlink("a", file("link"));
  OutputFile(file("a")).append("abandoned");
  OutputFile output(file("link"));
  output.append("new");
  EXPECT_EQ(read_start(file("a"), 9), "old");
  output.commit();
  EXPECT_EQ(read_start(file("a"), 9), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 2);
  const std::vector<std::filesystem::path> twice = {file("b"), file("./b")};
  EXPECT_THROW(check_outputs(twice, {}), InputError);
}

TEST_F(ImageFileTest, ACommitThatFailsPutsTheEarlierFilesBack) {
  for (const char* name : {"a", "stale"}) {
    write_file(file(name), "old");
  }
  {
    OutputSet files;
    files.remove(file("stale"));
    write_file(file("a"), "new", &files);
    write_file(file("b"), "new", &files);
    std::filesystem::create_directory(file("b"));
    EXPECT_THROW(files.commit(), std::system_error);
  }
  EXPECT_EQ(read_start(file("a"), 9), "old");
  EXPECT_EQ(read_start(file("stale"), 9), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 3);
}

TEST_F(ImageFileTest, ResamplesInMemoryOnEitherBackEnd) {
  const StoredImage image = random_image(random_grid(), VoxelType::uint32, 2);
  for (std::uint32_t& value : image.voxels.as<std::uint32_t>()) {
    value += 4'000'000'000;
  }
  const auto backend = open_backend({});
  const Resampler resampler(*backend, image, image.header, Affine::Identity(),
                            {Interpolation::label, {}, {}});
  EXPECT_TRUE(std::ranges::equal(resampler.whole().voxels.bytes(), image.voxels.bytes()));
}

TEST(KeptFrames, ReadsEachFrameOnceAndInOrder) {
  ImageHeader header;
  header.grid.size = {3, 4, 5};
  header.frames = 4;
  std::vector<std::int64_t> asked;
  const FrameSource frames = kept_frames(
      [&](std::int64_t index) {
        Voxels frame(header.type, header.grid.voxel_count());
        std::ranges::fill(frame.as<float>(), static_cast<float>(asked.emplace_back(index)));
        return frame;
      },
      header);
  for (const std::int64_t index : {2, 0, 1, 2, 3, 0, 3}) {
    EXPECT_EQ(frames(index).as<float>().back(), index);
  }
  EXPECT_EQ(asked, std::vector<std::int64_t>({0, 1, 2, 3}));
}

}  // namespace
}  // namespace ninefold::io
