#include "pipeline/io/transform/transform_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/dicom/registration_object.h"
#include "pipeline/io/modules.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/io/transform/foreign_transforms.h"
#include "pipeline/io/transform/frame_transforms.h"
#include "pipeline/io/transform/image_pair.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/io/transform/transform_formats.h"
#include "pipeline/io/transform/transform_names.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using enum TransformFormat;

constexpr std::size_t kMaxTextBytes = 1 << 20;
constexpr std::size_t kMaxWarpTextBytes = 256'000'000;

Affine parse_bare_matrix(std::string_view text, TransformFormat format, const ImagePair& images,
                         const fs::path& path) {
  if (format == afni && text.find("3dAllineate parameters") != std::string_view::npos) {
    refuse(path, "it holds AFNI's parameters, not a matrix. Use the file from -1Dmatrix_save");
  }
  const Affine stored = parse_matrix(text, format == afni ? 3 : 4, path);
  const auto [fixed, moving] = coordinates_of(format, images, path);
  return moving.inverse() * (format == fsl ? stored.inverse() : stored) * fixed;
}

TransformFile itk_file(const std::vector<ItkRecord>& records, TransformFormat format,
                       const fs::path& path) {
  const Mapping mapping = itk_mapping(records, path);
  require_invertible(mapping.first(), path);
  for (const Mapping::Step& step : mapping.steps()) {
    require_invertible(step.then, path);
  }
  TransformFile file{.format = format, .images = {}};
  if (mapping.is_linear()) {
    file.moving_from_fixed = mapping.first();
  } else {
    file.warp = mapping;
  }
  return file;
}

TransformFile parse_text(std::string_view bytes, std::optional<TransformFormat> stated,
                         const ImagePair& images, const fs::path& path) {
  refuse_foreign_transform(bytes, path);
  const std::string text = clean_text(bytes, path);
  if (trim(text).empty()) {
    refuse_damaged(path, "it is empty");
  }
  if (auto file = parse_foreign_transform(text, path)) {
    return *std::move(file);
  }
  if (is_itk_text(text)) {
    return itk_file(parse_itk_text(text, path), itk_text, path);
  }
  if (is_lta(text) || (stated == freesurfer && !is_foreign_transform(text))) {
    return parse_lta(text, path);
  }
  refuse_foreign_transform(text, path);
  if (!stated || is_itk(*stated)) {
    parse_matrix(text, 3, path);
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

TransformFormat check_transform_name(std::string_view name, const ImagePair& images) {
  const TransformFormat format = check_transform_name(name);
  if (depends_on_images(name)) {
    coordinates_of(format, images, transform_path(name));
  } else if (format == dicom) {
    require_two_series(images, name);
  }
  return format;
}

bool is_dicom_transform(std::string_view name) {
  const DicomKind kind = dicom_kind(transform_path(name));
  return kind == DicomKind::registration || kind == DicomKind::deformable;
}

bool is_transform(std::string_view name) {
  const std::string lower = lower_case(name);
  if (is_dicom_transform(name)) {  // Images end in .dcm too.
    return true;
  }
  if (stated_format(name).value_or(dicom) != dicom || lower.ends_with(".mat") ||
      lower.ends_with(".txt")) {
    return true;
  }
  if (std::error_code error; !fs::is_regular_file(name, error)) {
    return false;
  }
  const std::string start = read_start(name, 1024);
  return binary_format(start) == itk_binary || is_itk_text(start) || is_lta(start) ||
         is_foreign_transform(start);
}

void require_invertible(const Affine& matrix, const fs::path& path) {
  const double volume = matrix.linear().determinant() / matrix.linear().colwise().norm().prod();
  if (!matrix.matrix().allFinite() || !(std::abs(volume) > 1e-9) ||
      !matrix.inverse().matrix().allFinite()) {
    refuse(path, "its matrix is singular or not finite, so it is no transform between volumes");
  }
  constexpr double kWidestScale = 1e7;  // Microns taken for metres are within it.
  const Vector3 scales = matrix.linear().colwise().norm();
  if (scales.minCoeff() < 1 / kWidestScale || scales.maxCoeff() > kWidestScale) {
    refuse(path,
           "its matrix is as good as singular: it scales lengths by {:.3g} to {:.3g}, as a "
           "registration that has collapsed does",
           scales.minCoeff(), scales.maxCoeff());
  }
}

TransformFile parse_transform(std::string_view bytes, std::optional<TransformFormat> stated,
                              const ImagePair& images, const fs::path& path) {
  TransformFile file = parse_text(bytes, stated, images, path);
  require_invertible(file.moving_from_fixed, path);
  return file;
}

TransformFile read_transform(std::string_view name, const ImagePair& images) {
  TransformFile file = read_mapping(name, images);
  if (file.warp && file.format == TransformFormat::result) {
    refuse(
        transform_path(name),
        "this result is non-linear, and only a matrix will do here. For its linear part, name {}",
        (file.parts.front().parent_path() / "transform.tfm").string());
  }
  if (file.warp) {
    refuse_warp(transform_path(name));
  }
  return file;
}

TransformFile read_mapping(std::string_view name, const ImagePair& images) {
  if (is_identity(name)) {
    return {.images = images};
  }
  const fs::path path = transform_path(name);
  if (names_result(name)) {
    TransformFile file = read_result(path);
    file.images = images;
    return file;
  }
  refuse_frame_transforms(name);
  const std::string bytes = read_start(path, kMaxTextBytes + 1);
  TransformFile file;
  if (names_field(name)) {
    file = read_field(name, images);
  } else if (stated_format(name) == dicom || is_dicom_transform(name) ||
             may_be_dicom(bytes.substr(0, 132))) {
    file = read_registration_object(path, images);
    require_invertible(file.moving_from_fixed, path);
  } else if (const auto format = binary_format(bytes)) {
    const ItkModule& itk = itk_module();
    file = itk_file(
        format == itk_hdf5 ? itk.read_hdf5_transform(path) : itk.read_binary_transform(path),
        *format, path);
  } else if (bytes.size() > kMaxTextBytes && bytes.starts_with("#Insight Transform File") &&
             fs::file_size(path) <= kMaxWarpTextBytes) {
    file = parse_transform(read_start(path, kMaxWarpTextBytes), stated_format(name), images, path);
  } else if (bytes.size() > kMaxTextBytes || bytes.starts_with("\x1f\x8b")) {
    refuse(path,
           "it is compressed, or over the limit for text, which is 1 MB, and 256 MB for ITK's. "
           "Warps that are images must end in .nii.gz, .nii, .nrrd or .mha");
  } else {
    file = parse_transform(bytes, stated_format(name), images, path);
  }
  file.images = images.or_else(file.images);
  return file;
}

Mapping read_joined(std::span<const ChainLink> links, const ImagePair& ends) {
  // The images between the links cancel out, so the fixed one may stand in for them all.
  ImagePair inner = ends;
  inner.moving = ends.fixed;
  inner.moving_fsl = ends.fixed_fsl;
  Mapping moving_from_fixed;
  for (const ChainLink& link : links) {
    if (stated_format(link.name) != stated_format(links.front().name)) {
      refuse(transform_path(link.name),
             "FSL and AFNI matrices cannot share a chain, since the image between them is unknown. "
             "Turn each into a .tfm with `ninefold convert` first");
    }
    const ImagePair& images = &link == &links.back() ? ends : inner;
    const ImagePair own = link.inverse ? images.swapped() : images;
    const bool starts_at_end = &link == (link.inverse ? &links.back() : links.data());
    Mapping step;
    if (names_field(link.name) && stated_format(link.name) == fsl && !starts_at_end) {
      const fs::path path = transform_path(link.name);
      const auto [fixed, moving] = coordinates_of(fsl, own, path);
      step = read_fsl_field(path, fixed, moving).mapping();
    } else {
      step = read_mapping(link.name, own).mapping();
    }
    moving_from_fixed = (link.inverse ? step.inverse() : step) * moving_from_fixed;
  }
  return moving_from_fixed;
}

std::string matrix_file_text(TransformFormat format, const Affine& moving_from_fixed,
                             const ImagePair& images, const fs::path& path) {
  const auto [fixed, moving] = coordinates_of(format, images, path);
  const Affine forward = moving * moving_from_fixed * fixed.inverse();
  return format == afni ? matrix_text(forward, 3, ' ')
                        : matrix_text(format == fsl ? forward.inverse() : forward, 4, '\n');
}

void write_transform(std::string_view name, const Affine& moving_from_fixed,
                     const ImagePair& images, OutputSet* set) {
  const TransformFormat format = check_transform_name(name);
  const fs::path path = transform_path(name);
  require_invertible(moving_from_fixed, path);
  if (is_itk(format)) {
    const ItkRecord record = itk_record(moving_from_fixed);
    if (format == itk_text) {
      write_file(path, itk_record_text({record}), set);
    } else {
      const ItkModule& itk = itk_module();
      write_file(path,
                 format == itk_hdf5 ? itk.hdf5_transform(record) : itk.binary_transform(record),
                 set);
    }
  } else if (format == dicom) {
    require_two_series(images, path);
    protect_dicom(path);
    write_file(path,
               dicom_module().registration_bytes(
                   *images.fixed_dicom, *images.moving_dicom, moving_from_fixed.inverse(),
                   images.standing.between(images.fixed_dicom, images.moving_dicom)),
               set);
  } else if (format == freesurfer) {
    both_grids(images, format, path);
    write_file(path, lta_text(moving_from_fixed, images), set);
  } else {
    write_file(path, matrix_file_text(format, moving_from_fixed, images, path), set);
  }
}

void write_mapping(std::string_view name, const Mapping& moving_from_fixed, const ImagePair& images,
                   const std::optional<ImageHeader>& nodes, OutputSet* set) {
  if (names_field(name)) {
    write_field(name, moving_from_fixed, images, nodes, set);
  } else if (moving_from_fixed.is_linear()) {
    write_transform(name, moving_from_fixed.first(), images, set);
  } else {
    refuse_matrix_format(name);
  }
}

}  // namespace ninefold::io
