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

struct Recorded {
  std::string verdict;
  bool has_warp = false;
};
/// What a result says, if `transform` is that result, or a file beside it that it vouches for.
std::optional<Recorded> recorded_with(const std::filesystem::path& transform);

}  // namespace ninefold::io
