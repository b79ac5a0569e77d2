#include "pipeline/io/transform_file.h"

#include <array>
#include <cmath>
#include <utility>

#include "pipeline/io/grids.h"
#include "pipeline/io/itk_module.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"
#include "pipeline/io/transform_formats.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using enum TransformFormat;
using Label = std::pair<std::string_view, TransformFormat>;

constexpr std::size_t kMaxTextBytes = 1 << 20;

constexpr std::array<Label, 6> kPrefixes = {{{"itk:", itk_text},
                                             {"fsl:", fsl},
                                             {"niftyreg:", niftyreg},
                                             {"greedy:", niftyreg},
                                             {"lta:", freesurfer},
                                             {"afni:", afni}}};
constexpr std::array<Label, 10> kSuffixes = {{{".tfm", itk_text},
                                              {".itk.txt", itk_text},
                                              {".itk.mat", itk_binary},
                                              {".h5", itk_hdf5},
                                              {".hdf5", itk_hdf5},
                                              {".fsl.mat", fsl},
                                              {".niftyreg.txt", niftyreg},
                                              {".greedy.mat", niftyreg},
                                              {".lta", freesurfer},
                                              {".1d", afni}}};

bool is_itk(TransformFormat format) { return format <= itk_hdf5; }

std::optional<Label> prefix_of(std::string_view name) {
  for (const Label& prefix : kPrefixes) {
    if (lower_case(name).starts_with(prefix.first)) {
      return prefix;
    }
  }
  return std::nullopt;
}

std::optional<TransformFormat> stated_format(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto prefix = prefix_of(name);
  if (prefix && (prefix->second != itk_text || lower.ends_with(".mat"))) {
    return prefix->second == itk_text ? itk_binary : prefix->second;
  }
  for (const auto& [suffix, format] : kSuffixes) {
    if (lower.ends_with(suffix) && (!prefix || is_itk(format))) {
      return format;
    }
  }
  return prefix ? std::optional(itk_text) : std::nullopt;
}

/// FSL's millimetres: voxels times their size, with x reversed in a right-handed image.
Affine fsl_from_world(const Grid& grid) {
  Affine fsl_from_index(Eigen::Scaling(grid.spacing_mm()));
  if (grid.world_from_index.linear().determinant() > 0) {
    fsl_from_index(0, 3) = static_cast<double>(grid.size[0] - 1) * fsl_from_index(0, 0);
    fsl_from_index(0, 0) *= -1;
  }
  return fsl_from_index * grid.world_from_index.inverse();
}

/// AFNI turns an oblique grid about its first voxel until it is square to the world's axes.
Affine afni_from_world(const Grid& grid) {
  Affine afni_from_index = grid.world_from_index;
  afni_from_index.linear() = nearest_world_axes(grid) * grid.spacing_mm().asDiagonal();
  return afni_from_index * grid.world_from_index.inverse();
}

std::pair<Grid, Grid> both_grids(const ImagePair& images, TransformFormat format,
                                 const fs::path& path) {
  if (!images.fixed || !images.moving) {
    refuse(path,
           "{} files depend on the two images that were registered. Name them with --fixed "
           "and --moving",
           format_name(format));
  }
  return {*images.fixed, *images.moving};
}

/// The coordinates in which a bare matrix gives points of each image.
struct Coordinates {
  Affine fixed_from_world = flip_xy();
  Affine moving_from_world = flip_xy();
};

Coordinates coordinates_of(TransformFormat format, const ImagePair& images, const fs::path& path) {
  if (format == niftyreg) {
    return {};
  }
  const auto [fixed, moving] = both_grids(images, format, path);
  const auto from_world = format == fsl ? fsl_from_world : afni_from_world;
  return {.fixed_from_world = from_world(fixed), .moving_from_world = from_world(moving)};
}

Affine parse_bare_matrix(std::string_view text, TransformFormat format, const ImagePair& images,
                         const fs::path& path) {
  if (format == afni && text.find("3dAllineate parameters") != std::string_view::npos) {
    refuse(path, "it holds AFNI's parameters, not a matrix. Use the file from -1Dmatrix_save");
  }
  const Affine stored = parse_matrix(text, path);
  const auto [fixed, moving] = coordinates_of(format, images, path);
  return moving.inverse() * (format == fsl ? stored.inverse() : stored) * fixed;
}

void require_invertible(const Affine& matrix, const fs::path& path) {
  const double volume = matrix.linear().determinant() / matrix.linear().colwise().norm().prod();
  if (!matrix.matrix().allFinite() || !(std::abs(volume) > 1e-9) ||
      !matrix.inverse().matrix().allFinite()) {
    refuse(path, "its matrix is singular or not finite, so it is no transform between volumes");
  }
}

TransformFile parse_text(std::string_view bytes, std::optional<TransformFormat> stated,
                         const ImagePair& images, const fs::path& path) {
  const std::string text = clean_text(bytes, path);
  if (trim(text).empty()) {
    refuse_damaged(path, "it is empty");
  }
  if (is_itk_text(text)) {
    return {.moving_from_fixed = itk_matrix(parse_itk_text(text, path), path), .images = {}};
  }
  if (stated == freesurfer || is_lta(text)) {
    return parse_lta(text, path);
  }
  if (!stated || is_itk(*stated)) {
    parse_matrix(text, path);
    refuse(path,
           "a bare matrix does not say whose it is, and each tool means something else by "
           "it. Name it as fsl:{0}, niftyreg:{0}, greedy:{0} or afni:{0}",
           path.string());
  }
  return {.moving_from_fixed = parse_bare_matrix(text, *stated, images, path),
          .format = *stated,
          .images = {}};
}

/// ITK's two binary formats, by their first bytes. A MATLAB 4 file has no signature, but its first
/// variable is named after the transform.
std::optional<TransformFormat> binary_format(std::string_view bytes) {
  constexpr std::size_t kNameByte = 20;
  if (bytes.starts_with("\x89HDF")) {
    return itk_hdf5;
  }
  if (bytes.size() > kNameByte && bytes.substr(0, 4).find('\0') != std::string_view::npos &&
      bytes.substr(kNameByte, 64).find("Transform") != std::string_view::npos) {
    return itk_binary;
  }
  return std::nullopt;
}

}  // namespace

std::string_view format_name(TransformFormat format) {
  constexpr std::array<std::string_view, 7> kNames = {
      "ITK text", "ITK binary", "ITK HDF5", "FSL", "NiftyReg or greedy", "FreeSurfer LTA", "AFNI"};
  return kNames.at(static_cast<std::size_t>(format));
}

fs::path transform_path(std::string_view name) {
  const auto prefix = prefix_of(name);
  return name.substr(prefix ? prefix->first.size() : 0);
}

TransformFormat check_transform_name(std::string_view name) {
  if (const auto format = stated_format(name)) {
    return *format;
  }
  refuse(name,
         "the name does not say which transform format to write. End it with .tfm, .h5, "
         ".itk.mat, .fsl.mat, .niftyreg.txt, .lta or .1D, or give it as itk:{0}, fsl:{0}, "
         "niftyreg:{0}, greedy:{0} or afni:{0}",
         name);
}

bool is_transform(std::string_view name) {
  const std::string lower = lower_case(name);
  if (stated_format(name) || lower.ends_with(".mat") || lower.ends_with(".txt")) {
    return true;
  }
  if (std::error_code error; !fs::is_regular_file(name, error)) {
    return false;
  }
  const std::string start = read_start(name, 1024);
  return binary_format(start) == itk_binary || is_itk_text(start) || is_lta(start);
}

TransformFile parse_transform(std::string_view bytes, std::optional<TransformFormat> stated,
                              const ImagePair& images, const fs::path& path) {
  TransformFile file = parse_text(bytes, stated, images, path);
  require_invertible(file.moving_from_fixed, path);
  return file;
}

TransformFile read_transform(std::string_view name, const ImagePair& images) {
  const fs::path path = transform_path(name);
  const std::string bytes = read_start(path, kMaxTextBytes + 1);
  TransformFile file;
  if (const auto format = binary_format(bytes)) {
    const ItkModule& itk = itk_module();
    file.format = *format;
    file.moving_from_fixed = itk_matrix(
        format == itk_hdf5 ? itk.read_hdf5_transform(path) : itk.read_binary_transform(path), path);
    require_invertible(file.moving_from_fixed, path);
  } else if (bytes.size() > kMaxTextBytes || bytes.starts_with("\x1f\x8b") ||
             lower_case(name).ends_with(".nii")) {
    refuse(path,
           "it is an image, or over the 1 MB limit for a linear transform. Non-linear "
           "transforms (warps) are not read; apply one with the tool that made it");
  } else {
    file = parse_transform(bytes, stated_format(name), images, path);
  }
  if (images.fixed) {
    file.images.fixed = images.fixed;
    file.images.fixed_path = images.fixed_path;
  }
  if (images.moving) {
    file.images.moving = images.moving;
    file.images.moving_path = images.moving_path;
  }
  return file;
}

void write_transform(std::string_view name, const Affine& moving_from_fixed,
                     const ImagePair& images) {
  const TransformFormat format = check_transform_name(name);
  const fs::path path = transform_path(name);
  require_invertible(moving_from_fixed, path);
  if (is_itk(format)) {
    const ItkRecord record = itk_record(moving_from_fixed);
    if (format == itk_text) {
      write_file(path, itk_record_text(record));
    } else {
      const ItkModule& itk = itk_module();
      write_file(path,
                 format == itk_hdf5 ? itk.hdf5_transform(record) : itk.binary_transform(record));
    }
  } else if (format == freesurfer) {
    both_grids(images, format, path);
    write_file(path, lta_text(moving_from_fixed, images));
  } else {
    const auto [fixed, moving] = coordinates_of(format, images, path);
    const Affine forward = moving * moving_from_fixed * fixed.inverse();
    write_file(path, format == afni
                         ? matrix_text(forward, 3, ' ')
                         : matrix_text(format == fsl ? forward.inverse() : forward, 4, '\n'));
  }
}

}  // namespace ninefold::io
