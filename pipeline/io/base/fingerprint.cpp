#include "pipeline/io/base/fingerprint.h"

#include <fstream>

#include "pipeline/io/base/compression.h"
#include "transforms/formatted.h"

namespace ninefold::io {

std::string fingerprint_of(const std::filesystem::path& file) {
  std::error_code absent;
  const std::uintmax_t size = std::filesystem::file_size(file, absent);
  if (absent || size == 0) {
    return "";
  }
  std::ifstream stream(file, std::ios::binary);
  constexpr std::size_t kStartBytes = 1 << 14;
  constexpr std::size_t kPieceBytes = 1 << 18;
  std::string buffer(kStartBytes, '\0');
  const auto next = [&] {
    stream.read(buffer.data(), std::ssize(buffer));
    return std::string_view(buffer.data(), stream.gcount());
  };
  const std::uint32_t start = crc32(next());
  if (buffer.starts_with("\x1f\x8b")) {
    stream.seekg(-8, std::ios::end);  // A gzip file ends with the checksum of all that it holds.
  } else if (stream) {
    buffer.resize(kPieceBytes);
  }
  std::uint32_t whole = start;
  while (stream) {
    whole = crc32(next(), whole);
  }
  return formatted("{} {:08x} {:08x}", size, start, whole);
}

bool matches(const std::string& recorded, const std::filesystem::path& file) {
  return !recorded.empty() && fingerprint_of(file).starts_with(recorded);
}

}  // namespace ninefold::io
