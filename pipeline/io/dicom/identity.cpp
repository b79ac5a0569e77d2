#include "pipeline/io/dicom/identity.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwctype>
#include <ranges>
#include <set>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/notes.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

/// One system has the parts in another order, leaves out a middle name or a title, or runs the
/// parts together, as Chinese and Korean do.
bool spellings_agree(const std::vector<std::string_view>& one,
                     const std::vector<std::string_view>& other) {
  const std::set a(one.begin(), one.end());
  const std::set b(other.begin(), other.end());
  return std::ranges::includes(a, b) || std::ranges::includes(b, a) ||
         std::ranges::equal(one | std::views::join, other | std::views::join);
}

/// A name may be spelt in up to three scripts, of which a system may keep any.
bool names_differ(std::string_view one, std::string_view other) {
  const auto plain = [](std::string_view name) {
    return boost::replace_all_copy(folded_case(name), "\u3000", " ");  // The ideographic space.
  };
  const std::string a = plain(one);
  const std::string b = plain(other);
  bool differ = false;
  for (const std::string_view first : split(a, "=")) {
    for (const std::string_view second : split(b, "=")) {
      const auto parts = split(first, "^ ,._-");
      const auto other_parts = split(second, "^ ,._-");
      if (!parts.empty() && !other_parts.empty()) {
        if (spellings_agree(parts, other_parts)) {
          return false;
        }
        differ = true;
      }
    }
  }
  return differ;
}

bool stated_values_differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && folded_case(one) != folded_case(other);
}

}  // namespace

bool DicomIdentity::shares_images_with(const DicomIdentity& other) const {
  std::set<std::string_view> own;
  for (const DicomInstance& instance : instances) {
    own.insert(instance.uid);
  }
  return std::ranges::any_of(other.instances, [&](const DicomInstance& instance) {
    return !instance.uid.empty() && own.contains(instance.uid);
  });
}

bool DicomIdentity::shares_frame_with(const DicomIdentity& other) const {
  return !frame_uid.empty() && frame_uid == other.frame_uid;
}

bool DicomIdentity::has_other_frame_than(const DicomIdentity& other) const {
  return !frame_uid.empty() && !other.frame_uid.empty() && frame_uid != other.frame_uid;
}

Standing Standing::between(const Identity& one, const Identity& other) const {
  return {verdict, joins_patients || different_patient(one, other).has_value()};
}

void require_same_frame(const Identity& image, const std::filesystem::path& name,
                        const Identity& scan, const std::filesystem::path& scan_name) {
  if (image && scan && image->has_other_frame_than(*scan)) {
    refuse(
        name,
        "it belongs to another scan: its frame of reference is not that of {}, so the headers do "
        "not align them. Move it there with the --transform that does, or with `--transform "
        "identity` if you know that none is needed",
        scan_name.string());
  }
}

std::optional<Note> different_patient(const Identity& one, const Identity& other) {
  if (!one || !other) {
    return std::nullopt;
  }
  const DicomPatient& a = one->patient;
  const DicomPatient& b = other->patient;
  std::string fields;
  for (const auto& [differs, field] :
       {std::pair(stated_values_differ(a.id, b.id), "ID"),
        std::pair(names_differ(a.name, b.name), "name"),
        std::pair(stated_values_differ(a.birth_date, b.birth_date), "date of birth")}) {
    fields += differs ? formatted("{}{}", fields.empty() ? "" : " and ", field) : "";
  }
  if (fields.empty()) {
    return std::nullopt;
  }
  return make_note("different_patient", {{"fields", fields}});
}

std::string folded_case(std::string_view text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::wstring wide = boost::locale::conv::utf_to_utf<wchar_t>(lower_case(text));
  for (wchar_t& letter : wide) {
    letter = unicode != nullptr ? static_cast<wchar_t>(towlower_l(letter, unicode)) : letter;
  }
  return boost::locale::conv::utf_to_utf<char>(wide);
}

}  // namespace ninefold::io
