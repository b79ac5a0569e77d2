#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ninefold::io {

/// Throws InputError, with the system's reason, unless `path` is a file that can be read.
/// Returns its size.
std::int64_t require_readable(const std::filesystem::path& path);
/// The first `limit` bytes of a file, or all of a shorter one.
std::string read_start(const std::filesystem::path& path, std::size_t limit);

/// Text without its byte-order mark, with UTF-16 turned into UTF-8, and with every line ending in
/// LF. Throws InputError, naming `path`, for binary data.
std::string clean_text(std::string_view bytes, const std::filesystem::path& path);

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
/// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");
/// `words` has blanks between them.
bool is_one_of(std::string_view word, std::string_view words);
/// At most a short line of `text`, fit to be quoted in a message.
std::string excerpt(std::string_view text);

/// A finite decimal or hexadecimal number with nothing after it, whatever the locale.
std::optional<double> to_number(std::string_view text);
/// Whether its one comma comes before three digits, as in 1,234.
bool may_group_thousands(std::string_view number);
/// Numbers between blanks. Throws InputError, naming `path`, for any other word.
std::vector<double> to_numbers(std::string_view text, const std::filesystem::path& path);

}  // namespace ninefold::io
