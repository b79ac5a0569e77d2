#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "ninefold/geometry.h"

// A transform's `name` is a path, with or without a prefix that gives its format: `itk:`, `fsl:`,
// `niftyreg:`, `greedy:`, `lta:` or `afni:`. Every matrix here is moving from fixed, in LPS mm.
namespace ninefold::io {

enum class TransformFormat : std::uint8_t {
  itk_text,
  itk_binary,
  itk_hdf5,
  fsl,
  niftyreg,  ///< Also greedy's.
  freesurfer,
  afni,
};

/// Such as "ITK text".
std::string_view format_name(TransformFormat format);

/// The images that a transform relates. FSL and AFNI matrices mean nothing without both, and a
/// FreeSurfer file records both.
struct ImagePair {
  std::optional<Grid> fixed;
  std::optional<Grid> moving;
  std::filesystem::path fixed_path;  ///< Only to be quoted in a FreeSurfer file.
  std::filesystem::path moving_path;
};

struct TransformFile {
  Affine moving_from_fixed = Affine::Identity();
  TransformFormat format = TransformFormat::itk_text;
  ImagePair images;  ///< Those given, or else those that the file describes.
};

/// The name without its prefix.
std::filesystem::path transform_path(std::string_view name);

/// The format that `name` would be written in. Throws InputError, with the choices, if the name
/// does not settle it.
TransformFormat check_transform_name(std::string_view name);

/// Whether the name, or else the file's start, is that of a transform rather than an image.
bool is_transform(std::string_view name);

/// Throws InputError for a file that is damaged, ambiguous, not linear or not invertible.
TransformFile read_transform(std::string_view name, const ImagePair& images = {});

/// The file appears whole or not at all.
void write_transform(std::string_view name, const Affine& moving_from_fixed,
                     const ImagePair& images = {});

}  // namespace ninefold::io
