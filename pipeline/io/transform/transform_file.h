#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ninefold/geometry.h"
#include "pipeline/io/image/image_file.h"
#include "pipeline/resample/mapping.h"

// A transform's `name` is a path, with or without a prefix that gives its format: `itk:`, `fsl:`,
// `niftyreg:`, `greedy:`, `lta:` or `afni:`. Every matrix here is moving from fixed, in LPS mm.
namespace ninefold::io {

enum class TransformFormat : std::uint8_t {
  itk_text,
  itk_binary,
  itk_hdf5,
  dicom,  ///< A Spatial Registration object.
  fsl,
  niftyreg,  ///< Also greedy's.
  freesurfer,
  afni,
  minc,  ///< This and the next are only read.
  elastix,
  itk_field,  ///< An image of displacements.
  result,     ///< A result.json, or its folder.
};

/// Such as "ITK text".
std::string_view format_name(TransformFormat format);

/// The images that a transform relates. FSL and AFNI matrices mean nothing without both, a
/// FreeSurfer file records both, and a DICOM object refers to both.
struct ImagePair {
  std::optional<Grid> fixed;
  std::optional<Grid> moving;
  std::filesystem::path fixed_path;  ///< Only to be quoted in a FreeSurfer file.
  std::filesystem::path moving_path;
  FslView fixed_fsl = {};
  FslView moving_fsl = {};
  Identity fixed_dicom = {};
  Identity moving_dicom = {};
  Standing standing = {};  ///< Of the transform between them.

  void set_fixed(const ImageHeader& header, const std::filesystem::path& path);
  void set_moving(const ImageHeader& header, const std::filesystem::path& path);
  [[nodiscard]] ImagePair swapped() const;
  /// With `other`'s images where this has none.
  [[nodiscard]] ImagePair or_else(const ImagePair& other) const;
};

struct TransformFile {
  Affine moving_from_fixed = Affine::Identity();
  TransformFormat format = TransformFormat::itk_text;
  ImagePair images;  ///< Those given, or else those that the file describes.
  /// The frames of reference that a DICOM object was found to join.
  Identity fixed_frame = {};
  Identity moving_frame = {};
  Standing standing = {};  ///< What such an object says of itself.
  /// Of a file that is not linear, in place of the matrix.
  std::optional<Mapping> warp = {};
  std::optional<ImageHeader> field_header = {};   ///< If the file is an image.
  std::vector<std::filesystem::path> parts = {};  ///< The files behind a result.

  [[nodiscard]] Mapping mapping() const { return warp.value_or(moving_from_fixed); }
};

/// Whether it is the word `identity`, which stands for that transform unless a file has the name.
bool is_identity(std::string_view name);

/// The name without its prefix.
std::filesystem::path transform_path(std::string_view name);

/// The format that `name` would be written in. Throws InputError, with the choices, if the name
/// does not settle it.
TransformFormat check_transform_name(std::string_view name);

/// The same, and throws InputError unless a file of that format can be written for `images`.
TransformFormat check_transform_name(std::string_view name, const ImagePair& images);

/// Whether the name, or else the file's start, is that of a transform rather than an image.
bool is_transform(std::string_view name);

/// Throws InputError, starting with `path`, for a matrix that is singular or as good as that.
void require_invertible(const Affine& matrix, const std::filesystem::path& path);

/// Whether the file is a DICOM registration object, under any name.
bool is_dicom_transform(std::string_view name);

/// Throws InputError for a file that is damaged, ambiguous, not linear or not invertible. A DICOM
/// object must join the frames of reference of those `images` that are DICOM, which then settle its
/// direction.
TransformFile read_transform(std::string_view name, const ImagePair& images = {});
/// The same, but that it takes a field, a spline or a result with a warp too.
TransformFile read_mapping(std::string_view name, const ImagePair& images = {});

/// Whether the name is that of an image, as which any transform can be written.
bool names_field(std::string_view name);

struct ChainLink {
  std::string name;
  bool inverse = false;
};
/// Whether the name is that of an FSL or AFNI matrix.
bool depends_on_images(std::string_view name);
/// The product of successive FSL or AFNI files, as those tools compose them. Only the images at
/// the two `ends` count. The link nearest the fixed one comes first.
Mapping read_joined(std::span<const ChainLink> links, const ImagePair& ends);

/// The file appears whole or not at all.
void write_transform(std::string_view name, const Affine& moving_from_fixed,
                     const ImagePair& images = {}, OutputSet* set = nullptr);

/// Writes a field on the grid of `nodes`, or a linear mapping in any other format. Throws
/// InputError for a warp in a format that holds only a matrix.
void write_mapping(std::string_view name, const Mapping& moving_from_fixed, const ImagePair& images,
                   const std::optional<ImageHeader>& nodes, OutputSet* set = nullptr);
[[noreturn]] void refuse_matrix_format(std::string_view name, std::string_view warp = "this one");

}  // namespace ninefold::io
