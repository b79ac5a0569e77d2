// GDCM splits a file into attributes, and all that follows is ours. So each line of the input is
// one attribute's value, after a letter that says which.
#include <cstdlib>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/io/dicom/registration_object.h"
#include "pipeline/io/dicom/slab_drawing.h"
#include "pipeline/io/gdcm/dicom_objects.h"
#include "pipeline/io/gdcm/new_tags.h"

namespace ninefold::io {
namespace {

using gdcm_side::NewTags;

/// A structure set and a registration object in one. A capital ends an item with its value.
NewTags data_set_of(std::string_view text) {
  NewTags top;
  NewTags contour = NewTags().put("ContourGeometricType", "CLOSED_PLANAR");
  NewTags named;
  std::vector<NewTags> contours, structures, drawn, matrices, registrations;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view value = line.substr(1);
    const auto images = [&] {
      return std::vector{NewTags().put("ReferencedSOPInstanceUID", value)};
    };
    switch (line.front()) {
      case 'a':
        top.put("SpecificCharacterSet", value);
        break;
      case 'f':
        top.put("FrameOfReferenceUID", value).put("PatientName", value);
        break;
      case 'g':
        contour.put("ContourGeometricType", value);
        break;
      case 'h':
        contour.put("ContourSlabThickness", value);
        break;
      case 'i':
        contour.put_items("ContourImageSequence", images());
        break;
      case 'k':
        contour.put("NumberOfContourPoints", value);
        break;
      case 'n':
        named.put("ROIName", value);
        break;
      case 'C':
        contours.push_back(contour.put("ContourData", value));
        break;
      case 'S':
        structures.push_back(named.put("ROINumber", value));
        drawn.push_back(NewTags()
                            .put("ReferencedROINumber", value)
                            .put_items("ContourSequence", std::exchange(contours, {})));
        break;
      case 'M':
        matrices.push_back(NewTags().put("FrameOfReferenceTransformationMatrix", value));
        break;
      case 'R':
        registrations.push_back(
            NewTags()
                .put("FrameOfReferenceUID", value)
                .put_items("ReferencedImageSequence", images())
                .put_items("MatrixRegistrationSequence",
                           {NewTags().put_items("MatrixSequence", std::exchange(matrices, {}))}));
        break;
      default:
        break;
    }
  }
  return top.put_items("StructureSetROISequence", structures)
      .put_items("ROIContourSequence", drawn)
      .put_items("RegistrationSequence", registrations);
}

/// Slabs must have a thickness and not overlap, and their own grid must be a sound one.
bool structures_hold(const gdcm_side::Tags& top) {
  const Grid oblique{{13, 11, 7}, Affine(Eigen::AngleAxisd(0.3, Vector3(0.6, 0, 0.8)))};
  const DicomIdentity scan{.instances = {{"1"}}, .volumes = {{{0, 0, 0}, {0, 0, 1}, {0, 0, 3}}}};
  const StructureSet set = gdcm_side::structures_in(top, "fuzz");
  bool sound = true;
  for (const Structure& structure : set.structures) {
    folded_case(structure.name);
    const Slabs solid = slabs_of(structure, set, &scan, oblique, "fuzz");
    double reached_mm = solid.slabs.front().low_mm;
    for (const Slab& slab : solid.slabs) {
      sound = sound && slab.low_mm >= reached_mm && slab.high_mm > slab.low_mm;
      reached_mm = slab.high_mm;
    }
    const Grid own = grid_around(solid);
    sound = sound && own.world_from_index.matrix().allFinite() && std::ranges::min(own.size) > 1;
    draw_slabs(solid, oblique);
    draw_slabs(solid, Grid{{9, 9, 9}});
  }
  return sound;
}

bool readers_hold(std::string_view text) {
  const NewTags tags = data_set_of(text);
  try {
    ImagePair images;
    images.moving_dicom =
        text.size() % 2 == 0 ? nullptr : std::make_shared<DicomIdentity>(DicomIdentity{{}, "2"});
    transform_between(gdcm_side::registration_in(tags.view(), "fuzz"), images, "fuzz");
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): refusing is sound.
  }
  try {
    return structures_hold(tags.view());
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace
}  // namespace ninefold::io

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (!ninefold::io::readers_hold({data, size})) {
    std::abort();
  }
  return 0;
}
