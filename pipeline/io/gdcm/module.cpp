#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_objects.h"

namespace ninefold::io::gdcm_side {

extern "C" const DicomModule ninefold_dicom_module = {.open_dicom = open_dicom,
                                                      .dicom_kind = read_kind,
                                                      .is_foreign = is_foreign,
                                                      .read_structures = read_structures,
                                                      .read_segmentation = read_segmentation,
                                                      .read_registration = read_registration,
                                                      .registration_bytes = registration_bytes,
                                                      .encode_series = encode_series,
                                                      .structure_set_bytes = structure_set_bytes,
                                                      .dose_bytes = dose_bytes};

}  // namespace ninefold::io::gdcm_side
