#include "pipeline/report/draw/raster.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

namespace ninefold::report {
namespace {

// Anatomy fits at the first quality. Only noise needs the others, which keep the page small.
constexpr std::array kJpegQualities{85, 75, 60, 30, 10, 3};
constexpr std::size_t kPixelsPerJpegByte = 4;

template <typename Pixel>
std::string encode_png(const Raster<Pixel>& raster, png_uint_32 format, png_uint_32 flags) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = raster.width;
  image.height = raster.height;
  image.format = format;
  image.flags = flags;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, raster.pixels.data(), 0, nullptr) ==
      0) {
    throw std::runtime_error(std::string("cannot encode a PNG: ") + image.message);
  }
  bytes.resize(size);
  return bytes;
}

template <typename Pixel>
std::string encode_jpeg(const Raster<Pixel>& raster, TJPF format, TJSAMP sampling,
                        std::size_t most_bytes) {
  // A new one asks the processor what it can do, which is slow in a virtual machine.
  thread_local const std::unique_ptr<void, decltype(&tjDestroy)> encoder(tjInitCompress(),
                                                                         &tjDestroy);
  auto size = tjBufSize(raster.width, raster.height, sampling);
  std::string bytes(size, '\0');
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  for (const int quality : kJpegQualities) {
    if (tjCompress2(encoder.get(), reinterpret_cast<const unsigned char*>(raster.pixels.data()),
                    raster.width, 0, raster.height, format, &out, &size, sampling, quality,
                    TJFLAG_NOREALLOC) != 0) {
      throw std::runtime_error(std::string("cannot encode a JPEG: ") +
                               tjGetErrorStr2(encoder.get()));
    }
    if (size * kPixelsPerJpegByte <= raster.pixels.size() * sizeof(Pixel) && size <= most_bytes) {
      break;
    }
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string to_png(const GreyRaster& raster) {
  return encode_png(raster, PNG_FORMAT_GRAY, PNG_IMAGE_FLAG_FAST);
}
std::string to_png(const ColourRaster& raster) { return encode_png(raster, PNG_FORMAT_RGB, 0); }
std::string to_jpeg(const GreyRaster& raster, std::size_t most_bytes) {
  return encode_jpeg(raster, TJPF_GRAY, TJSAMP_GRAY, most_bytes);
}
std::string to_jpeg(const ColourRaster& raster) {
  return encode_jpeg(raster, TJPF_RGB, TJSAMP_444, SIZE_MAX);
}

GreyRaster grey_from_png(std::string_view bytes, int longest_side) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, decltype(&png_image_free)> reading(&image, &png_image_free);
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0 ||
      std::cmp_greater(std::max(image.width, image.height), longest_side)) {
    return {};
  }
  image.format = PNG_FORMAT_GRAY;
  GreyRaster raster(static_cast<int>(image.width), static_cast<int>(image.height));
  const bool is_whole =
      png_image_finish_read(&image, nullptr, raster.pixels.data(), 0, nullptr) != 0;
  return is_whole ? raster : GreyRaster();
}

}  // namespace ninefold::report
