#pragma once

#include <gdcmDataSet.h>
#include <gdcmFile.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/dicom/identity.h"
#include "pipeline/io/gdcm/dicom_tags.h"

namespace ninefold::io::gdcm_side {

/// The tag that the standard calls `keyword`, such as "PatientName".
tag::Code code_of(std::string_view keyword);

/// A data set in the making. Attributes go by their keywords, and lists have blanks between them.
class NewTags {  // NOLINT(bugprone-exception-escape): GDCM's copies assert.
 public:
  NewTags& put(std::string_view keyword, std::string_view value);
  /// As decimal text, or binary if the attribute is.
  NewTags& put(std::string_view keyword, double value) {
    return put(keyword, std::span(&value, 1));
  }
  NewTags& put(std::string_view keyword, std::span<const double> values);
  NewTags& put_items(std::string_view keyword, const std::vector<NewTags>& items);
  NewTags& put_bytes(tag::Code code, gdcm::VR vr, std::string_view bytes);

  /// Those that have a value there.
  NewTags& copy(const Tags& from, std::string_view keywords);
  /// The same, and the rest are present and empty, as the standard's type 2 demands.
  NewTags& copy_or_blank(const Tags& from, std::string_view keywords);
  /// All that come before `end`, but for the private ones.
  NewTags& copy_all(const Tags& from, tag::Code end = tag::nowhere);
  /// All of them, as they are.
  NewTags& merge(const NewTags& more);
  NewTags& remove(std::string_view keywords);

  /// Whether all its text reads alike in every alphabet.
  [[nodiscard]] bool is_ascii() const;
  /// The same attributes, with their text turned from that alphabet into UTF-8.
  [[nodiscard]] NewTags in_utf8(std::string_view character_set) const;

  [[nodiscard]] Tags view() const { return Tags(set_); }
  /// A whole file. In the explicit syntax, no text may be longer than 64 kB.
  [[nodiscard]] std::string file_bytes(
      gdcm::TransferSyntax syntax = gdcm::TransferSyntax::ExplicitVRLittleEndian) const;

 private:
  void copy_one(const Tags& from, tag::Code code);
  void put_items(tag::Code code, const std::vector<NewTags>& items);
  void recode(const Tags& from, std::string_view character_set);

  gdcm::DataSet set_;
};

/// A file without its pixels.
class SourceHeader {  // NOLINT(bugprone-exception-escape): GDCM's copies assert.
 public:
  /// Throws InputError if it can no longer be read.
  explicit SourceHeader(const std::filesystem::path& path);
  [[nodiscard]] Tags tags() const { return Tags(file_->GetDataSet()); }

 private:
  gdcm::SmartPointer<gdcm::File> file_;
};

std::string new_uid();
/// An item of a code sequence. The scheme is "DCM", or "SCT" for SNOMED.
NewTags code_item(std::string_view scheme, std::string_view value, std::string_view meaning);
NewTags reference_to(const DicomInstance& instance);
/// This program, as the attributes of a piece of equipment.
NewTags own_equipment();

/// What every object has: `owner`'s patient and study, a new series, the frame of reference of
/// `place`, and the time now.
NewTags new_object(std::string_view sop_class, const Tags& owner, const Tags& place);

/// The size and the place of one slice.
void add_geometry(NewTags& image, const Grid& grid, std::int64_t slice);
/// The narrowest of RIGID, RIGID_SCALE and AFFINE that fits.
std::string_view matrix_type(const Matrix3& linear);

}  // namespace ninefold::io::gdcm_side
