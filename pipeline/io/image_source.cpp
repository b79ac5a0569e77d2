#include "pipeline/io/image_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "pipeline/io/grids.h"
#include "pipeline/io/itk_module.h"
#include "pipeline/io/nifti.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"
#include "pipeline/scan/valid_grid.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

ImageSource open_folder(const fs::path& path, const ReadOptions& options) {
  std::error_code error;
  const fs::directory_iterator entries(path, error);
  if (error) {
    refuse(path, "cannot be read: {}", error.message());
  }
  if (auto source = itk_module().open_dicom(path, options)) {
    return *std::move(source);
  }
  std::vector<fs::path> pages;
  for (const auto& entry : entries) {
    const std::string name = lower_case(entry.path().filename().string());
    if (!name.starts_with('.') && (name.ends_with(".tif") || name.ends_with(".tiff"))) {
      pages.push_back(entry.path());
    }
  }
  if (pages.empty()) {
    refuse(path, "the folder holds no DICOM images and no TIFF slices. Name an image file");
  }
  // Numbers in names count by their value, so that slice 10 follows slice 9.
  std::ranges::sort(pages, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return itk_module().open_tiff(pages);
}

/// The first bytes, decompressed if need be.
std::string signature_of(const fs::path& path) {
  std::string start(132, '\0');
  InputStream stream(path, InputStream::coding_of(path));
  start.resize(stream.read(std::as_writable_bytes(std::span(start))));
  return start;
}

/// ITK does not notice when its reads of the header fail, so they are tried here first.
ImageSource open_mgh(const fs::path& path) {
  const auto coding = InputStream::coding_of(path);
  std::vector<std::byte> start(1 << 17);  // More than zlib inflates ahead of its caller.
  if (InputStream(path, coding).read(start) < kMghHeaderBytes) {
    refuse_damaged(path, "it is truncated inside its header");
  }
  ImageSource source = itk_module().open_mgh(path);
  source.voxels =
      VoxelRun{.file = path, .coding = coding, .skip = kMghHeaderBytes, .big_endian = true};
  return source;
}

ImageSource open_file(const fs::path& path, const ReadOptions& options) {
  require_readable(path);
  const std::string name = lower_case(path.filename().string());
  const bool bare_voxels = name.ends_with(".img") || name.ends_with(".img.gz");
  const std::string start = name.ends_with(".img") ? read_start(path, 132) : signature_of(path);
  const auto starts = [&](auto... marks) { return (start.starts_with(marks) || ...); };
  const auto named = [&](auto... endings) { return (name.ends_with(endings) || ...); };
  if (start.empty()) {
    refuse_damaged(path, "it is empty");
  }
  // DICOM comes first, since its preamble may hold another format's signature.
  const bool raw = InputStream::coding_of(path) == InputStream::Coding::raw;
  if (raw && start.size() == 132 && start.ends_with("DICM")) {
    return itk_module().open_dicom(path, options).value();
  }
  if (bare_voxels) {
    return open_nifti(partner_file(path, ".hdr"));
  }
  if (starts("\x5c\x01\0\0"sv, "\0\0\x01\x5c"sv)) {
    return open_nifti(path);
  }
  if (starts("\x1c\x02\0\0"sv, "\0\0\x02\x1c"sv)) {
    refuse(path,
           "NIfTI-2 is not read. Convert it to NIfTI-1, as with MRtrix's `mrconvert`, or "
           "nibabel's `Nifti1Image.from_image`");
  }
  if (starts("CDF"sv)) {
    refuse(path, "MINC1 is not read. Convert it with `mincconvert -2` or `mnc2nii`");
  }
  if (named(".mgz", ".mgh", ".mgh.gz")) {
    return open_mgh(path);
  }
  if (!raw) {
    refuse(path, "it is compressed with gzip, and is not NIfTI or MGH. Unpack it first");
  }
  if (starts("\x08\0"sv, "\x02\0"sv)) {
    if (auto source = itk_module().open_dicom(path, options)) {
      return *std::move(source);
    }
  } else if (starts("NRRD"sv, "\xEF\xBB\xBFNRRD"sv)) {
    return itk_module().open_nrrd(path);
  } else if (starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) {
    return itk_module().open_tiff({path});
  } else if (starts("\x89HDF"sv)) {
    return itk_module().open_minc(path);
  } else if (named(".mha", ".mhd")) {
    return itk_module().open_metaimage(path);
  } else if (starts("PK\x03\x04"sv)) {
    refuse(path, "it is a ZIP archive. Unpack it, and name the folder or the image in it");
  }
  refuse(path,
         "it is damaged, or not an image in a format that is read: NIfTI, Analyze, NRRD, "
         "MetaImage, MGH, MINC2, TIFF or DICOM");
}

void check_shape(const ImageHeader& header, const fs::path& path) {
  const auto [nx, ny, nz] = header.grid.size;
  if (std::min({nx, ny, nz, header.frames}) < 1) {
    refuse_damaged(
        path, std::format("its header claims {} x {} x {} x {} voxels", nx, ny, nz, header.frames));
  }
  if (std::min({nx, ny, nz}) == 1) {
    refuse(path,
           "it is a 2-D image ({} x {} x {}), where a volume is needed. If it is one slice "
           "of many, name their folder",
           nx, ny, nz);
  }
  const double count =
      Eigen::Vector4<std::int64_t>(nx, ny, nz, header.frames).cast<double>().prod();
  if (count > kMaxVoxels) {
    refuse(path, "its header claims {:.3g} voxels, and the limit is {:.0e}. It may be damaged",
           count, kMaxVoxels);
  }
}

void check_length(const ImageHeader& header, const VoxelRun& run) {
  constexpr double kBestDeflateRatio = 1032;
  require_readable(run.file);
  const auto size = static_cast<std::int64_t>(fs::file_size(run.file));
  const double room = static_cast<double>(size - run.offset) *
                      (run.coding == InputStream::Coding::raw ? 1 : kBestDeflateRatio);
  const std::int64_t bytes = header.grid.voxel_count() * header.frames *
                             static_cast<std::int64_t>(type_bytes(header.type));
  if (run.offset < 0 || static_cast<double>(run.skip + bytes) > room) {
    refuse_damaged(run.file, std::format("it is truncated: the header claims {} bytes of voxels, "
                                         "which its {} bytes cannot hold",
                                         bytes, size));
  }
}

void check_matrix(const Grid& grid, const fs::path& path) {
  const double volume = grid.world_from_index.linear().determinant() / grid.spacing_mm().prod();
  if (!grid.world_from_index.matrix().allFinite() || !(std::abs(volume) > 1e-6)) {
    refuse(path,
           "its header does not place the voxels in space: the voxel-to-world matrix is "
           "singular or not finite. Repair the header, or export the image again");
  }
}

void settle_spacing(ImageSource& source, const fs::path& path, const ReadOptions& options) {
  Grid& grid = source.header.grid;
  if (options.spacing_mm) {
    const Vector3 factor = options.spacing_mm->cwiseQuotient(grid.spacing_mm());
    grid.world_from_index.scale(factor);
    if (!factor.isOnes(1e-4) && source.itk_differs.empty()) {
      source.itk_differs = "they do not know the voxel size that was given for it";
    }
  } else if (!source.has_spacing) {
    const std::string advice =
        std::format("it does not record its voxel size. Give it in mm with {}spacing X,Y,Z",
                    options.option_prefix);
    if (options.require_spacing) {
      refuse(path, "{}", advice);
    }
    source.header.warnings.push_back(warning("no_spacing", path, advice));
  }
}

void settle_geometry(ImageSource& source, const fs::path& path, const ReadOptions& options) {
  ImageHeader& header = source.header;
  check_matrix(header.grid, path);
  settle_spacing(source, path, options);
  if (!std::isfinite(header.frame_step_s) || header.frame_step_s <= 0) {
    header.frame_step_s = 1;
    header.annotations.has_frame_step = false;
  }
  if (is_sheared(header.grid)) {
    source.itk_differs = std::format("its axes are sheared by {:.3g} degrees, as by a gantry tilt",
                                     shear_deg(header.grid));
  }
  if (!source.itk_differs.empty()) {
    header.warnings.push_back(itk_geometry_warning(path, source.itk_differs, options));
  }
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           "_-+./,:"sv.find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(text, plain)) {
    return text;
  }
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  }
  return word + "'";
}

}  // namespace

Note itk_geometry_warning(const fs::path& path, const std::string& reason,
                          const ReadOptions& options) {
  std::string command = "ninefold apply " + shell_word(path.string());
  if (options.series) {
    command += " --series " + shell_word(*options.series);
  }
  if (const auto& mm = options.spacing_mm) {
    command += std::format(" --spacing {},{},{}", mm->x(), mm->y(), mm->z());
  }
  return warning(
      "itk_geometry_differs", path,
      std::format("ITK-based tools (ANTs, SimpleITK, Slicer) may place it elsewhere, so "
                  "that a transform will not fit there: {}. Give them the copy that "
                  "`{} --orthogonal -o copy.nii.gz` makes, which the same transform fits",
                  reason, command));
}

ImageSource open_image(const fs::path& path, const ReadOptions& options) {
  std::error_code error;
  ImageSource source =
      fs::is_directory(path, error) ? open_folder(path, options) : open_file(path, options);
  ImageHeader& header = source.header;
  if (options.series && header.format != "DICOM") {
    refuse(path, "it is {}, and {}series is only for DICOM", header.format, options.option_prefix);
  }
  if (header.files.empty()) {
    header.files = {path};
  }
  check_shape(header, path);
  if (const auto* run = std::get_if<VoxelRun>(&source.voxels)) {
    check_length(header, *run);
  }
  settle_geometry(source, path, options);
  return source;
}

ImageHeader parse_header(const NiftiBytes& bytes, const fs::path& name) {
  ImageSource source = describe_nifti(bytes, name);
  settle_geometry(source, name, {});
  return source.header;
}

}  // namespace ninefold::io
