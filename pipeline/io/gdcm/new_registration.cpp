// A Spatial Registration object, by PS3.3 A.39.1.
#include "pipeline/io/gdcm/dicom_objects.h"
#include "pipeline/io/gdcm/new_tags.h"
#include "pipeline/io/gdcm/standing.h"

namespace ninefold::io::gdcm_side {
namespace {

std::vector<NewTags> references_to(const DicomIdentity& scan) {
  std::vector<NewTags> references;
  std::ranges::transform(scan.instances, std::back_inserter(references), reference_to);
  return references;
}

NewTags registration_item(const DicomIdentity& scan, const Affine& own_from_scan,
                          const NewTags& method) {
  Eigen::Matrix<double, 4, 4, Eigen::RowMajor> rows = own_from_scan.matrix();
  rows = (rows.array().abs() < 1e-13).select(0, rows);
  NewTags matrix;
  matrix.put("FrameOfReferenceTransformationMatrixType", matrix_type(own_from_scan.linear()))
      .put("FrameOfReferenceTransformationMatrix", std::span<const double>(rows.data(), 16));
  NewTags registration;
  registration.put_items("MatrixSequence", {matrix})
      .put_items("RegistrationTypeCodeSequence", {method});
  return NewTags()
      .put("FrameOfReferenceUID", scan.frame_uid)
      .put_items("ReferencedImageSequence", references_to(scan))
      .put_items("MatrixRegistrationSequence", {registration});
}

NewTags series_item(const DicomIdentity& scan) {
  return NewTags()
      .put("SeriesInstanceUID", scan.series_uid)
      .put_items("ReferencedInstanceSequence", references_to(scan));
}

}  // namespace

std::string registration_bytes(const DicomIdentity& fixed, const DicomIdentity& moving,
                               const Affine& fixed_from_moving, const Standing& standing) {
  const SourceHeader fixed_file(fixed.instances.front().file);
  const SourceHeader moving_file(moving.instances.front().file);
  NewTags object = new_object(kRegistrationClass, fixed_file.tags(), fixed_file.tags());
  object.copy_all(own_equipment().view())
      .put("Modality", "REG")
      .put("SeriesDescription", flagged_description(standing, "Ninefold registration"))
      .put("InstanceNumber", 1.0)
      .put("ContentLabel", standing.is_doubted() ? "DOUBTED" : "REGISTRATION")
      .put("ContentDescription", standing_comment(standing))
      .put("ContentCreatorName", "")
      .put_items("RegistrationSequence",
                 {registration_item(fixed, Affine::Identity(),
                                    code_item("DCM", "125021", "Frame of Reference Identity")),
                  registration_item(moving, fixed_from_moving,
                                    code_item("DCM", "125024", "Image Content-based Alignment"))});

  const tag::Code study = code_of("StudyInstanceUID");
  const std::string moving_study = moving_file.tags().text(study);
  if (moving_study.empty() || moving_study == fixed_file.tags().text(study)) {
    object.put_items("ReferencedSeriesSequence", {series_item(fixed), series_item(moving)});
  } else {
    NewTags other;
    other.put("StudyInstanceUID", moving_study)
        .put_items("ReferencedSeriesSequence", {series_item(moving)});
    object.put_items("ReferencedSeriesSequence", {series_item(fixed)})
        .put_items("StudiesContainingOtherReferencedInstancesSequence", {other});
  }
  return object.file_bytes();
}

}  // namespace ninefold::io::gdcm_side
