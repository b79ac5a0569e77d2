// ITK's TIFF library itself, since the wrapper takes a truncated stack for a shorter one and
// ImageJ's channels for slices.
#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstring>
#include <memory>

#include "pipeline/io/itk/readers.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io::itk_side {
namespace {

struct PageShape {
  std::int64_t width = 0;
  std::int64_t height = 0;
  VoxelType type = VoxelType::uint8;
  bool operator==(const PageShape&) const = default;
};

/// An open file whose errors are thrown, not printed.
class TiffFile {
 public:
  explicit TiffFile(const fs::path& path) : path_(path) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_message, nullptr);
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options));
    TIFFOpenOptionsFree(options);
    check(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  template <typename T>
  [[nodiscard]] T field(std::uint32_t tag, T fallback = {}) const {
    TIFFGetFieldDefaulted(tiff_.get(), tag, &fallback);
    return fallback;
  }

  /// Calls `visit` at each page but the thumbnails.
  template <typename Visit>
  void for_each_page(const Visit& visit) {
    while (true) {
      if ((field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
        visit();
      }
      if (TIFFLastDirectory(tiff_.get()) != 0) {
        check(error_.find("link") == std::string::npos);
        return;
      }
      check(TIFFReadDirectory(tiff_.get()) != 0);
    }
  }

  [[nodiscard]] PageShape shape() const {
    if (field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != 1) {
      refuse_non_scalar(path_, "colours");
    }
    const auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const std::string_view kind = format == SAMPLEFORMAT_INT ? "int" : "uint";
    const int bits = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const bool floating = format == SAMPLEFORMAT_IEEEFP;
    if (format > SAMPLEFORMAT_IEEEFP || !std::has_single_bit(unsigned(bits)) || bits > 64 ||
        bits < (floating ? 32 : 8)) {
      refuse(path_, "its {}-bit samples are not supported. Save it with 8, 16 or 32 bits", bits);
    }
    return {.width = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
            .height = field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
            .type = parse_voxel_type(std::format("{}{}", floating ? "float" : kind, bits))};
  }

  void read_page(const Voxels& page) {
    if (TIFFIsTiled(tiff_.get()) != 0) {
      read_tiles(page);
      return;
    }
    auto left = page.bytes();
    for (std::uint32_t strip = 0; !left.empty(); ++strip) {
      const tmsize_t got = TIFFReadEncodedStrip(tiff_.get(), strip, left.data(), std::ssize(left));
      check(got > 0);
      left = left.subspan(static_cast<std::size_t>(got));
    }
  }

  [[nodiscard]] VoxelRun first_strip() const {
    return {.file = path_,
            .offset = static_cast<std::int64_t>(TIFFGetStrileOffset(tiff_.get(), 0)),
            .big_endian = TIFFIsBigEndian(tiff_.get()) != 0};
  }

 private:
  static int keep_message(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format,
                          va_list values) {
    if (kept != nullptr) {
      std::array<char, 200> text{};
      std::vsnprintf(text.data(), text.size(), format, values);
      *static_cast<std::string*>(kept) = text.data();
    }
    return 1;
  }

  void check(bool good) const {
    if (!good) {
      refuse_damaged(path_, "it is truncated or corrupt (" + error_ + ")");
    }
  }

  void read_tiles(const Voxels& page) {
    const PageShape whole = shape();
    const std::int64_t width = field<std::uint32_t>(TIFFTAG_TILEWIDTH);
    const std::int64_t height = field<std::uint32_t>(TIFFTAG_TILELENGTH);
    const Voxels tile(page.type(), width * height);
    check(std::ssize(tile.bytes()) == TIFFTileSize(tiff_.get()));
    for (std::int64_t y = 0; y < whole.height; y += height) {
      for (std::int64_t x = 0; x < whole.width; x += width) {
        check(TIFFReadTile(tiff_.get(), tile.bytes().data(), x, y, 0, 0) > 0);
        const std::int64_t count = std::min(width, whole.width - x);
        for (std::int64_t row = 0; row < std::min(height, whole.height - y); ++row) {
          std::ranges::copy(tile.slice(row * width, count).bytes(),
                            page.slice(((y + row) * whole.width) + x, count).bytes().begin());
        }
      }
    }
  }

  fs::path path_;
  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

/// What ImageJ (`key=value` lines) or OME (`Key="value"`) says of the stack.
class Description {
 public:
  explicit Description(const char* text) : text_(text != nullptr ? text : "") {}

  [[nodiscard]] std::string_view text(const std::string& key) const {
    for (const std::string& mark : {'\n' + key + '=', ' ' + key + "=\""}) {
      if (const auto at = text_.find(mark); at != std::string::npos) {
        const auto rest = std::string_view(text_).substr(at + mark.size());
        return rest.substr(0, rest.find_first_of("\n\""));
      }
    }
    return {};
  }
  [[nodiscard]] double number(const std::string& key, double fallback) const {
    return to_number(text(key)).value_or(fallback);
  }
  [[nodiscard]] std::int64_t count(const std::string& key) const {
    return static_cast<std::int64_t>(std::clamp(number(key, 1), 1.0, 1e9));
  }

 private:
  std::string text_;
};

/// In mm, and zero where unknown. The resolution tags alone are mostly a printer's 72 dpi.
Vector3 stated_spacing(const TiffFile& file, const Description& description) {
  if (const auto unit = unit_in_mm(description.text("unit"))) {
    const auto unit_of = [&](const char* key) {
      return unit_in_mm(description.text(key)).value_or(*unit);
    };
    return {*unit / file.field<float>(TIFFTAG_XRESOLUTION, 1),
            unit_of("yunit") / file.field<float>(TIFFTAG_YRESOLUTION, 1),
            unit_of("zunit") * description.number("spacing", 0)};
  }
  const auto ome = [&](const std::string& key) {
    const std::string_view unit = description.text(key + "Unit");
    return description.number(key, 0) * unit_in_mm(unit.empty() ? "um" : unit).value_or(0);
  };
  return {ome("PhysicalSizeX"), ome("PhysicalSizeY"), ome("PhysicalSizeZ")};
}

std::int64_t count_pages(const std::vector<fs::path>& files, const PageShape& shape) {
  std::int64_t pages = 0;
  for (const fs::path& path : files) {
    TiffFile file(path);
    file.for_each_page([&] {
      if (file.shape() != shape) {
        refuse(path,
               "one of its pages differs in size or type from the stack's first. Remove what "
               "does not belong to the stack");
      }
      ++pages;
    });
  }
  if (files.size() > 1 && pages != std::ssize(files)) {
    refuse(files[0].parent_path(), "the folder holds TIFF stacks, not single slices. Name one");
  }
  return pages;
}

}  // namespace

ImageSource open_tiff(const std::vector<fs::path>& files) {
  const TiffFile first(files.front());
  const PageShape shape = first.shape();
  const Description description(first.field<const char*>(TIFFTAG_IMAGEDESCRIPTION));
  if (description.count("channels") > 1 || description.count("SizeC") > 1) {
    refuse_non_scalar(files.front(), "several channels");
  }
  ImageSource source;
  std::int64_t pages = count_pages(files, shape);
  if (pages == 1 && description.count("images") > 1 &&
      first.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE) {
    pages = description.count("images");  // Past 4 GB, ImageJ lists only the first page.
    source.voxels = first.first_strip();
  } else {
    source.voxels = [files, shape, pages] {
      const std::int64_t area = shape.width * shape.height;
      Voxels voxels(shape.type, area * pages);
      std::int64_t page = 0;
      for (const fs::path& path : files) {
        TiffFile file(path);
        file.for_each_page([&] { file.read_page(voxels.slice(area * page++, area)); });
      }
      return voxels;
    };
  }
  ImageHeader& header = source.header;
  header.format = "TIFF";
  header.files = files;
  header.type = shape.type;
  // A plain stack is often labelled as frames of one slice.
  if (const auto slices = std::max(description.count("slices"), description.count("SizeZ"));
      slices > 1 && pages % slices == 0) {
    header.frames = pages / slices;
    header.frame_step_s = description.number("finterval", 1);
  }
  header.grid.size = {shape.width, shape.height, pages / header.frames};
  const Vector3 spacing = stated_spacing(first, description);
  source.has_spacing = spacing.allFinite() && spacing.minCoeff() > 0;
  if (source.has_spacing) {
    header.grid.world_from_index.scale(spacing);
    source.itk_differs = "they do not read the voxel size that ImageJ or OME recorded";
  }
  return source;
}

}  // namespace ninefold::io::itk_side
