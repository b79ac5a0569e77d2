#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ninefold/options.h"
#include "pipeline/io/image_file.h"

namespace ninefold {
class Backend;
}

namespace ninefold::jobs {

struct Resampling {
  /// By default linear, with a warning if the image looks like labels.
  std::optional<Interpolation> interpolation;
  std::optional<io::VoxelType> type;  ///< By default the type that holds the image's values.
  std::optional<double> fill;         ///< By default the image's own background.
};

/// `device`, with "automatic" settled as the CPU unless the work would repay starting a GPU.
Device device_for(Device device, const io::ImageHeader& image, const Grid& reference,
                  Interpolation interpolation);

/// Resamples an image in memory, one frame at a time, so that the result need never be held whole.
class Resampler {
 public:
  /// The result takes the grid and the form codes of `reference`.
  Resampler(std::shared_ptr<Backend> backend, io::StoredImage image,
            const io::ImageHeader& reference, const Affine& moving_from_fixed,
            const Resampling& resampling);

  /// Of the result.
  [[nodiscard]] const io::ImageHeader& header() const { return header_; }
  /// Whether the default interpolation is about to blend what look like labels.
  [[nodiscard]] bool blends_labels() const {
    return looks_like_labels_ && !resampling_.interpolation;
  }
  /// In the result's type, or as floats that are still to be rounded and clamped to it.
  [[nodiscard]] io::Voxels frame(std::int64_t index, const Monitor& monitor = {}) const;
  /// Every frame, in the result's type.
  [[nodiscard]] io::StoredImage whole(const Monitor& monitor = {}) const;

 private:
  [[nodiscard]] io::Voxels stored_frame(std::int64_t index) const;
  [[nodiscard]] io::Voxels sample(const io::Voxels& floats, float fill) const;
  [[nodiscard]] io::Voxels copy_wide_values(const io::Voxels& stored) const;

  std::shared_ptr<Backend> backend_;
  io::StoredImage image_;
  Affine moving_from_fixed_;
  Resampling resampling_;
  io::ImageHeader header_;
  bool looks_like_labels_ = false;
};

}  // namespace ninefold::jobs
