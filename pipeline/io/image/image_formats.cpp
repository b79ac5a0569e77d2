// The list of image formats. Detection, help and messages all read it.
#include "pipeline/io/image/image_formats.h"

#include <algorithm>
#include <array>
#include <optional>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/io/image/mgh.h"
#include "pipeline/io/image/nifti.h"
#include "pipeline/io/image/nifti_header.h"
#include "pipeline/io/image/slice_files.h"
#include "pipeline/io/modules.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

/// What a format goes by.
struct Candidate {
  fs::path path;
  const ReadOptions* options = nullptr;
  std::string name;   ///< In lower case.
  std::string start;  ///< The first bytes, unpacked.
  bool gzipped = false;

  [[nodiscard]] bool starts(auto... marks) const { return (start.starts_with(marks) || ...); }
  [[nodiscard]] bool named(auto... endings) const { return (name.ends_with(endings) || ...); }
};
using File = const Candidate&;
using Opened = std::optional<ImageSource>;

struct FormatHandler {
  std::string_view name;
  bool (*claims)(File);
  /// Returns nothing if the file proves to be something else. Null for a format that is not read.
  Opened (*open)(File) = nullptr;
  Opened (*open_folder)(const fs::path&, const ReadOptions&) = nullptr;
  bool reads_gzip = false;
  std::string_view way_round = {};  ///< For a format that is not read.
};

bool has_dicom_mark(File file) { return file.start.size() == 132 && file.start.ends_with("DICM"); }
bool is_bare_voxels(File file) { return file.named(".img", ".img.gz") && !has_dicom_mark(file); }

Opened open_dicom_file(File file) {
  const DicomKind kind = dicom_module().dicom_kind(file.path);
  if (kind == DicomKind::structures || kind == DicomKind::segmentation) {
    return open_whole_set(file.path, *file.options);
  }
  if (kind != DicomKind::other) {
    refuse(file.path, "it is a DICOM registration object, where an image is needed");
  }
  return dicom_module().open_dicom(file.path, *file.options);
}

/// DICOM comes first, since its preamble may hold another format's signature, and then the pairs
/// whose bare voxels may start with any bytes.
constexpr auto kImageFormats = std::to_array<FormatHandler>({
    {.name = "DICOM",
     .claims = [](File f) { return may_be_dicom(f.start) && !is_bare_voxels(f); },
     .open = open_dicom_file,
     .open_folder =
         [](const fs::path& folder, const ReadOptions& options) {
           return dicom_module().open_dicom(folder, options);
         },
     .reads_gzip = true},
    {.name = "Analyze",
     .claims = is_bare_voxels,
     .open = [](File f) -> Opened { return open_nifti(partner_file(f.path, ".hdr")); },
     .reads_gzip = true},
    {.name = "NIfTI",
     .claims = [](File f) { return starts_as_nifti(f.start); },
     .open = [](File f) -> Opened { return open_nifti(f.path); },
     .reads_gzip = true},
    {.name = "MGH",
     .claims = [](File f) { return f.named(".mgz", ".mgh", ".mgh.gz"); },
     .open = [](File f) -> Opened { return open_mgh(f.path); },
     .reads_gzip = true},
    {.name = "NRRD",
     .claims = [](File f) { return f.starts("NRRD"sv) || f.named(".nhdr"); },
     .open = [](File f) -> Opened { return itk_module().open_nrrd(f.path); }},
    {.name = "TIFF",
     .claims = [](File f) { return f.starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv); },
     .open = [](File f) -> Opened { return itk_module().open_tiff({f.path}); },
     .open_folder = [](const fs::path& folder, const ReadOptions&) -> Opened {
       const auto slices = slice_files(folder, ".tif .tiff");
       return slices.empty() ? Opened() : itk_module().open_tiff(slices);
     }},
    {.name = "MINC2",
     .claims = [](File f) { return f.starts("\x89HDF"sv); },
     .open = [](File f) -> Opened { return itk_module().open_minc(f.path); }},
    {.name = "MetaImage",
     .claims = [](File f) { return f.named(".mha", ".mhd", ".mha.gz"); },
     .open = [](File f) -> Opened { return itk_module().open_metaimage(f.path); }},
    {.name = "MINC1",
     .claims = [](File f) { return f.starts("CDF"sv); },
     .way_round = "Convert it with `mincconvert -2` or `mnc2nii`"},
    {.name = "AFNI's BRIK and HEAD",
     .claims = [](File f) { return f.named(".head", ".brik", ".brik.gz"); },
     .way_round = "Convert it with `3dAFNItoNIFTI`"},
    {.name = "Philips' PAR and REC",
     .claims = [](File f) { return f.named(".par", ".rec"); },
     .way_round = "Convert it with dcm2niix"},
    {.name = "ECAT",
     .claims = [](File f) { return f.starts("MATRIX7"sv); },
     .way_round = "Convert it with dcm2niix"},
    {.name = "MRtrix's format",
     .claims = [](File f) { return f.starts("mrtrix image"sv); },
     .way_round = "Convert it with `mrconvert`"},
    {.name = "a PNG or JPEG picture",
     .claims = [](File f) { return f.starts("\x89PNG"sv, "\xFF\xD8\xFF"sv); },
     .way_round = "If it is one slice of many, save them as a TIFF stack"},
    {.name = "a ZIP or tar archive",
     .claims =
         [](File f) { return f.starts("PK\x03\x04"sv) || f.named(".tar", ".tar.gz", ".tgz"); },
     .way_round = "Unpack it, and name the folder or the image in it"},
    {.name = "compressed with bzip2, xz or zstd",
     .claims = [](File f) { return f.starts("BZh"sv, "\xFD\x37zXZ"sv, "\x28\xB5\x2F\xFD"sv); },
     .way_round = "Unpack it first"},
});

template <typename Member>
std::string formats_with(Member FormatHandler::* entry) {
  std::string names;
  for (const FormatHandler& format : kImageFormats) {
    if (format.*entry != nullptr) {
      names += formatted("{}{}", names.empty() ? "" : ", ", format.name);
    }
  }
  return names.replace(names.rfind(", "), 2, " or ");
}

ImageSource open_folder(const fs::path& path, const ReadOptions& options) {
  std::error_code error;
  if (const fs::directory_iterator entries(path, error); error) {
    refuse(path, "cannot be read: {}", error.message());
  }
  for (const FormatHandler& format : kImageFormats) {
    if (auto source =
            format.open_folder != nullptr ? format.open_folder(path, options) : Opened()) {
      return *std::move(source);
    }
  }
  refuse(path, "the folder holds no {} images. Name an image file",
         formats_with(&FormatHandler::open_folder));
}

ImageSource open_file(const fs::path& path, const ReadOptions& options) {
  constexpr std::size_t kSignatureBytes = 132;
  Candidate file{path, &options, lower_case(path.filename().string()), {}};
  file.gzipped = InputStream::coding_of(path) != InputStream::Coding::raw && !file.named(".img");
  file.start = file.gzipped ? InputStream::unpacked_start(path, kSignatureBytes)
                            : read_start(path, kSignatureBytes);
  if (file.start.empty()) {
    refuse_damaged(path, "it is empty");
  }
  for (const FormatHandler& format : kImageFormats) {
    if (!format.claims(file)) {
      continue;
    }
    if (format.open == nullptr) {
      refuse(path, "it is {}, which is not read. {}", format.name, format.way_round);
    }
    if (file.gzipped && !format.reads_gzip) {
      refuse(path, "it is {}, compressed with gzip. Unpack it first", format.name);
    }
    if (auto source = format.open(file)) {
      return *std::move(source);
    }
  }
  refuse(path, "it is damaged, or not an image in a format that is read: {}", readable_formats());
}

}  // namespace

ImageSource open_by_format(const fs::path& path, const ReadOptions& options) {
  if (const auto name = structure_name(path)) {
    return open_structure(*name, options);
  }
  std::error_code error;
  return fs::is_directory(path, error) ? open_folder(path, options) : open_file(path, options);
}

std::string readable_formats() { return formats_with(&FormatHandler::open); }

}  // namespace ninefold::io
