#pragma once

#include <filesystem>
#include <string_view>

// Other tools' transform files, which are known by sight but not read.
namespace ninefold::io {

bool is_foreign_transform(std::string_view start);
/// Throws InputError for one, with what it is and how to convert it.
void refuse_foreign_transform(std::string_view start, const std::filesystem::path& path);

}  // namespace ninefold::io
