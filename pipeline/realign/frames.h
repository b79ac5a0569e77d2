#pragma once

#include <optional>
#include <vector>

#include "kernels/stencils.h"
#include "ninefold/image.h"

namespace ninefold::series {

/// A frame in the host's memory, with only finite values.
struct Picture {
  Image image;
  std::optional<Window> window;  ///< To values of about 0 to 1. None if it is constant.
  double brightness = 0;         ///< How far its brightest tenth lies above its background.
};

Picture picture_of(const Image& image);

/// The one that is most like the others and least noisy. None if all are constant.
std::optional<std::size_t> most_typical(const std::vector<Picture>& pictures);

/// The grids on which frames are compared, the finest first.
struct Ladder {
  struct Level {
    Grid grid;
    double pitch_mm = 0;
    std::optional<VolumeTaps> taps;  ///< From the level before, or the frame, unless it is that.
    Volume measured = {};            ///< These two are as in `BlockFitJob`, on this grid.
    Volume part = {};
  };
  std::vector<Level> levels;
  Vector3 centre_mm = Vector3::Zero();  ///< Of the foreground, as are the next two.
  Matrix3 covariance_mm2 = Matrix3::Zero();
  double radius_mm = 0;
  std::optional<Image> measured = {};  ///< See `Gaps`.
  /// What is followed, where the typical frame has it, and measured. None stands for everything.
  std::optional<Image> followed = {};
  /// Dim tissue is left out. In diffusion it is mostly fat, which the scan shows far along the
  /// phase axis from where its eddy currents were.
  bool skips_dim_tissue = false;
};

/// `part` lies in the typical frame's world, on any grid. Throws InputError if it misses that
/// frame.
Ladder ladder_for(Backend& backend, const Picture& typical, const std::optional<Image>& measured,
                  const std::optional<Image>& part);

/// A frame on a back end. A constant one has no levels.
struct PreparedFrame {
  struct Level {
    Volume volume;
    Window window;
  };
  std::int64_t index = 0;
  Picture picture;
  std::vector<Level> levels;
};

PreparedFrame frame_on(Backend& backend, const Ladder& ladder, std::int64_t index, Picture picture);
/// From the finest level, the others.
std::vector<PreparedFrame::Level> levels_from(Backend& backend, const Ladder& ladder,
                                              PreparedFrame::Level finest);

}  // namespace ninefold::series
