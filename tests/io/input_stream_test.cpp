#include "pipeline/io/base/input_stream.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "ninefold/error.h"

namespace ninefold::io {
namespace {

using namespace std::string_literals;

/// "voxels" as one gzip member with an extra field, a name, a comment and a header's checksum.
const std::string kMember =
    "\x1f\x8b\x08\x1e\x00\x00\x00\x00\x00\x03\x06\x00\x42\x43\x02\x00\x00\x00\x61\x2e"
    "\x6e\x69\x69\x00\x6e\x6f\x74\x65\x00\xe3\x3b\x2b\xcb\xaf\x48\xcd\x29\x06\x00\x76"
    "\x2a\x08\x97\x06\x00\x00\x00"s;
const std::string kEmptyMember =
    "\x1f\x8b\x08\x08\x00\x00\x00\x00\x00\x03\x61\x62\x00\x03\x00\x00\x00\x00\x00\x00"
    "\x00\x00\x00"s;
const std::string kZlib = "\x78\x9c\x2b\xcb\xaf\x48\xcd\x29\x06\x00\x09\x4f\x02\xa2"s;

std::string unpacked(const std::string& bytes) {
  const auto path =
      std::filesystem::path(testing::TempDir()) / ("inflate" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary) << bytes;
  InputStream stream(path, InputStream::Coding::deflate);
  std::filesystem::remove(path);
  std::string text(1 << 16, ' ');
  text.resize(stream.read(std::as_writable_bytes(std::span(text))));
  stream.finish();
  return text;
}

TEST(InputStream, ReadsMembersWhereverTheyCrossItsReads) {
  for (std::size_t lead = 0; lead < kMember.size(); ++lead) {  // Each moves them by an odd length.
    std::string bytes;
    std::string text;
    for (std::size_t i = 0; i < 120; ++i) {
      bytes += (i < lead ? kEmptyMember : "") + kMember;
      text += "voxels";
    }
    ASSERT_EQ(unpacked(bytes), text) << lead;
  }
  EXPECT_EQ(unpacked(kMember + "\0\0\0"s), "voxels");
  EXPECT_EQ(unpacked(kZlib), "voxels");
}

TEST(InputStream, RefusesWhatIsCutShortOrFailsItsChecksum) {
  for (const std::string& whole : {kMember, kZlib}) {
    for (std::size_t length = 0; length < whole.size(); ++length) {
      EXPECT_THROW(unpacked(whole.substr(0, length)), InputError) << length;
    }
    for (std::size_t back = 1; back <= 10; ++back) {
      std::string changed = whole;
      changed[whole.size() - back] ^= 1;
      EXPECT_THROW(unpacked(changed), InputError) << back;
    }
  }
}

}  // namespace
}  // namespace ninefold::io
