#include "pipeline/io/base/text.h"

#include <simdutf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <system_error>

#include "pipeline/io/base/refuse.h"

namespace ninefold::io {
namespace {

/// Windows saves "Unicode text" as UTF-16 with a byte-order mark. Text without a mark keeps its
/// bytes, since a file name in it need not be UTF-8.
std::string without_mark(std::string_view bytes, const std::filesystem::path& path) {
  const auto encoding = simdutf::BOM::check_bom(bytes.data(), bytes.size());
  bytes.remove_prefix(simdutf::BOM::bom_byte_size(encoding));
  if (encoding != simdutf::UTF16_LE && encoding != simdutf::UTF16_BE) {
    return std::string(bytes);
  }
  std::u16string wide(bytes.size() / 2, u'\0');
  std::memcpy(wide.data(), bytes.data(), 2 * wide.size());
  std::string text(3 * wide.size(), '\0');
  text.resize(encoding == simdutf::UTF16_LE
                  ? simdutf::convert_utf16le_to_utf8(wide.data(), wide.size(), text.data())
                  : simdutf::convert_utf16be_to_utf8(wide.data(), wide.size(), text.data()));
  if (text.empty() && !wide.empty()) {
    refuse_damaged(path, "it is marked as UTF-16, and is not");
  }
  return text;
}

}  // namespace

std::int64_t require_readable(const std::filesystem::path& path) {
  struct stat status{};
  if (access(path.c_str(), R_OK) != 0 || stat(path.c_str(), &status) != 0) {
    refuse(path, "cannot be read: {}", std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) {
    refuse(path, "is a folder, where a file is needed");
  }
  if (!S_ISREG(status.st_mode)) {
    refuse(path, "is a pipe or a device, where a file is needed. Save it first");
  }
  return status.st_size;
}

std::string read_start(const std::filesystem::path& path, std::size_t limit) {
  std::string bytes(std::min<std::size_t>(limit, require_readable(path)), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    refuse(path, "cannot be read to its end");
  }
  return bytes;
}

std::string clean_text(std::string_view bytes, const std::filesystem::path& path) {
  const std::string decoded = without_mark(bytes, path);
  if (decoded.find('\0') != std::string::npos) {
    refuse(path, "it is binary data, or text in an encoding that is not read. Save it as UTF-8");
  }
  std::string text;
  text.reserve(decoded.size());
  char previous = '\0';
  for (const char letter : decoded) {
    if (letter != '\n' || previous != '\r') {
      text += letter == '\r' ? '\n' : letter;
    }
    previous = letter;
  }
  return text;
}

std::string lower_case(std::string_view text) {
  return boost::algorithm::to_lower_copy(std::string(text), std::locale::classic());
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);  // DICOM pads with NUL.
  return boost::algorithm::trim_copy_if(
      text, [&](char letter) { return kBlanks.find(letter) != std::string_view::npos; });
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  boost::algorithm::split(pieces, text, [separators](char letter) {
    return separators.find(letter) != std::string_view::npos;
  });
  std::erase(pieces, "");
  return pieces;
}

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words), word) > 0;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 64;
  std::string shown(text.substr(0, kLength));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text.size() > kLength ? shown + "..." : shown;
}

std::optional<double> to_number(std::string_view text) {
  constexpr std::string_view kTypesetMinus = "−";
  const bool negative = text.starts_with('-') || text.starts_with(kTypesetMinus);
  if (negative || text.starts_with('+')) {
    text.remove_prefix(text.starts_with(kTypesetMinus) ? kTypesetMinus.size() : 1);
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

bool may_group_thousands(std::string_view number) {
  number.remove_prefix(number.starts_with('-') ? 1 : 0);
  const std::size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number.size() == comma + 4 && !number.starts_with('0');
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
