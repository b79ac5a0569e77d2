#include "pipeline/io/base/buffers.h"

#include <gtest/gtest.h>

namespace ninefold::io {
namespace {

constexpr std::size_t kScanBytes = 20'000'000;

TEST(Buffers, ServeAgainForAboutTheSameSizeButNeverTwiceAtOnce) {
  const auto reusing = reusing_buffers();
  auto first = allocate_buffer(kScanBytes);
  first.get()[kScanBytes - 1] = std::byte{7};
  const std::byte* const place = first.get();
  const auto beside = allocate_buffer(kScanBytes);
  EXPECT_NE(beside.get(), place);
  first.reset();
  EXPECT_NE(allocate_buffer(2 * kScanBytes).get(), place);
  const auto again = allocate_buffer(kScanBytes + 1000);
  ASSERT_EQ(again.get(), place);
  EXPECT_EQ(again.get()[kScanBytes - 1], std::byte{7});
}

TEST(Buffers, OutliveTheirReuse) {
  auto reusing = reusing_buffers();
  const auto buffer = allocate_buffer(kScanBytes);
  buffer.get()[kScanBytes - 1] = std::byte{7};
  reusing.reset();
  EXPECT_NE(allocate_buffer(kScanBytes).get(), buffer.get());
  EXPECT_EQ(buffer.get()[kScanBytes - 1], std::byte{7});
}

}  // namespace
}  // namespace ninefold::io
