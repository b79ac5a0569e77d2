#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/io/transform/transform_file.h"

// What `register` has written, as one transform.
namespace ninefold::io {

/// The fields of a result, within its folder.
inline constexpr std::string_view kWarpFile = "warp.nii.gz";
inline constexpr std::string_view kInverseWarpFile = "inverse_warp.nii.gz";

/// Whether the name is that of a folder or of a JSON file.
bool names_result(std::string_view name);

/// The whole transform of a result.json, or of the folder that holds it. Throws InputError unless
/// a warp's field lies beside it as it was written.
TransformFile read_result(const std::filesystem::path& path);

/// The grid of a result's moving scan, or else of its fixed one.
Grid recorded_grid(const std::filesystem::path& result, bool of_moving);

/// A result's verdict, if `transform` is that result, or a file beside it that it vouches for.
std::optional<std::string> recorded_verdict(const std::filesystem::path& transform);

/// As write_transform, for a matrix that goes with a warp. ITK's text says so, in a comment.
void write_linear_part(std::string_view name, const Affine& moving_from_fixed,
                       const ImagePair& images, OutputSet* set = nullptr);
/// Whether the file has that comment.
bool is_linear_part(std::string_view name);

}  // namespace ninefold::io
