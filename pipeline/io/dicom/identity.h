#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ninefold/result.h"
#include "pipeline/io/base/voxels.h"

// Whose scan a DICOM input is, and in which frame of reference. It may go into DICOM outputs, and
// never into a message, a result or a record.
namespace ninefold::io {

/// In UTF-8. What a file does not state is empty.
struct DicomPatient {
  std::string id;
  std::string name;
  std::string birth_date;
};

struct DicomInstance {
  std::string uid;
  std::string sop_class = {};
  std::filesystem::path file = {};
};

/// In seconds. What a file does not state is 0.
struct SliceTimes {
  double start_s = 0;  ///< Since 1970, or without a date since midnight.
  double duration_s = 0;
  double trigger_s = 0;
  double reference_s = 0;  ///< The moment at which a PET's values hold.
};

/// One slice of a series.
struct DicomPlane {
  std::size_t instance = 0;
  std::size_t frame = 0;  ///< Within a multi-frame file.
  double depth_mm = 0;    ///< Along the series' normal.
  SliceTimes times = {};
};

/// Of a series, or of what a structure was drawn on, which has no planes.
struct DicomIdentity {
  DicomPatient patient = {};
  std::string frame_uid = {};
  std::string series_uid = {};
  std::string modality = {};
  std::vector<DicomInstance> instances = {};
  std::vector<std::vector<DicomPlane>> volumes = {};  ///< Each by rising depth.
  Vector3 normal = Vector3::UnitZ();
  Rescale finest = {};  ///< Of the slices' rescales, that with the smallest slope.
  bool lacks_slice = false;
  bool is_whole_ct = false;                ///< Its values are whole Hounsfield units.
  std::vector<double> echo_times_ms = {};  ///< Those that its slices state, each once.
  /// Of a PET that is not corrected for decay. It is 0 if the series does not state it.
  std::optional<double> half_life_s = {};

  [[nodiscard]] bool shares_images_with(const DicomIdentity& other) const;
  /// Neither holds unless both state a frame of reference.
  [[nodiscard]] bool shares_frame_with(const DicomIdentity& other) const;
  [[nodiscard]] bool has_other_frame_than(const DicomIdentity& other) const;
};

/// Null for what is not DICOM.
using Identity = std::shared_ptr<const DicomIdentity>;

/// How far to trust a transform. A DICOM output shows it, since that travels without result.json.
struct Standing {
  std::optional<Verdict> verdict = {};
  bool joins_patients = false;

  [[nodiscard]] bool is_doubted() const { return joins_patients || verdict > Verdict::confident; }
  /// Takes on the doubts of a transform that this one is made from.
  void add_doubts(const Standing& part) {
    if (part.verdict > Verdict::confident) {
      verdict = std::max(verdict, part.verdict);
    }
    joins_patients = joins_patients || part.joins_patients;
  }
  [[nodiscard]] Standing between(const Identity& one, const Identity& other) const;
};

/// What a resampled image, or moved contours, need to be written as DICOM.
struct Derivation {
  Identity source;
  Identity reference;
  Affine source_from_reference = Affine::Identity();
  Standing standing = {};
  bool is_registered = true;  ///< Otherwise the headers alone have placed it.
  bool is_warped = false;     ///< Then the matrix is only the warp's trend.
};

/// Throws InputError, starting with `name`, if the two state different frames of reference.
void require_same_frame(const Identity& image, const std::filesystem::path& name,
                        const Identity& scan, const std::filesystem::path& scan_name);

/// The warning `different_patient`, if both are DICOM and it is due.
std::optional<Note> different_patient(const Identity& one, const Identity& other);

/// UTF-8 text in lower case, in any alphabet.
std::string folded_case(std::string_view text);

}  // namespace ninefold::io
