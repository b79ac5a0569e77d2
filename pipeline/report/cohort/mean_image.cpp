#include "pipeline/report/cohort/mean_image.h"

#include <algorithm>
#include <cmath>

namespace ninefold::report {
namespace {

constexpr int kMeanPixels = 128;
constexpr int kOutside = 0;  // The shades of a scan start at 1.
constexpr double kSpreadGain = 3;

void paste_shades(const Slice& slice, GreyRaster& onto, int left, int top) {
  for (int y = 0; y < slice.height; ++y) {
    std::transform(&slice(0, y), &slice(0, y) + slice.width, &onto(left, top + y), [](float shade) {
      return static_cast<std::uint8_t>(std::isnan(shade) ? kOutside : 1 + 254 * shade);
    });
  }
}

}  // namespace

std::string middle_slices_png(const SliceCutter& cutter, const Mapping& pose) {
  const View view = cutter.view(std::nullopt);
  std::vector<Grid> grids;
  int width = 0;
  int height = 0;
  for (const Plane& plane : kPlanes) {
    grids.push_back(view.slice(plane, kMeanPixels));
    width += static_cast<int>(grids.back().size[0]);
    height = std::max(height, static_cast<int>(grids.back().size[1]));
  }
  GreyRaster picture(width, 2 * height, kOutside);
  int left = 0;
  for (const Grid& grid : grids) {
    const Slice fixed = cutter.fixed_slice(grid);
    const int top = (height - fixed.height) / 2;
    paste_shades(fixed, picture, left, top);
    paste_shades(cutter.moving_slice(grid, pose), picture, left, height + top);
    left += fixed.width;
  }
  return to_png(picture);
}

void MeanImage::add(std::string_view png) {
  const GreyRaster both = grey_from_png(png, 3 * kMeanPixels);
  GreyRaster fixed(both.width, both.height / 2);
  std::copy_n(both.pixels.begin(), fixed.pixels.size(), fixed.pixels.begin());
  const std::scoped_lock lock(mutex_);
  if (count_ == 0) {
    fixed_ = fixed;
    sums_ = {fixed.width, fixed.height};
  }
  if (fixed.pixels.empty() || fixed.width != fixed_.width || fixed.height != fixed_.height) {
    return;
  }
  ++count_;
  for (std::size_t n = 0; n < sums_.pixels.size(); ++n) {
    const std::int64_t shade = both.pixels[sums_.pixels.size() + n];
    sums_.pixels[n].count += shade == kOutside ? 0 : 1;
    sums_.pixels[n].shades += shade;
    sums_.pixels[n].squares += shade * shade;
  }
}

GreyRaster MeanImage::mean() const {
  GreyRaster picture(sums_.width, sums_.height);
  std::ranges::transform(sums_.pixels, picture.pixels.begin(), [](const Sums& sums) {
    return static_cast<std::uint8_t>(sums.shades / std::max<std::int64_t>(sums.count, 1));
  });
  return picture;
}

GreyRaster MeanImage::spread() const {
  GreyRaster picture(sums_.width, sums_.height);
  std::ranges::transform(sums_.pixels, picture.pixels.begin(), [](const Sums& sums) {
    const double deviation = std::sqrt(sums.count * sums.squares - sums.shades * sums.shades) /
                             static_cast<double>(std::max<std::int64_t>(sums.count, 1));
    return static_cast<std::uint8_t>(std::min(kSpreadGain * deviation, 255.0));
  });
  return picture;
}

}  // namespace ninefold::report
