// ITK's writers lose form codes and shear, compress on one thread and report success on a full
// disk. Each of these formats is a short header and then the voxels, so they are written here.
#include "pipeline/io/image/image_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

#include "pipeline/io/base/compression.h"
#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/dicom/series_writer.h"
#include "pipeline/io/image/image_file.h"
#include "pipeline/io/image/intensities.h"
#include "pipeline/io/image/nifti.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kNiftiMaxAxis = std::numeric_limits<std::int16_t>::max();

/// Its frames are the parts of a vector, which are given as the format orders them.
bool is_vector_image(const ImageHeader& header) {
  return header.frames > 1 && header.annotations.intent.code == Intent::kVectors;
}

/// An image's axes with time as the fourth, the way ITK writes and reads a 4-D NRRD or MetaImage.
struct SpaceTime {
  SpaceTime(const ImageHeader& header, bool with_time) : rank(with_time ? 4 : 3) {
    const Grid& grid = header.grid;
    size << grid.size[0], grid.size[1], grid.size[2], header.frames;
    steps.topLeftCorner<3, 3>() = grid.world_from_index.linear();
    steps(3, 3) = header.frame_step_s;
    origin.head<3>() = grid.world_from_index.translation();
  }
  template <typename T>
  [[nodiscard]] std::string list(const Eigen::Vector4<T>& values, char separator) const {
    std::string text = formatted("{}", values[0]);
    for (int i = 1; i < rank; ++i) {
      text += formatted("{}{}", separator, values[i]);
    }
    return text;
  }

  int rank;
  Eigen::Vector4<std::int64_t> size;
  Eigen::Matrix4d steps = Eigen::Matrix4d::Zero();
  Eigen::Vector4d origin = Eigen::Vector4d::Zero();
};

/// A gradient's squared length is its share of the largest b-value.
std::string nrrd_diffusion_lines(const Diffusion& table) {
  const auto& [directions, b_values, problem] = table;
  double nominal = 0;
  for (std::size_t frame = 0; frame < b_values.size(); ++frame) {
    nominal = std::max(nominal, directions[frame].isZero(0) ? 0 : b_values[frame]);
  }
  std::string lines = formatted(
      "measurement frame: (1,0,0) (0,1,0) (0,0,1)\nmodality:=DWMRI\nDWMRI_b-value:={:.9g}\n",
      nominal);
  bool loses_some = false;
  for (std::size_t frame = 0; frame < b_values.size(); ++frame) {
    const double length = nominal > 0 ? std::sqrt(b_values[frame] / nominal) : 0;
    const Vector3 gradient = length * directions[frame].normalized();
    lines += formatted("DWMRI_gradient_{:04}:={}\n", frame, number_line({gradient.data(), 3}));
    loses_some = loses_some || (gradient.isZero(0) && b_values[frame] != 0);
  }
  return loses_some ? formatted("{}{}:={}\n", lines, kNrrdBValues, number_line(b_values)) : lines;
}

std::string nrrd_key_lines(const Annotations& annotations) {
  return (annotations.orientation_is_guess ? "Ninefold_orientation:=guessed\n" : "") +
         (annotations.diffusion.empty() ? "" : nrrd_diffusion_lines(annotations.diffusion));
}

std::string nrrd_preamble(const ImageHeader& header) {
  // The frames of a diffusion series are a list, with no direction. So are those with no step.
  const bool is_list = !header.annotations.diffusion.empty() || is_vector_image(header) ||
                       (header.frames > 1 && !header.annotations.has_frame_step);
  const SpaceTime axes(header, header.frames > 1 && !is_list);
  std::string sizes = axes.list(axes.size, ' ');
  std::string directions;
  std::string kinds;
  for (int i = 0; i < axes.rank; ++i) {
    directions += formatted(" ({})", axes.list<double>(axes.steps.col(i), ','));
    kinds += " domain";
  }
  if (is_vector_image(header)) {
    sizes = formatted("{} {}", header.frames, sizes);
    directions = " none" + directions;
    kinds = " vector" + kinds;
  } else if (is_list) {
    sizes += formatted(" {}", header.frames);
    directions += " none";
    kinds += " list";
  }
  const std::string_view floating = header.type == VoxelType::float32 ? "float" : "double";
  return formatted(
      "NRRD000{}\ntype: {}\ndimension: {}\n{}\nsizes: {}\nspace directions:{}\nkinds:{}\n"
      "endian: little\nencoding: gzip\nspace origin: ({})\n{}\n",
      is_list ? 5 : 4, is_integer(header.type) ? type_name(header.type) : floating,
      is_list ? 4 : axes.rank,
      axes.rank == 3 ? "space: left-posterior-superior" : "space dimension: 4", sizes, directions,
      kinds, axes.list(axes.origin, ','), nrrd_key_lines(header.annotations));
}

/// MetaImage must give every axis a step, so a key of ours says that this one means nothing.
std::string metaimage_key_lines(const ImageHeader& header) {
  if (is_vector_image(header)) {
    return formatted("ElementNumberOfChannels = {}\n", header.frames);
  }
  return header.frames > 1 && !header.annotations.has_frame_step
             ? formatted("{} = unknown\n", kMetaFrameStep)
             : "";
}

std::string metaimage_preamble(const ImageHeader& header) {
  constexpr std::array kElementTypes = {"UCHAR", "CHAR",       "USHORT",    "SHORT", "UINT",
                                        "INT",   "ULONG_LONG", "LONG_LONG", "FLOAT", "DOUBLE"};
  const SpaceTime axes(header, header.frames > 1 && !is_vector_image(header));
  std::string directions;
  for (int i = 0; i < axes.rank; ++i) {
    directions += ' ' + axes.list<double>(axes.steps.col(i).normalized(), ' ');
  }
  return formatted(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = False\nTransformMatrix ={}\nOffset = {}\nElementSpacing = {}\n"
      "DimSize = {}\n{}ElementType = MET_{}\nElementDataFile = LOCAL\n",
      axes.rank, directions, axes.list(axes.origin, ' '),
      axes.list<double>(axes.steps.colwise().norm(), ' '), axes.list(axes.size, ' '),
      metaimage_key_lines(header), kElementTypes.at(static_cast<std::size_t>(header.type)));
}

template <typename T>
void put_big_endian(std::string& bytes, T value) {
  const auto little = std::bit_cast<std::array<char, sizeof value>>(value);
  bytes.append(little.rbegin(), little.rend());
}

std::string mgh_preamble(const ImageHeader& header) {
  // A type's code is its place here. Code 2 is not in use.
  constexpr std::array kTypes = {VoxelType::uint8, VoxelType::int32, VoxelType::int64,
                                 VoxelType::float32, VoxelType::int16};
  const auto [nx, ny, nz] = header.grid.size;
  const std::int64_t type = std::ranges::find(kTypes, header.type) - kTypes.begin();
  std::string bytes;
  for (const auto value : std::array<std::int64_t, 7>{1, nx, ny, nz, header.frames, type, 0}) {
    put_big_endian(bytes, static_cast<std::int32_t>(value));
  }
  put_big_endian(bytes, std::int16_t{1});  // The geometry that follows is valid.
  const Affine ras = flip_xy() * header.grid.world_from_index;
  Eigen::Matrix<double, 3, 5> geometry;
  geometry.col(0) = header.grid.spacing_mm();
  geometry.middleCols<3>(1) = ras.linear().colwise().normalized();
  geometry.col(4) = ras * Vector3(Eigen::Vector3<std::int64_t>(nx, ny, nz).cast<double>() / 2);
  for (const double value : geometry.reshaped()) {
    put_big_endian(bytes, static_cast<float>(value));
  }
  bytes.resize(kMghHeaderBytes);
  return bytes;
}

/// The time step in ms, then the flip angle, echo time, inversion time and field of view.
std::string mgh_footer(const ImageHeader& header) {
  std::string bytes;
  const bool has_step = header.frames > 1 && header.annotations.has_frame_step;
  put_big_endian(bytes, has_step ? static_cast<float>(header.frame_step_s * 1e3) : 0.0F);
  bytes.resize(5 * sizeof(float));
  return bytes;
}

/// Only NIfTI holds a rescale, and MGH has four types.
ImageHeader as_written(ImageHeader header, ImageFormat format) {
  if (format != ImageFormat::nifti) {
    header.type = header.value_type();
    header.rescale = {};
  }
  if (format == ImageFormat::mgh && header.type != VoxelType::uint8) {
    const bool small = header.type == VoxelType::int8 || header.type == VoxelType::int16;
    const VoxelType whole = small ? VoxelType::int16 : VoxelType::int32;
    header.type = is_integer(header.type) ? whole : VoxelType::float32;
  }
  return header;
}

/// Of the values that MGH's types would change, only those that are measured may be rounded.
void require_mgh_holds(const Voxels& voxels, const Rescale& rescale, VoxelType type,
                       const fs::path& path) {
  const bool is_narrowed = type == VoxelType::int32 ? is_integer(voxels.type())
                                                    : voxels.type() == VoxelType::float64 &&
                                                          looks_like_labels(voxels, rescale);
  if (is_narrowed && value_lost_in(type, voxels, rescale)) {
    refuse(path, "MGH cannot hold these values, which pass {}. Write NIfTI",
           type == VoxelType::int32 ? "32-bit integers" : "the digits of float32");
  }
}

bool fits_int16(const Voxels& voxels, const Rescale& rescale) {
  return visit_type(voxels.type(), [&]<typename T>(T) {
    return std::ranges::all_of(voxels.as<T>(), [&](T stored) {
      return std::abs((rescale.slope * double(stored)) + rescale.intercept + 0.5) < 32768;
    });
  });
}

void require_nifti_axis(std::int64_t length, const fs::path& path) {
  if (length > kNiftiMaxAxis) {
    refuse(path, "NIfTI holds at most {} voxels along an axis, and this image has {}. Write .nrrd",
           kNiftiMaxAxis, length);
  }
}

/// Writes a file's parts in order, and converts voxels a piece at a time.
class ImageWriter {
 public:
  ImageWriter(const fs::path& path, const ImageHeader& header, OutputSet* set)
      : path_(path),
        format_(output_format(path)),
        header_(as_written(header, format_.format)),
        file_(path, set) {
    switch (format_.format) {
      case ImageFormat::nifti:
        require_nifti_axis(std::max(std::ranges::max(header.grid.size), header.frames), path);
        start_stream(nifti_preamble(header_));
        break;
      case ImageFormat::nrrd:
        file_.append(nrrd_preamble(header_));
        start_stream("");
        break;
      case ImageFormat::metaimage:
        if (header.frames > 1 && header.annotations.has_uneven_frames) {
          refuse(path,
                 "MetaImage must state one time step, and these frames are unevenly spaced. Write "
                 "NIfTI or NRRD");
        }
        start_stream(metaimage_preamble(header_));
        break;
      case ImageFormat::mgh:
        start_stream(mgh_preamble(header_));
        break;
      case ImageFormat::dicom:
        throw std::logic_error("a DICOM series is not one file");
    }
  }

  /// `rescale` turns `voxels` into the image's values.
  void append(const Voxels& voxels, const Rescale& rescale) {
    const Rescale change = rescale == header_.rescale ? Rescale{} : rescale;
    const bool mgh = format_.format == ImageFormat::mgh;
    if (!mgh && voxels.type() == header_.type && change.is_identity()) {
      put(voxels.bytes());
      return;
    }
    if (mgh) {
      require_mgh_holds(voxels, change, header_.type, path_);
    }
    const Voxels buffer(header_.type, std::min<std::int64_t>(voxels.count(), 1 << 24));
    for (std::int64_t first = 0; first < voxels.count(); first += buffer.count()) {
      const Voxels piece = buffer.slice(0, std::min(buffer.count(), voxels.count() - first));
      convert(voxels.slice(first, piece.count()), change, piece);
      if (mgh) {
        swap_bytes(piece);
      }
      put(piece.bytes());
    }
  }

  void commit() {
    if (format_.format == ImageFormat::mgh) {
      const std::string footer = mgh_footer(header_);
      put(std::as_bytes(std::span(footer)));
    }
    if (gzip_) {
      gzip_->finish();
    }
    file_.commit();
  }

 private:
  void start_stream(const std::string& preamble) {
    if (format_.compressed) {
      gzip_.emplace(file_);
    }
    put(std::as_bytes(std::span(preamble)));
  }
  void put(std::span<const std::byte> bytes) { gzip_ ? gzip_->append(bytes) : file_.append(bytes); }

  fs::path path_;
  OutputFormat format_;
  ImageHeader header_;
  OutputFile file_;
  std::optional<GzipWriter> gzip_;
};

}  // namespace

std::string number_line(std::span<const double> numbers) {
  std::string line;
  for (const double number : numbers) {
    line += formatted("{}{:.9g}", line.empty() ? "" : " ", (std::round(number * 1e9) / 1e9) + 0.0);
  }
  return line;
}

OutputFormat output_format(const fs::path& path) {
  using enum ImageFormat;
  constexpr std::array<std::pair<std::string_view, OutputFormat>, 6> kEndings = {{
      {".nii", {.format = nifti, .compressed = false}},
      {".nii.gz", {.format = nifti, .compressed = true}},
      {".nrrd", {.format = nrrd, .compressed = true}},
      {".mha", {.format = metaimage, .compressed = false}},
      {".mgh", {.format = mgh, .compressed = false}},
      {".mgz", {.format = mgh, .compressed = true}},
  }};
  if (series_folder(path)) {
    return {.format = dicom, .compressed = false};
  }
  const std::string name = lower_case(path.filename().string());
  for (const auto& [ending, format] : kEndings) {
    if (name.ends_with(ending)) {
      return format;
    }
  }
  const bool pair = name.ends_with(".mhd") || name.ends_with(".nhdr") || name.ends_with(".hdr") ||
                    name.ends_with(".img");
  refuse(path, "{}. End the name with .nii.gz, .nii, .nrrd, .mha, .mgz or .mgh, or give dicom:DIR",
         pair ? "an image in two files is not written, since it cannot be replaced in one step"
              : "the name does not give an image format that is written");
}

void check_image_name(const fs::path& path, const std::optional<Grid>& grid) {
  if (output_format(path).format == ImageFormat::nifti && grid) {
    require_nifti_axis(std::ranges::max(grid->size), path);
  }
}

void write_frames(const fs::path& path, const ImageHeader& header, const FrameSource& frame,
                  OutputSet* set) {
  if (series_folder(path)) {
    write_series(path, header, frame, set);
    return;
  }
  Voxels voxels = frame(0);
  // NIfTI holds a series' own steps, whatever its later frames may come to.
  const bool keeps_steps = is_integer(header.type) && header.frames > 1 &&
                           output_format(path).format == ImageFormat::nifti;
  const bool is_rounded = header.is_rounded && !is_integer(header.value_type()) && !keeps_steps &&
                          fits_int16(voxels, header.rescale);
  ImageHeader written = header;
  if (is_rounded) {
    written.type = VoxelType::int16;
    written.rescale = {};
  }
  ImageWriter writer(path, written, set);
  for (std::int64_t i = 0; i < header.frames; ++i) {
    if (i > 0) {
      voxels = {};
      voxels = frame(i);
    }
    if (is_rounded && i > 0 && !fits_int16(voxels, header.rescale)) {
      refuse(path, "frame {} of the CT passes the 16 bits that hold the first. Add --type float32",
             i);
    }
    writer.append(voxels, header.rescale);
  }
  writer.commit();
}

void write_stored(const fs::path& path, const StoredImage& image, OutputSet* set) {
  write_frames(path, image.header, frames_of(image), set);
}

void write_image(const fs::path& path, const Image& image, VoxelType type, const FormCodes& codes,
                 OutputSet* set) {
  ImageHeader header;
  header.grid = image.grid();
  header.type = type;
  header.codes = codes;
  write_stored(path, {.header = header, .voxels = Voxels::view(image.voxels(), VoxelType::float32)},
               set);
}

}  // namespace ninefold::io
