#include "pipeline/io/text.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <memory>
#include <system_error>

#include "pipeline/io/refuse.h"

namespace ninefold::io {

void require_readable(const std::filesystem::path& path) {
  if (access(path.c_str(), R_OK) != 0) {
    refuse(path, "cannot be read: {}", std::generic_category().message(errno));
  }
  if (std::filesystem::is_directory(path)) {
    refuse(path, "is a folder, where a file is needed");
  }
  if (!std::filesystem::is_regular_file(path)) {
    refuse(path, "is a pipe or a device, where a file is needed. Save it first");
  }
}

std::string read_start(const std::filesystem::path& path, std::size_t limit) {
  require_readable(path);
  std::string bytes(std::min<std::size_t>(limit, std::filesystem::file_size(path)), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    refuse(path, "cannot be read to its end");
  }
  return bytes;
}

std::string clean_text(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.find('\0') != std::string_view::npos) {
    refuse(path, "is binary data or UTF-16, where plain text is needed. Save it as UTF-8");
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.remove_prefix(3);
  }
  std::string text;
  text.reserve(bytes.size());
  char previous = '\0';
  for (const char letter : bytes) {
    if (letter != '\n' || previous != '\r') {
      text += letter == '\r' ? '\n' : letter;
    }
    previous = letter;
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);  // DICOM pads with NUL.
  const std::size_t first = text.find_first_not_of(kBlanks);
  return first == std::string_view::npos
             ? std::string_view()
             : text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 64;
  std::string shown(text.substr(0, kLength));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text.size() > kLength ? shown + "..." : shown;
}

std::optional<double> to_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) {
    text.remove_prefix(1);
  }
  const bool hexadecimal = text.starts_with("0x");  // Some versions of FLIRT write these.
  text.remove_prefix(hexadecimal ? 2 : 0);
  double value = 0;
  const auto [end, error] =
      std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc() || end != std::to_address(text.end()) || !std::isfinite(value) ||
      text.starts_with('-')) {
    return std::nullopt;
  }
  return negative ? -value : value;
}

std::vector<double> to_numbers(std::string_view text, const std::filesystem::path& path) {
  std::vector<double> numbers;
  for (const std::string_view word : split(text)) {
    const auto number = to_number(word);
    if (!number) {
      refuse(path, "'{}' is not a number. Write numbers such as -1.5, with blanks between them",
             excerpt(word));
    }
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace ninefold::io
