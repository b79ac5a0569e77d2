#pragma once

#include <span>
#include <vector>

#include "pipeline/apply/gradients.h"
#include "pipeline/apply/image_input.h"

namespace ninefold::jobs {

/// The frames of one or more images on one grid, in the order given.
class SeriesInput {
 public:
  /// Reads only headers. Throws InputError if the grids differ.
  explicit SeriesInput(std::span<const ImageFile> images);

  /// The first image's, with the frames, the files and the warnings of all.
  [[nodiscard]] const io::ImageHeader& header() const { return header_; }
  /// In the header's type, for several passes. It refers to this object.
  [[nodiscard]] io::FrameSource frames() const;
  /// Where no file is named, those beside the images.
  [[nodiscard]] Gradients gradients(const GradientFiles& named) const;
  /// The voxel axis of phase encoding, if the first image's sidecar or header states it.
  [[nodiscard]] std::optional<int> phase_axis() const;

 private:
  void add(const OpenedInput& part);
  [[nodiscard]] io::FrameSource joined_frames() const;

  std::vector<OpenedInput> parts_;
  std::vector<std::int64_t> starts_;  ///< Of each part, among the frames.
  io::ImageHeader header_;
};

}  // namespace ninefold::jobs
