#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/io/output_file.h"

struct zng_stream_s;

namespace ninefold::io {

std::uint32_t crc32(std::string_view bytes);

/// Reads a file from a given byte on. Corrupt compressed data throws InputError.
class InputStream {
 public:
  enum class Coding : std::uint8_t { raw, deflate };  ///< Deflate is gzip or zlib.

  InputStream(const std::filesystem::path& path, Coding coding, std::int64_t offset = 0);

  /// Deflate if the file starts as gzip does, whatever its name.
  static Coding coding_of(const std::filesystem::path& path);

  /// Returns how much of `out` it filled, which is all of it unless the data end first.
  std::size_t read(std::span<std::byte> out);
  void skip(std::int64_t count);
  /// Reads on to the checksum, and throws InputError if it is missing or wrong.
  void finish();

 private:
  struct EndInflate {
    void operator()(zng_stream_s* stream) const;
  };
  bool refill();

  std::filesystem::path path_;
  std::ifstream file_;
  std::unique_ptr<zng_stream_s, EndInflate> stream_;
  std::vector<std::byte> buffer_;
  bool member_ended_ = false;
};

/// Writes one ordinary gzip member, compressed on all threads. The bytes do not depend on how many
/// threads there are.
class GzipWriter {
 public:
  explicit GzipWriter(OutputFile& file);
  void append(std::span<const std::byte> bytes);
  void finish();

 private:
  OutputFile* file_;
  std::uint32_t checksum_ = 0;
  std::uint64_t length_ = 0;
};

}  // namespace ninefold::io
