#pragma once

#include <filesystem>
#include <string>

#include "pipeline/io/dicom/objects.h"
#include "pipeline/io/gdcm/dicom_tags.h"

// The entries of DicomModule for DICOM's other objects and for writing, and what they share.
namespace ninefold::io::gdcm_side {

inline constexpr std::string_view kStructureSetClass = "1.2.840.10008.5.1.4.1.1.481.3";
inline constexpr std::string_view kRegistrationClass = "1.2.840.10008.5.1.4.1.1.66.1";
inline constexpr std::string_view kDeformableClass = "1.2.840.10008.5.1.4.1.1.66.3";
inline constexpr std::string_view kSegmentationClass = "1.2.840.10008.5.1.4.1.1.66.4";
inline constexpr std::string_view kLabelMapClass = "1.2.840.10008.5.1.4.1.1.66.7";
inline constexpr std::string_view kDoseClass = "1.2.840.10008.5.1.4.1.1.481.2";

/// Far past any couch, and small enough that no arithmetic on a place loses its digits.
inline constexpr double kFarthestMm = 1e6;

DicomKind read_kind(const std::filesystem::path& path);
bool is_foreign(const std::filesystem::path& path);
StructureSet read_structures(const std::filesystem::path& path);
Segmentation read_segmentation(const std::filesystem::path& path);
FrameRegistration read_registration(const std::filesystem::path& path);
/// The same from a data set. `path` is only for messages.
StructureSet structures_in(const Tags& top, const std::filesystem::path& path);
Segmentation segmentation_in(const Tags& top, const std::filesystem::path& path);
FrameRegistration registration_in(const Tags& top, const std::filesystem::path& path);

std::string registration_bytes(const DicomIdentity& fixed, const DicomIdentity& moving,
                               const Affine& fixed_from_moving, const Standing& standing);
void encode_series(const DerivedSeries& series);
std::string structure_set_bytes(const NewStructureSet& set);
std::string dose_bytes(const NewDose& dose);

}  // namespace ninefold::io::gdcm_side
