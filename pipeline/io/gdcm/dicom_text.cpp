// What every reader of DICOM needs: a file's bytes, and its text.
#include <iconv.h>
#include <simdutf.h>

#include <fstream>
#include <sstream>

#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_tags.h"

namespace ninefold::io::gdcm_side {
namespace {

/// One of PS3.3 C.12.1.1.2, by the end of its defined term and by its ISO 2022 escape sequence.
struct Alphabet {
  std::string_view term;
  std::string_view escape;
  const char* iconv_name;
};
/// Those that lie beside ASCII. The first is assumed where none is stated.
constexpr auto kAlphabets = std::to_array<Alphabet>({{" 100", "\x1b-A", "ISO-8859-1"},
                                                     {" 101", "\x1b-B", "ISO-8859-2"},
                                                     {" 109", "\x1b-C", "ISO-8859-3"},
                                                     {" 110", "\x1b-D", "ISO-8859-4"},
                                                     {" 144", "\x1b-L", "ISO-8859-5"},
                                                     {" 127", "\x1b-G", "ISO-8859-6"},
                                                     {" 126", "\x1b-F", "ISO-8859-7"},
                                                     {" 138", "\x1b-H", "ISO-8859-8"},
                                                     {" 148", "\x1b-M", "ISO-8859-9"},
                                                     {" 203", "\x1b-b", "ISO-8859-15"},
                                                     {" 166", "\x1b-T", "TIS-620"},
                                                     {" 13", "\x1b)I", "CP932"},
                                                     {" 149", "\x1b$)C", "CP949"},
                                                     {" 58", "\x1b$)A", "GBK"},
                                                     {" 192", "", "UTF-8"},
                                                     {"GB18030", "", "GB18030"},
                                                     {"GBK", "", "GBK"}});

/// Scanners that state only one alphabet beside ASCII often leave its escape sequence out.
const Alphabet& first_alphabet(std::string_view character_set) {
  for (const std::string_view term : split(character_set, "\\")) {
    for (const Alphabet& alphabet : kAlphabets) {
      if (trim(term).ends_with(alphabet.term)) {
        return alphabet;
      }
    }
  }
  return kAlphabets.front();
}

/// What is not of that alphabet stays as it is.
std::string converted(std::string text, const char* iconv_name) {
  iconv_t converter = iconv_open("UTF-8", iconv_name);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return text;
  }
  std::string utf8(4 * text.size(), '\0');
  char* from = text.data();
  char* to = utf8.data();
  std::size_t unread = text.size();
  std::size_t room = utf8.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  utf8.resize(utf8.size() - room);
  return utf8.append(from, unread);
}

}  // namespace

std::unique_ptr<std::istream> open_unpacked(const fs::path& path, std::size_t most_unpacked) {
  require_readable(path);
  if (auto file = std::make_unique<std::ifstream>(path, std::ios::binary); !starts_as_gzip(*file)) {
    return file;
  }
  return std::make_unique<std::istringstream>(InputStream::unpacked_start(path, most_unpacked));
}

// iconv knows every alphabet, but only the Japanese ones' escape sequences. DCMTK knows them all,
// but needs its tables at a fixed path, and refuses a lone term such as "ISO 2022 IR 149".
std::string to_utf8(const std::string& text, std::string_view character_set) {
  const Alphabet* alphabet = &first_alphabet(character_set);
  // Programs that know no alphabets write UTF-8, and state none or the first.
  if (alphabet == kAlphabets.data() && text.find('\x1b') == std::string::npos &&
      simdutf::validate_utf8(text.data(), text.size())) {
    return text;
  }
  std::string utf8;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    end = std::min(text.find('\x1b', at + 1), text.size());
    std::string run = text.substr(at, end - at);
    const bool is_kanji = run.starts_with("\x1b$B") || run.starts_with("\x1b$(D");
    for (const Alphabet& named : kAlphabets) {
      if (!named.escape.empty() && run.starts_with(named.escape)) {
        alphabet = &named;
        run.erase(0, named.escape.size());
      }
    }
    run.erase(0, run.starts_with("\x1b(") ? 3 : 0);  // Back from kanji to Latin letters.
    utf8 += converted(run, is_kanji ? "ISO-2022-JP-2" : alphabet->iconv_name);
  }
  return utf8;
}

DicomPatient patient_in(const Tags& top) {
  const std::string alphabet = top.text(tag::character_set);
  return {.id = to_utf8(top.text(tag::patient_id), alphabet),
          .name = to_utf8(top.text(tag::patient_name), alphabet),
          .birth_date = top.text(tag::birth_date)};
}

// GDCM's reader gives up on the whole header if any field's type code is not what it expects.
std::vector<double> csa_numbers(const Tags& top, const std::string& name) {
  constexpr std::size_t kFieldBytes = 84;
  const std::string_view header = top.bytes(top.place_of(tag::siemens_image_header));
  std::vector<double> numbers;
  const std::size_t field = header.find(name + '\0');
  std::array<std::uint32_t, 4> item{};  // The second is the length of the text that follows.
  for (std::size_t at = field + kFieldBytes;
       field != std::string_view::npos && numbers.size() < 3 && at + sizeof item < header.size();) {
    std::memcpy(item.data(), &header[at], sizeof item);
    // A field without items is followed by the next one's name, which is no such length.
    const auto values =
        numbers_in(header.substr(at + sizeof item, item[1] < kFieldBytes ? item[1] : 0));
    if (values.empty()) {
      break;
    }
    numbers.push_back(values.front());
    at += sizeof item + ((std::size_t{item[1]} + 3) / 4 * 4);
  }
  return numbers;
}

}  // namespace ninefold::io::gdcm_side
