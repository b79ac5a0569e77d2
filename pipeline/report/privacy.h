#pragma once

#include <span>
#include <string>
#include <string_view>

// A page may be mailed, and a folder is often named after a patient.
namespace ninefold::report {

/// `text` with each path that starts in `folder` counted from there.
std::string relative_to(std::string text, std::string_view folder);

/// `text` with each of `paths` cut to its file's name, or to FOLDER if it is one.
std::string without_folders(std::string text, std::span<const std::string> paths);

}  // namespace ninefold::report
