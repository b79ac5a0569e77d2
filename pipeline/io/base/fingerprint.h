#pragma once

#include <filesystem>
#include <string>

namespace ninefold::io {

/// Unlike a time stamp, it survives copying. It is empty unless `file` holds data.
std::string fingerprint_of(const std::filesystem::path& file);
/// Release 0.2 recorded only the first two of a fingerprint's three parts.
bool matches(const std::string& recorded, const std::filesystem::path& file);

}  // namespace ninefold::io
