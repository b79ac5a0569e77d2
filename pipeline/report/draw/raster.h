#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ninefold::report {

/// Pixels by rows, from the top left.
template <typename Pixel>
struct Raster {
  Raster() = default;
  Raster(int columns, int rows, Pixel fill = {})
      : width(columns), height(rows), pixels(static_cast<std::size_t>(columns) * rows, fill) {}

  Pixel& operator()(int x, int y) { return pixels[y * width + x]; }
  const Pixel& operator()(int x, int y) const { return pixels[y * width + x]; }

  int width = 0;
  int height = 0;
  std::vector<Pixel> pixels;
};

using Colour = std::array<std::uint8_t, 3>;
using GreyRaster = Raster<std::uint8_t>;
using ColourRaster = Raster<Colour>;

/// Moves `pixel` towards `colour`, all the way at an opacity of 255.
inline void blend(Colour& pixel, const Colour& colour, int opacity) {
  for (std::size_t c = 0; c < pixel.size(); ++c) {
    pixel[c] = static_cast<std::uint8_t>(pixel[c] + (colour[c] - pixel[c]) * opacity / 255);
  }
}

// The bytes of an image file.
std::string to_png(const GreyRaster& raster);
std::string to_png(const ColourRaster& raster);
/// Its quality falls until it has no more than `most_bytes`, and two bits for each pixel.
std::string to_jpeg(const GreyRaster& raster, std::size_t most_bytes = SIZE_MAX);
std::string to_jpeg(const ColourRaster& raster);

/// It has no pixels if the file is damaged, or has more than `longest_side` of them either way.
GreyRaster grey_from_png(std::string_view bytes, int longest_side);

}  // namespace ninefold::report
