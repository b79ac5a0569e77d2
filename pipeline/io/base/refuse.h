#pragma once

#include <filesystem>
#include <string>

#include "ninefold/error.h"
#include "pipeline/io/base/text.h"
#include "pipeline/notes.h"
#include "transforms/formatted.h"

namespace ninefold::io {

/// Throws InputError with the file's name before the message.
template <typename... Values>
[[noreturn]] void refuse(const std::filesystem::path& path,
                         std::format_string<const Values&...> message, const Values&... values) {
  throw InputError(path.string() + ": " + formatted(message, values...));
}

[[noreturn]] inline void refuse_damaged(const std::filesystem::path& path,
                                        const std::string& cause) {
  throw InputError(path.string() + ": the file is damaged: " + cause + ". Copy or export it again");
}

/// Why an image that holds `what` is not read.
inline std::string not_scalar(const std::string& what) {
  return "it holds " + what +
         ", where one real number a voxel is needed. Save one component, or the magnitude, as an "
         "image of its own";
}

[[noreturn]] inline void refuse_warp(const std::filesystem::path& path) {
  throw InputError(
      path.string() +
      ": it is a non-linear transform, where a matrix is needed. Only apply, evaluate, "
      "convert and check take warps");
}

/// `type` is the name of an ITK transform.
inline void refuse_if_warp(std::string_view type, const std::filesystem::path& path) {
  for (const std::string_view mark : {"Spline", "Field", "Kernel"}) {
    if (type.find(mark) != std::string_view::npos) {
      throw InputError(
          path.string() + ": it holds a non-linear transform (" + excerpt(type) +
          ") of a kind that is not read. Have the tool that made it write a displacement field");
    }
  }
}

/// `cause` says what the file lacks, and `placement` what is assumed in its stead.
inline Note no_orientation(const std::filesystem::path& path, std::string_view cause,
                           std::string_view placement) {
  return file_note("no_orientation", path,
                   {{"cause", std::string(cause)}, {"placement", std::string(placement)}});
}

}  // namespace ninefold::io
