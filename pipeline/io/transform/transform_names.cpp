#include "pipeline/io/transform/transform_names.h"

#include <array>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/image/vector_image.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using enum TransformFormat;

/// How a name picks a format. The list is in the order of TransformFormat.
struct TransformNaming {
  TransformFormat format;
  std::string_view title;
  std::string_view prefixes;
  std::string_view endings;  ///< The first is the one that messages offer.
};
constexpr auto kTransformFormats = std::to_array<TransformNaming>({
    {itk_text, "ITK text", "itk:", ".tfm .itk.txt"},
    {itk_binary, "ITK binary", "", ".itk.mat"},
    {itk_hdf5, "ITK HDF5", "", ".h5 .hdf5"},
    {dicom, "DICOM Spatial Registration", "", ".dcm"},
    {fsl, "FSL", "fsl:", ".fsl.mat"},
    {niftyreg, "NiftyReg or greedy", "niftyreg: greedy:", ".niftyreg.txt .greedy.mat"},
    {freesurfer, "FreeSurfer LTA", "lta:", ".lta"},
    {afni, "AFNI", "afni:", ".1D"},
    {minc, "MINC", "", ""},
    {elastix, "elastix", "", ""},
    {itk_field, "ITK displacement field", "", ""},
    {result, "Ninefold result", "", ""},
});

std::optional<std::pair<std::string_view, TransformFormat>> prefix_of(std::string_view name) {
  for (const TransformNaming& naming : kTransformFormats) {
    for (const std::string_view prefix : split(naming.prefixes)) {
      if (lower_case(name).starts_with(prefix)) {
        return std::pair(prefix, naming.format);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<TransformFormat> stated_format(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto prefix = prefix_of(name);
  if (prefix && (prefix->second != itk_text || lower.ends_with(".mat"))) {
    return prefix->second == itk_text ? itk_binary : prefix->second;
  }
  for (const TransformNaming& naming : kTransformFormats) {
    for (const std::string_view ending : split(naming.endings)) {
      if (lower.ends_with(lower_case(ending)) && (!prefix || is_itk(naming.format))) {
        return naming.format;
      }
    }
  }
  return prefix ? std::optional(itk_text) : std::nullopt;
}

std::string_view format_name(TransformFormat format) {
  return kTransformFormats.at(static_cast<std::size_t>(format)).title;
}

bool is_identity(std::string_view name) {
  std::error_code absent;
  return lower_case(name) == "identity" && !fs::is_regular_file(name, absent);
}

fs::path transform_path(std::string_view name) {
  const auto prefix = prefix_of(name);
  return name.substr(prefix ? prefix->first.size() : 0);
}

TransformFormat check_transform_name(std::string_view name) {
  if (const auto format = stated_format(name)) {
    return *format;
  }
  std::string endings;
  std::string prefixed;
  for (const TransformNaming& naming : kTransformFormats) {
    endings += naming.endings.empty() ? "" : formatted(" {},", split(naming.endings).front());
    for (const std::string_view prefix : split(naming.prefixes)) {
      prefixed += formatted("{} {}{}", prefixed.empty() ? "" : ",", prefix, name);
    }
  }
  refuse(name,
         "the name does not say which transform format to write. End it with one of{} or give it "
         "as one of{}",
         endings, prefixed);
}

bool depends_on_images(std::string_view name) {
  const auto format = stated_format(name);
  return format == fsl || format == afni;
}

bool names_field(std::string_view name) { return names_vector_image(transform_path(name)); }

void refuse_matrix_format(std::string_view name, std::string_view warp) {
  refuse(transform_path(name),
         "a non-linear transform such as {} does not fit this format, which is written only with a "
         "matrix. Write a field: end the name with .nii.gz, .nrrd or .mha",
         warp);
}

}  // namespace ninefold::io
