#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace ninefold::io {

/// It takes nothing from the stream.
bool starts_as_gzip(std::istream& in);

/// Reads a file from a given byte on. Corrupt compressed data throws InputError.
class InputStream {
 public:
  enum class Coding : std::uint8_t { raw, deflate };  ///< Deflate is gzip or zlib.

  InputStream(const std::filesystem::path& path, Coding coding, std::int64_t offset = 0);

  /// Deflate if the file starts as gzip does, whatever its name.
  static Coding coding_of(const std::filesystem::path& path);

  /// A file's first `limit` bytes, or all of a shorter one, unpacked if it is gzipped.
  static std::string unpacked_start(const std::filesystem::path& path, std::size_t limit);

  /// Returns how much of `out` it filled, which is all of it unless the data end first.
  std::size_t read(std::span<std::byte> out);
  void skip(std::int64_t count);
  /// Reads on to the checksum, and throws InputError if it is missing or wrong.
  void finish();

 private:
  struct Inflater;
  bool refill();

  std::filesystem::path path_;
  std::ifstream file_;
  std::shared_ptr<Inflater> stream_;
  std::vector<std::byte> buffer_;
};

}  // namespace ninefold::io
