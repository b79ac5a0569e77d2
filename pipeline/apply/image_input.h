#pragma once

#include <filesystem>
#include <optional>

#include "pipeline/io/image/image_file.h"
#include "pipeline/io/image/strided_array.h"

namespace ninefold {

/// An image that a job takes: a file, or voxels that the caller holds until the job ends.
struct ImageFile {
  std::filesystem::path path;  ///< For an image in memory, what messages call it.
  io::ReadOptions read;
  std::optional<io::StoredImage> memory = {};
  io::FrameSource frames = {};  ///< For a series, in place of the voxels of `memory`.
  /// Of one frame in `memory`. OpenedInput always gives the voxels with the first index fastest.
  io::Order order = io::Order::first_fastest;
};

/// Either kind, with its header at hand and its voxels to follow.
class OpenedInput {
 public:
  /// Throws InputError if an image in memory is given what only a file needs.
  explicit OpenedInput(const ImageFile& image);

  [[nodiscard]] const io::ImageHeader& header() const;
  [[nodiscard]] const std::filesystem::path& name() const { return image_.path; }
  [[nodiscard]] io::StoredImage read() const;
  /// The same for an image. A structure is drawn on `canvas`, perhaps for the series `scan`.
  [[nodiscard]] io::StoredImage read_on(const Grid& canvas, const io::Identity& scan = {}) const;
  [[nodiscard]] io::FrameSource frames() const;
  /// Whether `frames` holds only one at a time.
  [[nodiscard]] bool streams() const { return file_ && file_->streams(); }
  [[nodiscard]] bool is_deflated() const { return file_ && file_->is_deflated(); }

 private:
  ImageFile image_;
  std::optional<io::OpenedImage> file_;
};

/// One frame, in voxels of its own.
io::LoadedImage read_frame(const ImageFile& image);

}  // namespace ninefold
