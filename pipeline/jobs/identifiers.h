#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace ninefold::jobs {

/// A message as it may go into a file. Scanners name files after the patient and the date, so it
/// loses the name of each file that was found in or beside one of `typed`. It also loses every UID,
/// and any list below its first line.
std::string without_identifiers(std::string message, std::span<const std::filesystem::path> typed);

}  // namespace ninefold::jobs
