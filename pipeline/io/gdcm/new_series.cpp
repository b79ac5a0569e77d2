// A derived series of single-frame CT, MR or PET images, by PS3.3 A.3, A.4 and A.21. It takes only
// the listed attributes from its source, since others would describe the old voxels.
#include <algorithm>
#include <utility>

#include "pipeline/io/gdcm/dicom_objects.h"
#include "pipeline/io/gdcm/new_tags.h"
#include "pipeline/io/gdcm/standing.h"
#include "pipeline/io/gdcm/value_mappings.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

/// Where a slice stands in the new series.
struct SlicePlace {
  std::int64_t slice = 0;
  std::int64_t slices = 0;
  std::int64_t frame = 0;
  std::int64_t frames = 0;

  [[nodiscard]] double number() const { return static_cast<double>((frame * slices) + slice + 1); }
};

/// One frame of an enhanced file, with its attributes at the top as a single-frame file has them.
NewTags flattened(const Tags& top, std::size_t frame) {
  NewTags flat;
  flat.copy_all(top, tag::shared_groups);
  for (const Tags& groups : {top.first(tag::shared_groups), top.item(tag::frame_groups, frame)}) {
    for (const tag::Code group : groups.codes()) {
      if (gdcm::Tag(group).IsPublic() && !gdcm::Tag(group).IsGroupLength()) {
        flat.copy_all(groups.first(group));
      }
    }
  }
  if (flat.view().has(tag::effective_echo_time)) {
    flat.put("EchoTime", flat.view().binary<double>(tag::effective_echo_time));
  }
  for (const auto& [enhanced, classic] :
       {std::pair("NominalCardiacTriggerDelayTime", "TriggerTime"),
        std::pair("InversionTimes", "InversionTime")}) {
    if (!flat.view().bytes(code_of(enhanced)).empty()) {
      flat.put(classic, flat.view().binary<double>(code_of(enhanced)));
    }
  }
  if (const std::string moment = flat.view().text(tag::frame_date_time); moment.size() > 8) {
    flat.put("AcquisitionDateTime", moment)
        .put("AcquisitionDate", moment.substr(0, 8))
        .put("AcquisitionTime", moment.substr(8, moment.find_first_of("+-", 8) - 8));
  }
  return flat;
}

bool lists(const Tags& tags, std::string_view keyword, std::string_view value) {
  const std::string values = tags.text(code_of(keyword));
  return std::ranges::count(split(values, "\\ "), value) > 0;
}

void add_ct(NewTags& image, const Tags& source, const SlicePlace& /*place*/) {
  image.put("ImageType", R"(DERIVED\SECONDARY\AXIAL)")
      .copy_or_blank(source, "KVP AcquisitionNumber")
      .copy(source, "RescaleType ConvolutionKernel");
}

void add_mr(NewTags& image, const Tags& source, const SlicePlace& /*place*/) {
  const std::string type = source.text(tag::image_type);
  const std::vector<std::string_view> values = split(type, "\\");
  image
      .put("ImageType",
           formatted(R"(DERIVED\SECONDARY\{})", values.size() > 2 ? values[2] : "OTHER"))
      .put("ScanningSequence", "RM")
      .put("SequenceVariant", "NONE")
      .copy_or_blank(source,
                     "ScanOptions MRAcquisitionType RepetitionTime EchoTime EchoTrainLength")
      .copy(source,
            "ScanningSequence SequenceVariant SequenceName FlipAngle MagneticFieldStrength "
            "ImagedNucleus EchoNumbers AcquisitionNumber RescaleType");
  if (lists(source, "ScanningSequence", "IR")) {
    image.copy_or_blank(source, "InversionTime");
  }
  if (source.number(tag::inversion_time, 0) > 0) {
    image.copy(source, "InversionTime");
  }
  if (lists(source, "ScanOptions", "CG") || lists(source, "ScanOptions", "PPG")) {
    image.copy_or_blank(source, "TriggerTime");
  }
}

/// The clocks of a contrast series or of a heartbeat. Many scanners give every scan a trigger time
/// of 0, which the standard forbids.
void add_clocks(NewTags& image, const Tags& source, const SlicePlace& place, bool triggers_vary) {
  image.copy(
      source,
      "AcquisitionDateTime TemporalResolution NominalInterval HeartRate CardiacNumberOfImages "
      "NominalPercentageOfCardiacPhase NominalPercentageOfRespiratoryPhase");
  if (triggers_vary || source.number(tag::trigger_time, 0) != 0) {
    image.copy(source, "TriggerTime");
  }
  if (place.frames > 1) {
    image.put("TemporalPositionIdentifier", double(place.frame + 1))
        .put("NumberOfTemporalPositions", double(place.frames));
  }
}

/// Where scanners put them in a single-frame image, and readers look for them.
void add_diffusion(NewTags& image, const Diffusion& table, std::int64_t frame) {
  if (table.b_values.empty()) {
    return;
  }
  image.put("DiffusionBValue", table.b_values[frame]);
  if (!table.directions_lps.empty()) {
    // Under the scanner's maker, readers would look for its private tags, or go by its axes.
    image.put("DiffusionGradientOrientation", std::span(table.directions_lps[frame].data(), 3))
        .copy_all(own_equipment().view());
  }
}

/// Some makers keep part of what SUV needs to themselves.
void add_private_suv_tags(NewTags& image, const Tags& source) {
  constexpr auto kWanted = std::to_array<std::pair<tag::Private, gdcm::VR::VRType>>(
      {{tag::philips_suv_factor, gdcm::VR::DS},
       {tag::philips_activity_factor, gdcm::VR::DS},
       {tag::ge_scan_time, gdcm::VR::DT},
       {tag::siemens_decay_time, gdcm::VR::DT}});
  for (const auto& [which, vr] : kWanted) {
    // Readers go by the usual place.
    const std::uint32_t group = std::uint32_t{which.group} << 16;
    const auto usual = tag::Code(group | 0x1000 | which.element);
    const auto owner = tag::Code(group | 0x10);
    if (const std::string value = source.text(source.likely_place_of(which)); !value.empty()) {
      image.put_bytes(owner, gdcm::VR::LO, which.owner).put_bytes(usual, vr, value);
    }
  }
}

/// The series' date and time stay, since the values are corrected for decay to them.
void add_pet(NewTags& image, const Tags& source, const SlicePlace& place) {
  const bool gated = lists(source, "SeriesType", "GATED");
  const bool dynamic = !gated && (place.frames > 1 || lists(source, "SeriesType", "DYNAMIC"));
  image.put("ImageType", R"(DERIVED\PRIMARY)")
      .put("SeriesType", dynamic ? R"(DYNAMIC\IMAGE)" : R"(STATIC\IMAGE)")
      .put("CountsSource", "EMISSION")
      .put("NumberOfSlices", double(place.slices))
      .put("ImageIndex", place.number())
      .copy_or_blank(source,
                     "SeriesDate SeriesTime CorrectedImage CollimatorType AcquisitionDate "
                     "AcquisitionTime ActualFrameDuration")
      .copy(source,
            "Units SUVType CountsSource DecayCorrection FrameReferenceTime DoseCalibrationFactor "
            "ReconstructionMethod AttenuationCorrectionMethod ScatterCorrectionMethod");
  if (!lists(source, "DecayCorrection", "NONE")) {
    image.copy(source, "DecayFactor");
  }
  if (dynamic) {
    image.put("NumberOfTimeSlices", double(place.frames));
  } else if (gated) {
    image.put("NumberOfRRIntervals", 1.0)
        .put("NumberOfTimeSlots", double(place.frames))
        .copy_or_blank(source, "BeatRejectionFlag")
        .copy(source,
              "SeriesType NumberOfRRIntervals NumberOfTimeSlots TriggerTime FrameTime LowRRValue "
              "HighRRValue");
  }
  std::vector<NewTags> tracers;
  for (const Tags& tracer : source.items(code_of("RadiopharmaceuticalInformationSequence"))) {
    tracers.emplace_back()
        .copy_or_blank(tracer, "RadionuclideCodeSequence")
        .copy(tracer,
              "Radiopharmaceutical RadiopharmaceuticalCodeSequence RadiopharmaceuticalVolume "
              "RadiopharmaceuticalStartTime RadiopharmaceuticalStartDateTime "
              "RadiopharmaceuticalStopTime RadiopharmaceuticalStopDateTime RadionuclideTotalDose "
              "RadionuclideHalfLife RadionuclidePositronFraction");
  }
  image.put_items("RadiopharmaceuticalInformationSequence", tracers);
  add_private_suv_tags(image, source);
}

struct Modality {
  std::string_view name;
  std::string_view sop_class;
  void (*add)(NewTags& image, const Tags& source, const SlicePlace& place);
};
constexpr auto kModalities = std::to_array<Modality>({
    {"CT", "1.2.840.10008.5.1.4.1.1.2", add_ct},
    {"MR", "1.2.840.10008.5.1.4.1.1.4", add_mr},
    {"PT", "1.2.840.10008.5.1.4.1.1.128", add_pet},
});

/// PET may not have a position such as "HFS", and says the same in codes.
void add_pet_position(NewTags& series, const Tags& reference) {
  constexpr auto kPostures = std::to_array<std::array<std::string_view, 3>>(
      {{"S", "40199007", "supine"},
       {"P", "1240000", "prone"},
       {"DR", "102535000", "right lateral decubitus"},
       {"DL", "102536004", "left lateral decubitus"}});
  series.copy_or_blank(reference,
                       "PatientOrientationCodeSequence PatientGantryRelationshipCodeSequence");
  const std::string position = reference.text(code_of("PatientPosition"));
  for (const auto& [letters, value, meaning] : kPostures) {
    if ((position.starts_with("HF") || position.starts_with("FF")) &&
        position.substr(2) == letters) {
      NewTags lying = code_item("SCT", "102538003", "recumbent");
      lying.put_items("PatientOrientationModifierCodeSequence", {code_item("SCT", value, meaning)});
      series.put_items("PatientOrientationCodeSequence", {lying})
          .put_items("PatientGantryRelationshipCodeSequence",
                     {position.starts_with("HF") ? code_item("SCT", "102540008", "headfirst")
                                                 : code_item("SCT", "102541007", "feet-first")});
    }
  }
}

/// The maker stays the scanner's, because readers of SUV go by it.
NewTags series_tags(const Modality& modality, const Tags& source, const Tags& reference,
                    const Derivation& derivation) {
  const char* const moved = derivation.is_warped ? "Warped " : "Registered ";
  const std::string description =
      (derivation.is_registered ? moved : "Resampled ") + source.text(tag::series_description);
  NewTags series = new_object(modality.sop_class, source, reference);
  series.put("Modality", modality.name)
      .put("SeriesDescription", flagged_description(derivation.standing, description))
      .put("ImageComments", standing_comment(derivation.standing))
      .put("DerivationDescription", "Resampled by Ninefold, for research only")
      .put_items("DerivationCodeSequence", {code_item("DCM", "113085", "Spatial resampling")})
      .put_items("ContributingEquipmentSequence",
                 {own_equipment().put_items("PurposeOfReferenceCodeSequence",
                                            {code_item("DCM", "109102", "Processing Equipment")})})
      .copy_or_blank(source, "Manufacturer")
      .copy(source, "ManufacturerModelName");
  if (source.has(code_of("ContrastBolusAgent"))) {
    series.copy_or_blank(source, "ContrastBolusAgent")
        .copy(source,
              "ContrastBolusStartTime ContrastBolusStopTime ContrastBolusVolume "
              "ContrastBolusTotalDose");
  }
  // The way the patient lies goes with the frame of reference.
  if (modality.name == "PT") {
    add_pet_position(series, reference);
  } else {
    series.copy_or_blank(reference, "PatientPosition");
  }
  return series;
}

void add_pixels(NewTags& image, const StoredSlices& volume, std::size_t slice, const Tags& source) {
  const std::size_t area = volume.pixels.size() / volume.rescales.size();
  const Rescale& rescale = volume.rescales[slice];
  image.put("SamplesPerPixel", 1.0)
      .put("PhotometricInterpretation", "MONOCHROME2")
      .put("BitsAllocated", 16.0)
      .put("BitsStored", 16.0)
      .put("HighBit", 15.0)
      .put("PixelRepresentation", volume.is_signed ? 1.0 : 0.0)
      .copy(source,
            "PhotometricInterpretation LossyImageCompression LossyImageCompressionRatio "
            "LossyImageCompressionMethod BurnedInAnnotation")
      .put_bytes(tag::pixels, gdcm::VR::OW,
                 {reinterpret_cast<const char*>(&volume.pixels[slice * area]), 2 * area});
  if (image.view().text(tag::modality) != "MR" || !rescale.is_identity() ||
      image.view().has(code_of("RescaleType"))) {
    image.put("RescaleSlope", rescale.slope).put("RescaleIntercept", rescale.intercept);
  }
}

/// Readers of SUV may take the time to which a PET is corrected from its earliest slice, whose bed
/// the new grid may leave out. So that slice gives all new ones their times.
const DicomPlane* timing_plane(const DicomIdentity& scan, std::size_t frame) {
  if (scan.modality != "PT" || scan.half_life_s) {
    return nullptr;
  }
  return &*std::ranges::min_element(scan.volumes[frame], {},
                                    [](const DicomPlane& plane) { return plane.times.start_s; });
}

}  // namespace

void encode_series(const DerivedSeries& series) {
  const DicomIdentity& scan = *series.derivation.source;
  const DicomIdentity& reference = *series.derivation.reference;
  const Modality& modality = *std::ranges::find(kModalities, scan.modality, &Modality::name);
  std::size_t open_instance = scan.volumes.front()[scan.volumes.front().size() / 2].instance;
  SourceHeader file(scan.instances[open_instance].file);
  NewTags common =
      series_tags(modality, file.tags(), SourceHeader(reference.instances.front().file).tags(),
                  series.derivation);
  if (modality.name != "PT" && file.tags().number(code_of("WindowWidth"), 0) >= 1 &&
      !file.tags().numbers(code_of("WindowCenter")).empty()) {
    common.copy(file.tags(), "WindowCenter WindowWidth");
  }

  const bool triggers_vary = std::ranges::any_of(
      scan.volumes, [](const auto& volume) { return volume.front().times.trigger_s != 0; });

  SlicePlace place{.slices = series.grid.size[2], .frames = std::ssize(scan.volumes)};
  for (; place.frame < place.frames; ++place.frame) {
    const StoredSlices volume = series.volume(place.frame);
    const DicomPlane* timing = timing_plane(scan, place.frame);
    const std::vector<ValueMapping> mappings = read_mappings(series, place.frame);
    for (place.slice = 0; place.slice < place.slices; ++place.slice) {
      const DicomPlane& nearest = series.nearest_plane(place.frame, place.slice);
      const DicomPlane& plane = timing != nullptr ? *timing : nearest;
      if (std::exchange(open_instance, plane.instance) != plane.instance) {
        file = SourceHeader(scan.instances[plane.instance].file);
      }
      const bool enhanced = file.tags().has(tag::frame_groups);
      const NewTags flat = enhanced ? flattened(file.tags(), plane.frame) : NewTags();
      const Tags source = enhanced ? flat.view() : file.tags();
      NewTags image = common;
      image.put("SOPInstanceUID", new_uid())
          .put("InstanceNumber", place.number())
          .put_items("SourceImageSequence", {reference_to(scan.instances[nearest.instance])})
          .copy(source, "AcquisitionDate AcquisitionTime");
      if (modality.name != "PT") {
        add_clocks(image, source, place, triggers_vary);
      }
      add_diffusion(image, series.diffusion, place.frame);
      modality.add(image, source, place);
      add_geometry(image, series.grid, place.slice);
      add_pixels(image, volume, place.slice, source);
      add_mappings(image, mappings, volume.rescales[place.slice], volume.is_signed, series.name);
      series.add_file(image.file_bytes());
    }
  }
}

}  // namespace ninefold::io::gdcm_side
