// An RT Structure Set and an RT Dose, by PS3.3 A.19 and A.18. Each belongs to the patient and the
// study of the series that it is moved to, since a planning system looks for it there.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "pipeline/io/gdcm/dicom_objects.h"
#include "pipeline/io/gdcm/new_tags.h"
#include "pipeline/io/gdcm/standing.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

/// Every planning system reads it, and it holds a contour of any length.
constexpr auto kTherapySyntax = gdcm::TransferSyntax::ImplicitVRLittleEndian;

bool is_rigid(const Derivation& derivation) {
  return !derivation.is_warped && matrix_type(derivation.source_from_reference.linear()) == "RIGID";
}

constexpr std::string_view kDeformedBefore = "Deformed before, and moved by Ninefold";

bool was_deformed(const Tags& source) {
  const std::string said = source.text(tag::series_description);
  return source.text(code_of("SpatialTransformOfDose")) == "NON_RIGID" ||
         said.ends_with(kDeformedBefore) || said.ends_with("Ninefold with a warp") ||
         said.ends_with("Ninefold with an affine transform");
}

std::string how_made(const Derivation& derivation, const Tags& source) {
  if (!derivation.is_warped && was_deformed(source)) {
    return std::string(kDeformedBefore);
  }
  if (!derivation.is_registered) {
    return "Resampled by Ninefold";
  }
  const char* linear = is_rigid(derivation) ? "a rigid transform" : "an affine transform";
  return formatted("Moved by Ninefold with {}", derivation.is_warped ? "a warp" : linear);
}

/// With the doubts of a source that is itself one of ours.
Standing standing_with(const Derivation& derivation, const Tags& source) {
  Standing standing = derivation.standing;
  standing.add_doubts(standing_in(source.text(tag::series_description)));
  return standing;
}

NewTags therapy_object(std::string_view sop_class, std::string_view modality, const Tags& reference,
                       const std::string& description) {
  return new_object(sop_class, reference, reference)
      .remove("Laterality")
      .copy_all(own_equipment().view())
      .put("Modality", modality)
      .put("SeriesDescription", description)
      .put("OperatorsName", "")
      .put("InstanceNumber", 1.0);
}

/// Adds attributes whose text is in another `alphabet`. Not every planning system reads UTF-8, so
/// that is used only where neither alphabet serves both.
void add_in_one_alphabet(NewTags& object, const NewTags& more, const std::string& alphabet) {
  const std::string own = object.view().text(tag::character_set);
  const bool is_plain = more.is_ascii();
  if (is_plain ? !own.empty() || object.is_ascii() : !own.empty() && own == alphabet) {
    object.merge(more);
  } else if (!is_plain && !alphabet.empty() && object.is_ascii()) {
    object.merge(more).put("SpecificCharacterSet", alphabet);
  } else {
    object = object.in_utf8(own);
    object.merge(more.in_utf8(alphabet)).put("SpecificCharacterSet", "ISO_IR 192");
  }
}

/// To a tenth of a micron.
std::string contour_data(const std::vector<Vector3>& points_mm) {
  std::string text;
  std::array<char, 32> digits{};
  for (const Vector3& point : points_mm) {
    for (const double value : point) {
      const auto written =
          std::to_chars(digits.begin(), digits.end(), (std::round(value * 1e4) / 1e4) + 0.0);
      text.append(text.empty() ? "" : "\\").append(digits.data(), written.ptr);
    }
  }
  return text;
}

NewTags contour_item(const Contour& contour, const DicomIdentity& series, bool has_frames) {
  using enum Contour::Shape;
  const char* line = contour.plane ? "OPEN_PLANAR" : "OPEN_NONPLANAR";
  const char* other = contour.shape == point ? "POINT" : line;
  NewTags item;
  item.put("ContourGeometricType", contour.shape == closed ? "CLOSED_PLANAR" : other)
      .put("NumberOfContourPoints", double(contour.points_mm.size()))
      .put("ContourData", contour_data(contour.points_mm));
  if (contour.plane) {
    NewTags image = reference_to(series.instances[contour.plane->instance]);
    if (has_frames) {
      image.put("ReferencedFrameNumber", double(contour.plane->frame + 1));
    }
    item.put_items("ContourImageSequence", {image});
  }
  return item;
}

NewTags frame_item(const DicomIdentity& series, const std::string& study_uid) {
  constexpr std::string_view kStudyClass = "1.2.840.10008.3.1.2.3.1";
  std::vector<NewTags> images;
  std::ranges::transform(series.instances, std::back_inserter(images), reference_to);
  NewTags named;
  named.put("SeriesInstanceUID", series.series_uid).put_items("ContourImageSequence", images);
  NewTags study = reference_to({study_uid, std::string(kStudyClass)});
  study.put_items("RTReferencedSeriesSequence", {named});
  return NewTags()
      .put("FrameOfReferenceUID", series.frame_uid)
      .put_items("RTReferencedStudySequence", {study});
}

/// What the source says of one structure, in each of its sequences.
struct SourceItems {
  Tags structure;
  std::vector<Tags> observations;
  Tags segment;
};

std::map<double, SourceItems> source_items(const Tags& source) {
  std::map<double, SourceItems> items;
  for (const Tags& item : source.items(tag::structures)) {
    items[item.number(tag::structure_number, -1)].structure = item;
  }
  for (const Tags& item : source.items(code_of("RTROIObservationsSequence"))) {
    items[item.number(tag::referenced_structure, -1)].observations.push_back(item);
  }
  for (const Tags& item : source.items(tag::segments)) {
    items[double(item.count(tag::segment_number))].segment = item;
  }
  return items;
}

/// Nobody has yet seen the new contours, so the old ones' interpreter is left out.
void add_observations(const SourceItems& source, double number, const std::vector<Structure>& kept,
                      std::vector<NewTags>& all) {
  constexpr std::string_view kCodes =
      "SegmentedPropertyCategoryCodeSequence AnatomicRegionSequence "
      "PrimaryAnatomicStructureSequence";
  for (const Tags& old : source.observations.empty() ? std::vector<Tags>(1) : source.observations) {
    NewTags& item = all.emplace_back();
    item.put("ObservationNumber", double(all.size()))
        .put("ReferencedROINumber", number)
        .put("ROIInterpreter", "")
        .copy_or_blank(old, "RTROIInterpretedType")
        .copy(old,
              "ROIObservationLabel RTROIIdentificationCodeSequence MaterialID "
              "ROIPhysicalPropertiesSequence TherapeuticRoleCategoryCodeSequence "
              "TherapeuticRoleTypeCodeSequence ROIObservationContextCodeSequence")
        .copy(old, kCodes)
        .copy(source.segment, kCodes);
    std::vector<NewTags> related;
    for (const Tags& other : old.items(code_of("RTRelatedROISequence"))) {
      if (std::ranges::any_of(kept, [&](const Structure& structure) {
            return to_number(structure.number) == other.number(tag::referenced_structure, -1);
          })) {
        related.emplace_back().copy_all(other);
      }
    }
    if (!related.empty()) {
      item.put_items("RTRelatedROISequence", related);
    }
    for (const Tags& code : source.segment.items(code_of("SegmentedPropertyTypeCodeSequence"))) {
      item.put_items("RTROIIdentificationCodeSequence", {NewTags().copy_all(code)});
    }
  }
}

/// The three sequences, with their text in the source's alphabet.
NewTags structure_tags(const NewStructureSet& set, const Tags& source, bool has_frames) {
  const DicomIdentity& series = *set.derivation.reference;
  std::map<double, SourceItems> described = source_items(source);
  std::vector<NewTags> names;
  std::vector<NewTags> drawn;
  std::vector<NewTags> observations;
  for (const Structure& structure : set.structures) {
    const double number = to_number(structure.number).value_or(-1);
    const SourceItems& old = described[number];
    names.emplace_back()
        .put("ROINumber", number)
        .put("ReferencedFrameOfReferenceUID", series.frame_uid)
        .put("ROIName", set.source.empty() ? structure.name : old.segment.text(tag::segment_label))
        .copy(old.structure, "ROIName")
        .put("ROIGenerationAlgorithm", "AUTOMATIC")
        .put("ROIGenerationDescription", how_made(set.derivation, source))
        .copy(old.structure, "DerivationCodeSequence RTProtocolCodeSequence");
    if (!standing_with(set.derivation, source).joins_patients) {  // Free text may name the other.
      if (const std::string said = old.segment.text(code_of("SegmentDescription")); !said.empty()) {
        names.back().put("ROIDescription", said);
      }
      names.back().copy(old.structure, "ROIDescription");
    }
    drawn.emplace_back().put("ReferencedROINumber", number);
    if (structure.colour) {
      drawn.back().put("ROIDisplayColor", *structure.colour);
    }
    std::vector<NewTags> contours;
    for (const Contour& contour : structure.contours) {
      contours.push_back(contour_item(contour, series, has_frames));
      contours.back().put("ContourNumber", double(contours.size()));
    }
    if (!contours.empty()) {
      drawn.back().put_items("ContourSequence", contours);
    }
    add_observations(old, number, set.structures, observations);
  }
  return NewTags()
      .put_items("StructureSetROISequence", names)
      .put_items("ROIContourSequence", drawn)
      .put_items("RTROIObservationsSequence", observations);
}

/// A reference's own frames are placed in its own words, since programs compare those.
void add_frames(NewTags& object, const NewDose& dose, const Tags& reference) {
  add_geometry(object, dose.grid, 0);
  std::vector<double> offsets_mm = dose.offsets_mm;
  for (std::int64_t k = std::ssize(offsets_mm); k < dose.grid.size[2]; ++k) {
    offsets_mm.push_back(double(k) * dose.grid.spacing_mm().z());
  }
  object.put("NumberOfFrames", double(offsets_mm.size()))
      .put("FrameIncrementPointer", std::string_view("\x04\x30\x0c\x00", 4))
      .put("GridFrameOffsetVector", offsets_mm);
  if (!dose.offsets_mm.empty() &&
      reference.numbers(tag::frame_offsets).size() == offsets_mm.size()) {
    object.copy_or_blank(reference, "SliceThickness")
        .copy(reference,
              "ImagePositionPatient ImageOrientationPatient PixelSpacing GridFrameOffsetVector");
  }
}

/// In as many bits as the source's. Any negative values are the source's, or a difference's.
void add_dose_values(NewTags& object, const NewDose& dose, const Tags& source) {
  const std::span<const float> values = dose.values;
  const bool is_signed = dose.has_negatives || source.text(code_of("DoseType")) == "ERROR";
  const int bits = source.count(tag::bits_allocated) > 16 ? 32 : 16;
  const auto [least, most] = std::ranges::minmax(values);
  const double reach = std::max(is_signed ? -least : 0, most);
  // Some readers take 32 bits for signed, whatever the file says.
  const double steps = std::ldexp(1, is_signed || bits == 32 ? bits - 1 : bits) - 1;
  object.put("DoseGridScaling", reach > 0 ? reach / (0.9999 * steps) : 1);
  const Voxels pixels(parse_voxel_type(formatted("{}int{}", is_signed ? "" : "u", bits)),
                      std::ssize(values));
  convert(Voxels::view(values, VoxelType::float32),
          {.slope = 1 / object.view().number(tag::dose_scaling, 1)}, pixels);
  object.put("SamplesPerPixel", 1.0)
      .put("PhotometricInterpretation", "MONOCHROME2")
      .put("BitsAllocated", double(bits))
      .put("BitsStored", double(bits))
      .put("HighBit", double(bits - 1))
      .put("PixelRepresentation", is_signed ? 1.0 : 0.0)
      .put_bytes(tag::pixels, gdcm::VR::OW, {pixels.as<char>().data(), pixels.bytes().size()});
}

}  // namespace

std::string structure_set_bytes(const NewStructureSet& set) {
  const DicomIdentity& series = *set.derivation.reference;
  const SourceHeader reference(series.instances.front().file);
  const auto file = set.source.empty() ? std::nullopt : std::optional(SourceHeader(set.source));
  const Tags source = file ? file->tags() : Tags();
  const Standing standing = standing_with(set.derivation, source);
  const std::string how = how_made(set.derivation, source);
  NewTags object = therapy_object(kStructureSetClass, "RTSTRUCT", reference.tags(),
                                  flagged_description(standing, how));
  const Tags own = object.view();
  object.put("StructureSetLabel", standing.is_doubted() ? "DOUBTED" : "NINEFOLD")
      .put("StructureSetName", flagged_description(standing, how))
      .put("StructureSetDescription",
           formatted("{}, from {}, and traced on this series' slices. {}", how,
                     file ? "the structures of another object" : "a label image",
                     standing_comment(standing)))
      .put("StructureSetDate", own.text(code_of("ContentDate")))
      .put("StructureSetTime", own.text(code_of("ContentTime")))
      .remove("ContentDate ContentTime")
      .put("ApprovalStatus", "UNAPPROVED")
      .put_items("ReferencedFrameOfReferenceSequence",
                 {frame_item(series, own.text(code_of("StudyInstanceUID")))});
  if (source.has(tag::structures) && source.has(tag::instance_uid) && !standing.joins_patients) {
    object.put_items(
        "PredecessorStructureSetSequence",
        {reference_to({source.text(tag::instance_uid), std::string(kStructureSetClass)})});
  }
  const bool has_frames = reference.tags().number(tag::frame_count, 1) > 1;
  add_in_one_alphabet(object, structure_tags(set, source, has_frames),
                      source.text(tag::character_set));
  return object.file_bytes(kTherapySyntax);
}

std::string dose_bytes(const NewDose& dose) {
  const Derivation& derivation = dose.derivation;
  const SourceHeader reference(derivation.reference->instances.front().file);
  const SourceHeader file(derivation.source->instances.front().file);
  const Tags source = file.tags();
  const std::string description =
      flagged_description(standing_with(derivation, source), how_made(derivation, source));
  NewTags object = therapy_object(kDoseClass, "RTDOSE", reference.tags(), description);
  add_frames(object, dose, reference.tags());
  object.put("DoseComment", description);
  if (derivation.is_registered ||
      is_one_of(source.text(code_of("SpatialTransformOfDose")), "RIGID NON_RIGID")) {
    object
        .put("SpatialTransformOfDose",
             is_rigid(derivation) && !was_deformed(source) ? "RIGID" : "NON_RIGID")
        .put_items("ReferencedSpatialRegistrationSequence", {});
  }
  NewTags meaning;
  meaning.copy(source,
               "DoseUnits DoseType DoseSummationType TissueHeterogeneityCorrection "
               "ReferencedRTPlanSequence ReferencedTreatmentRecordSequence");
  add_in_one_alphabet(object, meaning, source.text(tag::character_set));
  add_dose_values(object, dose, source);
  return object.file_bytes(kTherapySyntax);
}

}  // namespace ninefold::io::gdcm_side
