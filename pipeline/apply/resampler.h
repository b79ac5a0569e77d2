#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ninefold/options.h"
#include "pipeline/apply/pieces.h"
#include "pipeline/io/image/image_file.h"
#include "pipeline/resample/mapping.h"

namespace ninefold {
class Backend;
}

namespace ninefold {

struct Resampling {
  Interpolation interpolation = Interpolation::automatic;
  std::optional<io::VoxelType> type = {};  ///< By default the type that holds the image's values.
  std::optional<double> fill = {};         ///< By default `io::outside_value`.
};

/// Throws InputError if the result's type cannot hold the fill that is asked for.
void check_fill(const Resampling& resampling, const io::ImageHeader& image);

/// Moving from fixed, for the frames of an image.
struct FramePoses {
  Mapping still = {};              ///< Of a frame that has not moved within the series.
  std::vector<Mapping> each = {};  ///< Empty if none has.

  [[nodiscard]] const Mapping& of(std::int64_t frame) const {
    return each.empty() ? still : each[frame];
  }
};

/// Resamples an image a few frames at a time, so that neither it nor the result need be held whole.
/// Frames with poses of their own keep their outermost slices (see frame_edges.h) unless a fill is
/// given, and one without negative values gets none.
class Resampler {
 public:
  /// The result takes the grid and the form codes of `reference`, and those of the image's
  /// annotations that stay true.
  Resampler(Backend& backend, const io::StoredImage& image, const io::ImageHeader& reference,
            const Affine& moving_from_fixed, const Resampling& resampling);
  Resampler(Backend& backend, io::ImageHeader image, io::FrameSource stored,
            const io::ImageHeader& reference, FramePoses poses, const Resampling& resampling,
            io::Order order = io::Order::first_fastest);

  /// Of the result.
  [[nodiscard]] const io::ImageHeader& header() const { return header_; }
  /// In the result's type, or as floats that are still to be rounded and clamped to it. Throws
  /// InputError if that type would change a label.
  [[nodiscard]] io::Voxels frame(std::int64_t index, const Monitor& monitor = {}) const;
  /// The same, but that a series' frames are made ahead, side by side, and have the result's type.
  /// It refers to the resampler and the monitor.
  [[nodiscard]] io::FrameSource frames(const Monitor& monitor) const;
  /// Every frame, in the result's type.
  [[nodiscard]] io::StoredImage whole(const Monitor& monitor = {}) const;

 private:
  using OnShare = std::function<void(double)>;
  /// From a frame to the result, or from a piece of one to a piece of the other.
  struct Move {
    Grid from;
    Grid to;
    Mapping pose;
    OnShare tick;
  };

  [[nodiscard]] bool finds_labels() const;
  [[nodiscard]] io::VoxelType default_type() const;
  [[nodiscard]] bool copies() const;
  [[nodiscard]] bool has_margin() const { return !poses_.each.empty() && !resampling_.fill; }
  [[nodiscard]] OnShare ticker(std::int64_t index, const Monitor& monitor) const;
  [[nodiscard]] io::Voxels resampled(const io::Voxels& stored, const Mapping& pose,
                                     const OnShare& tick) const;
  [[nodiscard]] double fill_for(const io::Voxels& stored, const Mapping& pose) const;
  [[nodiscard]] io::Voxels moved(const io::Voxels& stored, const Move& move, double fill) const;
  [[nodiscard]] io::Voxels sample(const io::Voxels& floats, const Move& move, float fill) const;
  [[nodiscard]] io::Voxels in_pieces(const io::StridedArray& stored, std::span<const Piece> pieces,
                                     const Move& whole, double fill) const;

  Backend* backend_;
  io::ImageHeader image_;
  io::FrameSource stored_;
  io::Order order_;
  FramePoses poses_;
  Resampling resampling_;
  io::ImageHeader header_;
  bool holds_labels_;
  std::vector<std::uint8_t> still_cover_;  ///< Under a warp, for frames with a margin.
};

}  // namespace ninefold
