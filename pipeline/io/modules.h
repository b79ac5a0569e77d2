#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/io/dicom/objects.h"
#include "pipeline/io/image/image_source.h"
#include "pipeline/io/transform/transform_formats.h"

// Loading a format's libraries takes longer than reading a small file. So they are modules of their
// own, which a run on NIfTI and text files never loads.
namespace ninefold::io {

/// The formats that need ITK's larger libraries or HDF5, in itk/.
struct ItkModule {
  using Path = std::filesystem::path;

  /// One file of many pages, or many files of one.
  ImageSource (*open_tiff)(const std::vector<Path>&);
  ImageSource (*open_nrrd)(const Path&);
  ImageSource (*open_metaimage)(const Path&);
  ImageSource (*open_minc)(const Path&);

  std::vector<ItkRecord> (*read_binary_transform)(const Path&);
  std::vector<ItkRecord> (*read_hdf5_transform)(const Path&);
  Affine (*matrix_of)(const ItkRecord&, const Path&);
  /// These two return the file's bytes.
  std::string (*binary_transform)(const ItkRecord&);
  std::string (*hdf5_transform)(const ItkRecord&);
};

/// All that needs GDCM, in gdcm/.
struct DicomModule {
  using Path = std::filesystem::path;

  /// A file or a folder. The result is empty for a folder with no DICOM file in it.
  std::optional<ImageSource> (*open_dicom)(const Path&, const ReadOptions&);
  DicomKind (*dicom_kind)(const Path&);
  /// Whether it is DICOM, and another program made it.
  bool (*is_foreign)(const Path&);
  StructureSet (*read_structures)(const Path&);
  Segmentation (*read_segmentation)(const Path&);
  FrameRegistration (*read_registration)(const Path&);
  /// From the fixed scan, the moving one, the matrix from moving to fixed, and its standing.
  std::string (*registration_bytes)(const DicomIdentity&, const DicomIdentity&, const Affine&,
                                    const Standing&);
  void (*encode_series)(const DerivedSeries&);
  std::string (*structure_set_bytes)(const NewStructureSet&);
  std::string (*dose_bytes)(const NewDose&);
};

/// Each loads its module on first use.
const ItkModule& itk_module();
const DicomModule& dicom_module();

/// What a file holds. It is `other` for an image, and without the module for what is not DICOM.
DicomKind dicom_kind(const std::filesystem::path& path);

/// Throws InputError if writing `output` would replace a DICOM file that another program made.
void protect_dicom(const std::filesystem::path& output);

}  // namespace ninefold::io
