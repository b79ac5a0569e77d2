#include "pipeline/apply/frames_ahead.h"

#include <gtest/gtest.h>

#include <thread>

#include "ninefold/error.h"

namespace ninefold {
namespace {

io::Voxels frame_holding(std::int64_t value) {
  const io::Voxels frame(io::VoxelType::int64, 1);
  frame.as<std::int64_t>()[0] = value;
  return frame;
}

TEST(FramesAhead, GivesEachItsOwnInAnyOrderAndReadsOnlyOnTheCallersThread) {
  std::vector<std::int64_t> asked;
  const io::FrameSource stored = [&, caller = std::this_thread::get_id()](std::int64_t index) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return frame_holding(10 * asked.emplace_back(index));
  };
  const FrameMaker make = [](std::int64_t index, const io::Voxels& own) {
    return frame_holding(own.as<std::int64_t>()[0] + index);
  };
  const io::FrameSource frames = frames_ahead(stored, make, 7, 3);
  for (const std::int64_t index : {0, 1, 1, 3, 6, 2}) {
    EXPECT_EQ(frames(index).as<std::int64_t>()[0], 11 * index);
  }
  EXPECT_EQ(asked, std::vector<std::int64_t>({0, 1, 2, 3, 4, 5, 6, 2, 3, 4}));
}

TEST(FramesAhead, ThrowsAFramesErrorOnlyAtThatFrame) {
  const FrameMaker make = [](std::int64_t index, const io::Voxels& own) {
    return index % 2 == 0 ? own : throw InputError("an odd frame");
  };
  const io::FrameSource frames = frames_ahead(frame_holding, make, 6, 4);
  EXPECT_EQ(frames(0).as<std::int64_t>()[0], 0);
  EXPECT_THROW(frames(1), InputError);
  EXPECT_EQ(frames(2).as<std::int64_t>()[0], 2);
}

}  // namespace
}  // namespace ninefold
