#include "pipeline/io/image/image_source.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/image/image_formats.h"
#include "pipeline/io/image/nifti.h"
#include "pipeline/scan/valid_grid.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

void check_shape(const ImageHeader& header, const fs::path& path) {
  const auto [nx, ny, nz] = header.grid.size;
  if (std::min({nx, ny, nz, header.frames}) < 1) {
    refuse_damaged(
        path, formatted("its header claims {} x {} x {} x {} voxels", nx, ny, nz, header.frames));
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
  const std::int64_t size = require_readable(run.file);
  const double room = static_cast<double>(size - run.offset) *
                      (run.coding == InputStream::Coding::raw ? 1 : kBestDeflateRatio);
  const std::int64_t bytes = header.grid.voxel_count() * header.frames *
                             static_cast<std::int64_t>(type_bytes(header.type));
  if (run.offset < 0 || static_cast<double>(run.skip + bytes) > room) {
    refuse_damaged(run.file, formatted("it is truncated: the header claims {} bytes of voxels, "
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
  } else if (!source.lacks_spacing.empty()) {
    const Note note = file_note(
        "no_spacing", path, {{"cause", source.lacks_spacing}, {"option", options.option_prefix}});
    if (options.require_spacing) {
      throw InputError(note.message);
    }
    source.header.warnings.push_back(note);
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
    source.itk_differs = formatted("its axes are sheared by {:.3g} degrees, as by a gantry tilt",
                                   shear_deg(header.grid));
  }
  if (!source.itk_differs.empty()) {
    header.warnings.push_back(itk_geometry_warning(path, source.itk_differs, options));
  }
}

}  // namespace

Note itk_geometry_warning(const fs::path& path, const std::string& reason,
                          const ReadOptions& options) {
  std::string reading;
  if (options.series) {
    reading += " --series " + shell_word(*options.series);
  }
  if (const auto& mm = options.spacing_mm) {
    reading += formatted(" --spacing {},{},{}", mm->x(), mm->y(), mm->z());
  }
  return file_note("itk_geometry_differs", path, {{"cause", reason}, {"reading", reading}});
}

ImageSource open_image(const fs::path& path, const ReadOptions& options) {
  ImageSource source = open_by_format(path, options);
  ImageHeader& header = source.header;
  if (options.series && header.format != "DICOM") {
    refuse(path, "it is {}, and {}series is only for DICOM", header.format, options.option_prefix);
  }
  if (header.files.empty()) {
    header.files = {path};
  }
  check_shape(header, path);
  if (const auto* run = std::get_if<VoxelRun>(&source.voxels); run && source.unreadable.empty()) {
    check_length(header, *run);
  }
  settle_geometry(source, path, options);
  // Scanners name files after the patient, so a warning names only the path that was typed.
  for (Note& warning : header.warnings) {
    warning = with_file(warning, path);
  }
  return source;
}

ImageHeader parse_header(const NiftiBytes& bytes, const fs::path& name) {
  ImageSource source = describe_nifti(bytes, name);
  if (!source.unreadable.empty()) {
    refuse(name, "{}", source.unreadable);
  }
  settle_geometry(source, name, {});
  return source.header;
}

}  // namespace ninefold::io
