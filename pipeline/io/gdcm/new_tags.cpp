#include "pipeline/io/gdcm/new_tags.h"

#include <gdcmDict.h>
#include <gdcmDicts.h>
#include <gdcmGlobal.h>
#include <gdcmReader.h>
#include <gdcmUIDGenerator.h>
#include <gdcmWriter.h>

#include <array>
#include <cmath>
#include <ctime>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/gdcm/dicom.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

const gdcm::Dict& dictionary() { return gdcm::Global::GetInstance().GetDicts().GetPublicDict(); }

/// Those that GDCM's dictionary is too old for.
constexpr auto kNewerSequences = std::to_array<std::pair<std::string_view, tag::Code>>(
    {{"ROIObservationContextCodeSequence", tag::Code(0x3006'004f)},
     {"RTProtocolCodeSequence", tag::Code(0x3010'005b)},
     {"TherapeuticRoleCategoryCodeSequence", tag::Code(0x3010'0064)},
     {"TherapeuticRoleTypeCodeSequence", tag::Code(0x3010'0065)}});

gdcm::VR vr_of(tag::Code code) {
  if (std::ranges::any_of(kNewerSequences,
                          [&](const auto& newer) { return newer.second == code; })) {
    return gdcm::VR::SQ;
  }
  return dictionary().GetDictEntry(gdcm::Tag(code)).GetVR();
}

constexpr std::size_t kDecimalLetters = 16;

/// With as many digits as fit.
std::string decimal_string(double value) {
  std::string text;
  for (int digits = 12; text.empty() || text.size() > kDecimalLetters; --digits) {
    text = formatted("{:.{}g}", value + 0.0, digits);
  }
  return text;
}

std::string decimal_strings(std::span<const double> values) {
  std::string text;
  for (const double value : values) {
    text += (text.empty() ? "" : "\\") + decimal_string(value);
  }
  return text;
}

/// Anonymisers and old programs leave values in forms that the standard forbids. Each is mended, or
/// else blanked. Names, IDs and UIDs stay as they are, since other programs match on them.
std::string mended(tag::Code code, gdcm::VR vr, std::string text) {
  const auto only = [](std::string_view part, std::string_view letters = "0123456789") {
    return part.find_first_not_of(letters) == std::string_view::npos;
  };
  if (vr == gdcm::VR::DS) {
    std::ranges::replace(text, ',', '.');
    const auto fits = [](std::string_view word) {
      return word.size() <= kDecimalLetters && to_number(trim(word));
    };
    return std::ranges::all_of(split(text, "\\"), fits) ? text : decimal_strings(numbers_in(text));
  }
  if (vr == gdcm::VR::DA) {
    std::erase_if(text, [](char letter) { return letter == '.' || letter == '-'; });
    return text.size() == 8 && only(text) ? text : "";
  }
  if (vr == gdcm::VR::TM) {
    std::erase(text, ':');
    return only(text, "0123456789.") ? text : "";
  }
  if (vr == gdcm::VR::AS) {
    const std::string age = formatted("{:0>4}", text);
    return age.size() == 4 && only(age.substr(0, 3)) && only(age.substr(3), "DWMY") ? age : "";
  }
  return code != code_of("PatientSex") || is_one_of(text, "F M O") ? text : "";
}

bool has_alphabet(gdcm::VR vr) {
  return is_one_of(gdcm::VR::GetVRString(vr), "SH LO ST LT UC UT PN");
}

bool holds_only_ascii(const Tags& tags) {
  return std::ranges::all_of(tags.codes(), [&](tag::Code code) {
    const gdcm::VR vr = vr_of(code);
    if (vr == gdcm::VR::SQ) {
      return std::ranges::all_of(tags.items(code), holds_only_ascii);
    }
    return !has_alphabet(vr) || std::ranges::none_of(tags.bytes(code), [](unsigned char byte) {
      return byte > '~' || byte == '\x1b';
    });
  });
}

/// In the `zone`, such as "-0500", or else in this machine's.
std::tm time_now(const std::string& zone) {
  std::time_t now = std::time(nullptr);
  std::tm parts{};
  const auto offset = zone.size() == 5 ? to_number(zone.substr(1)) : std::nullopt;
  if (!offset) {
    return *localtime_r(&now, &parts);
  }
  const auto digits = static_cast<std::time_t>(std::clamp(*offset, 0.0, 2400.0));
  now += (zone[0] == '-' ? -60 : 60) * ((digits / 100 * 60) + (digits % 100));
  return *gmtime_r(&now, &parts);
}

}  // namespace

tag::Code code_of(std::string_view keyword) {
  static const auto codes = [] {
    std::unordered_map<std::string_view, tag::Code> all(kNewerSequences.begin(),
                                                        kNewerSequences.end());
    for (auto entry = dictionary().Begin(); entry != dictionary().End(); ++entry) {
      all.emplace(entry->second.GetKeyword(), tag::Code(entry->first.GetElementTag()));
    }
    return all;
  }();
  const auto found = codes.find(keyword);
  if (found == codes.end()) {
    throw std::logic_error(formatted("GDCM does not know the attribute {}", keyword));
  }
  return found->second;
}

NewTags& NewTags::put_bytes(tag::Code code, gdcm::VR vr, std::string_view bytes) {
  std::string even(bytes);
  even.resize((even.size() + 1) / 2 * 2, vr != gdcm::VR::UI && gdcm::VR::IsASCII(vr) ? ' ' : '\0');
  gdcm::DataElement element(gdcm::Tag(code), 0, vr);
  if (!even.empty()) {  // GDCM would copy to a null pointer.
    element.SetByteValue(even.data(), static_cast<std::uint32_t>(even.size()));
  }
  set_.Replace(element);
  return *this;
}

NewTags& NewTags::put(std::string_view keyword, std::string_view value) {
  const tag::Code code = code_of(keyword);
  return put_bytes(code, vr_of(code), value);
}

NewTags& NewTags::put(std::string_view keyword, std::span<const double> values) {
  const gdcm::VR vr = vr_of(code_of(keyword));
  if (vr == gdcm::VR::FD) {
    return put(keyword,
               std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
  }
  if (vr != gdcm::VR::US) {
    return put(keyword, decimal_strings(values));
  }
  std::string bytes;
  for (const double value : values) {
    const auto whole = static_cast<std::uint16_t>(value);
    bytes.append(reinterpret_cast<const char*>(&whole), sizeof whole);
  }
  return put(keyword, bytes);
}

void NewTags::put_items(tag::Code code, const std::vector<NewTags>& items) {
  const gdcm::SmartPointer<gdcm::SequenceOfItems> sequence = new gdcm::SequenceOfItems;
  sequence->SetLengthToUndefined();
  for (const NewTags& tags : items) {
    gdcm::Item item;
    item.SetVLToUndefined();
    item.SetNestedDataSet(tags.set_);
    sequence->AddItem(item);
  }
  gdcm::DataElement element(gdcm::Tag(code), 0, gdcm::VR::SQ);
  element.SetValue(*sequence);
  element.SetVLToUndefined();
  set_.Replace(element);
}

NewTags& NewTags::put_items(std::string_view keyword, const std::vector<NewTags>& items) {
  put_items(code_of(keyword), items);
  return *this;
}

void NewTags::copy_one(const Tags& from, tag::Code code) {
  const gdcm::VR vr = vr_of(code);
  if (vr == gdcm::VR::SQ) {
    std::vector<NewTags> items;
    for (const Tags& item : from.items(code)) {
      items.emplace_back().copy_all(item);
    }
    put_items(code, items);
  } else if (vr != gdcm::VR::INVALID && !vr.IsDual()) {
    put_bytes(code, vr,
              gdcm::VR::IsASCII(vr) ? mended(code, vr, from.text(code)) : from.bytes(code));
  }
}

NewTags& NewTags::copy(const Tags& from, std::string_view keywords) {
  for (const std::string_view keyword : split(keywords)) {
    const tag::Code code = code_of(keyword);
    const gdcm::VR vr = vr_of(code);
    if (vr == gdcm::VR::SQ
            ? !from.items(code).empty()
            : !(gdcm::VR::IsASCII(vr) ? trim(from.bytes(code)) : from.bytes(code)).empty()) {
      copy_one(from, code);
    }
  }
  return *this;
}

NewTags& NewTags::copy_or_blank(const Tags& from, std::string_view keywords) {
  for (const std::string_view keyword : split(keywords)) {
    copy_one(from, code_of(keyword));
  }
  return *this;
}

NewTags& NewTags::copy_all(const Tags& from, tag::Code end) {
  for (const tag::Code code : from.codes()) {
    if (const gdcm::Tag place(code); code < end && place.IsPublic() && !place.IsGroupLength()) {
      copy_one(from, code);
    }
  }
  return *this;
}

NewTags& NewTags::merge(const NewTags& more) {
  for (const gdcm::DataElement& element : more.set_.GetDES()) {
    set_.Replace(element);
  }
  return *this;
}

NewTags& NewTags::remove(std::string_view keywords) {
  for (const std::string_view keyword : split(keywords)) {
    set_.Remove(gdcm::Tag(code_of(keyword)));
  }
  return *this;
}

bool NewTags::is_ascii() const { return holds_only_ascii(view()); }

void NewTags::recode(const Tags& from, std::string_view character_set) {
  for (const tag::Code code : from.codes()) {
    if (const gdcm::VR vr = vr_of(code); vr == gdcm::VR::SQ) {
      std::vector<NewTags> items;
      for (const Tags& item : from.items(code)) {
        items.emplace_back().recode(item, character_set);
      }
      put_items(code, items);
    } else if (has_alphabet(vr)) {
      put_bytes(code, vr, to_utf8(from.text(code), character_set));
    } else {
      put_bytes(code, vr, from.bytes(code));
    }
  }
}

NewTags NewTags::in_utf8(std::string_view character_set) const {
  NewTags recoded;
  recoded.recode(view(), character_set);
  return recoded;
}

std::string NewTags::file_bytes(gdcm::TransferSyntax syntax) const {
  std::ostringstream out;
  gdcm::Writer writer;
  writer.SetStream(out);
  writer.GetFile().SetDataSet(set_);
  writer.GetFile().GetHeader().SetDataSetTransferSyntax(syntax);
  if (!writer.Write()) {
    throw std::runtime_error("GDCM could not encode a DICOM file");
  }
  return std::move(out).str();
}

SourceHeader::SourceHeader(const fs::path& path) {
  const auto in = open_unpacked(path);
  gdcm::Reader reader;
  reader.SetStream(*in);
  if (!reader.ReadUpToTag(gdcm::Tag(tag::pixels), {gdcm::Tag(tag::pixels)})) {
    throw InputError("a file of a DICOM series can no longer be read. Run the command again");
  }
  file_ = &reader.GetFile();
}

std::string new_uid() { return gdcm::UIDGenerator().Generate(); }

NewTags code_item(std::string_view scheme, std::string_view value, std::string_view meaning) {
  return NewTags()
      .put("CodeValue", value)
      .put("CodingSchemeDesignator", scheme)
      .put("CodeMeaning", meaning);
}

NewTags reference_to(const DicomInstance& instance) {
  return NewTags()
      .put("ReferencedSOPClassUID", instance.sop_class)
      .put("ReferencedSOPInstanceUID", instance.uid);
}

NewTags own_equipment() {
  return NewTags()
      .put("Manufacturer", "Ninefold")
      .put("ManufacturerModelName", "Ninefold")
      .put("SoftwareVersions", NINEFOLD_VERSION);
}

NewTags new_object(std::string_view sop_class, const Tags& owner, const Tags& place) {
  // Scanners number their series from 1, and some in hundreds.
  constexpr double kSeriesOffset = 9000;
  NewTags tags;
  tags.put("SOPClassUID", sop_class)
      .put("SOPInstanceUID", new_uid())
      .put("StudyInstanceUID", new_uid())
      .put("SeriesInstanceUID", new_uid())
      .put("SeriesNumber",
           kSeriesOffset + std::floor(std::clamp(owner.number(tag::series_number, 0), 0.0, 1e9)))
      .copy_or_blank(owner,
                     "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime "
                     "ReferringPhysicianName StudyID AccessionNumber Laterality")
      .copy(owner,
            "SpecificCharacterSet IssuerOfPatientID StudyInstanceUID StudyDescription PatientAge "
            "PatientSize PatientWeight AnatomicalOrientationType DeidentificationMethod "
            "DeidentificationMethodCodeSequence TimezoneOffsetFromUTC")
      .put("FrameOfReferenceUID", new_uid())
      .copy(place, "FrameOfReferenceUID")
      .copy_or_blank(place, "PositionReferenceIndicator");
  if (tags.view().has(code_of("DeidentificationMethod")) ||
      tags.view().has(code_of("DeidentificationMethodCodeSequence"))) {
    tags.copy(owner, "PatientIdentityRemoved");
  }
  const std::tm now = time_now(owner.text(code_of("TimezoneOffsetFromUTC")));
  const std::string date =
      formatted("{}{:02}{:02}", now.tm_year + 1900, now.tm_mon + 1, now.tm_mday);
  const std::string time = formatted("{:02}{:02}{:02}", now.tm_hour, now.tm_min, now.tm_sec);
  for (const std::string event : {"Series", "Content", "InstanceCreation"}) {
    tags.put(event + "Date", date).put(event + "Time", time);
  }
  return tags;
}

void add_geometry(NewTags& image, const Grid& grid, std::int64_t slice) {
  const Vector3 spacing = grid.spacing_mm();
  Matrix3 axes = grid.world_from_index.linear().colwise().normalized();
  axes = (axes.array().abs() < 1e-12).select(0, axes);
  const Vector3 normal = axes.col(0).cross(axes.col(1));
  const Vector3 corner = grid.world_from_index * Vector3(0, 0, double(slice));
  image.put("Columns", double(grid.size[0]))
      .put("Rows", double(grid.size[1]))
      .put("PixelSpacing", std::array{spacing.y(), spacing.x()})
      .put("ImageOrientationPatient", std::span<const double>(axes.data(), 6))
      .put("ImagePositionPatient", std::span<const double>(corner.data(), 3))
      .put("SliceThickness", std::abs(normal.dot(axes.col(2))) * spacing.z())
      .put("SliceLocation", normal.dot(corner));
}

// By PS3.17 P, the columns are orthonormal for RIGID, and orthogonal for RIGID_SCALE.
std::string_view matrix_type(const Matrix3& linear) {
  constexpr double kRounding = 1e-5;  // Text formats keep six digits.
  const Matrix3 axes = linear.colwise().normalized();
  if (linear.determinant() < 0 || !axes.isUnitary(kRounding)) {
    return "AFFINE";
  }
  return linear.isUnitary(kRounding) ? "RIGID" : "RIGID_SCALE";
}

}  // namespace ninefold::io::gdcm_side
