#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "pipeline/report/draw/raster.h"
#include "pipeline/report/draw/window.h"
#include "pipeline/resample/mapping.h"

namespace ninefold::report {

/// A way to cut the body. Axes are numbered as in LPS.
struct Plane {
  std::string_view name;
  int across;                ///< The axis that runs to the right,
  int down;                  ///< the one that runs down or up,
  int normal;                ///< and the one that the slices step along.
  std::string_view letters;  ///< Left, right, top and bottom, as a radiologist hangs them.
};
inline constexpr std::array<Plane, 3> kPlanes{
    {{"Axial", 0, 1, 2, "RLAP"}, {"Coronal", 0, 2, 1, "RLSI"}, {"Sagittal", 1, 2, 0, "APSI"}}};

/// The part of the fixed scan that is shown, in millimetres along `axes`.
struct View {
  Matrix3 axes = Matrix3::Identity();  ///< The fixed grid's own, ordered and signed to be near LPS.
  Eigen::AlignedBox3d box;
  Eigen::AlignedBox3d core;  ///< The bulk of the anatomy, over which the slices are spread.

  /// Square pixels, `pixels` of which span the box's longest side. `depth` runs from 0 to 1 through
  /// the core.
  [[nodiscard]] Grid slice(const Plane& plane, int pixels, double depth = 0.5) const;
};

/// Shades from 0 to 1, and NaN outside the scan.
using Slice = Raster<float>;

/// The image's own values at `pose` of each pixel, and NaN outside it.
Raster<float> values_on(const Image& image, const Grid& grid, const Mapping& pose = {});
Slice shaded(Raster<float> values, const Window& window);

/// Cuts pictures from a pair of scans, on the CPU: a few slices do not repay an upload. Each call
/// works on the calling thread, and several threads may call at once.
class SliceCutter {
 public:
  SliceCutter(const Image& fixed, const Image& moving);

  /// Centred on the anatomy that both scans hold in this pose. If there is no such anatomy, or no
  /// pose, it is centred on the fixed scan's.
  [[nodiscard]] View view(const std::optional<Affine>& moving_from_fixed) const;
  [[nodiscard]] const Window& fixed_window() const { return fixed_window_; }
  [[nodiscard]] const Window& moving_window() const { return moving_window_; }
  [[nodiscard]] Slice fixed_slice(const Grid& grid) const;
  [[nodiscard]] Slice moving_slice(const Grid& grid, const Mapping& pose) const;
  [[nodiscard]] GreyRaster fixed_outline(const Slice& slice, const Grid& grid,
                                         const View& view) const;
  /// The view's middle slice of the moving scan, under the fixed scan's outline.
  [[nodiscard]] ColourRaster overlay(const View& view, const Plane& plane, const Mapping& pose,
                                     int pixels) const;
  /// The three planes' overlays side by side.
  [[nodiscard]] ColourRaster strip(const Mapping& pose, int pixels) const;
  [[nodiscard]] ColourRaster strip(const View& shown, const Mapping& pose, int pixels) const;

 private:
  Image fixed_;
  Image moving_;
  Window fixed_window_;
  Window moving_window_;
};

inline constexpr Colour kOutlineColour{255, 128, 0};

/// Black outside the scan.
GreyRaster to_grey(const Slice& slice);
void paste(const ColourRaster& from, ColourRaster& onto, int left, int top);

}  // namespace ninefold::report
