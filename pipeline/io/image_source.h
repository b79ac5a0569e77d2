#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <variant>

#include "pipeline/io/compression.h"
#include "pipeline/io/image_file.h"

namespace ninefold::io {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t kMghHeaderBytes = 284;

/// Voxels that lie in order in one file. They are streamed, and their length and checksum checked,
/// which ITK's readers do not do.
struct VoxelRun {
  std::filesystem::path file;
  InputStream::Coding coding = InputStream::Coding::raw;
  std::int64_t offset = 0;  ///< Bytes of the file before the stream starts.
  std::int64_t skip = 0;    ///< Bytes of the decoded stream before the voxels.
  bool big_endian = false;
};

/// Returns every frame at once.
using VoxelDecoder = std::function<Voxels()>;

/// What each format's reader returns: the header, and the way to the voxels.
struct ImageSource {
  ImageHeader header;
  std::variant<VoxelRun, VoxelDecoder> voxels;
  bool has_spacing = true;
  /// Why ITK-based tools would place the image elsewhere, if they would. Shear is found later.
  std::string itk_differs;
};

/// Picks the reader by the file's content, applies the options, and checks the header.
ImageSource open_image(const std::filesystem::path& path, const ReadOptions& options);

/// The warning `itk_geometry_differs`, with the command that makes a copy on which all tools agree.
Note itk_geometry_warning(const std::filesystem::path& path, const std::string& reason,
                          const ReadOptions& options = {});

}  // namespace ninefold::io
