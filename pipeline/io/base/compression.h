#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/io/base/output_file.h"

namespace ninefold::io {

std::uint32_t crc32(std::string_view bytes, std::uint32_t before = 0);

/// Writes one ordinary gzip member, compressed on all threads. The bytes do not depend on how many
/// threads there are.
class GzipWriter {
 public:
  explicit GzipWriter(OutputFile& file);
  void append(std::span<const std::byte> bytes);
  void finish();

 private:
  void pack_all(std::span<const std::byte> bytes);

  OutputFile* file_;
  std::vector<std::byte> waiting_;  ///< Too few to keep the threads busy, as one frame's are.
  std::uint32_t checksum_ = 0;
  std::uint64_t length_ = 0;
};

}  // namespace ninefold::io
