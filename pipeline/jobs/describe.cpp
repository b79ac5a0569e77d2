#include "pipeline/jobs/describe.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "pipeline/device/device.h"
#include "pipeline/io/base/grids.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/io/image/intensities.h"
#include "pipeline/io/modules.h"
#include "pipeline/io/transform/frame_transforms.h"
#include "pipeline/notes.h"
#include "pipeline/report/lines.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {
namespace {

using report::line;

/// Without the rounding noise that would otherwise show as 1e-17 or -0.
double tidy(double value, double scale) { return std::abs(value) < 1e-7 * scale ? 0 : value; }

std::string triple(const Vector3& values, std::string_view between = ", ") {
  const double scale = std::max(values.norm(), 1e-3);
  return formatted("{1:.6g}{0}{2:.6g}{0}{3:.6g}", between, tidy(values.x(), scale),
                   tidy(values.y(), scale), tidy(values.z(), scale));
}

std::string matrix_lines(const Affine& matrix) {
  std::string text;
  for (const auto row : matrix.matrix().rowwise()) {
    for (const double value : row) {
      text += formatted("{:>14.7g}", tidy(value, 1e-2 * matrix.linear().norm()));
    }
    text += '\n';
  }
  return text;
}

std::string warning_lines(const std::vector<Note>& warnings) {
  std::string text;
  for (const Note& warning : warnings) {
    text += line("Warning", formatted("[{}] {}", warning.code, warning.message));
  }
  return text;
}

std::string geometry_lines(const io::ImageHeader& header) {
  const Grid& grid = header.grid;
  const Vector3 count = Eigen::Vector3<std::int64_t>(grid.size.data()).cast<double>();
  const double tilt =
      Eigen::AngleAxisd(grid.axes() * io::nearest_world_axes(grid).transpose()).angle();
  const double tilt_deg = tilt * 180 / std::numbers::pi;
  std::string text =
      line("Size", formatted("{} x {} x {} voxels", grid.size[0], grid.size[1], grid.size[2]));
  if (header.frames > 1) {
    text += line("Frames", header.annotations.has_frame_step
                               ? formatted("{}, {:.6g} s apart", header.frames, header.frame_step_s)
                               : formatted("{}, with no one time step", header.frames));
  }
  text += line("Voxel size", triple(grid.spacing_mm(), " x ") + " mm");
  text += line("Field", triple(count.cwiseProduct(grid.spacing_mm()), " x ") + " mm");
  text += line("Orientation",
               formatted("{}, {}-handed, {}", io::orientation_letters(grid),
                         grid.world_from_index.linear().determinant() > 0 ? "right" : "left",
                         tilt_deg < 0.005 ? "not oblique"
                                          : formatted("oblique by {:.2f} degrees", tilt_deg)));
  text += line("Centre", triple(grid.centre_mm()) + " mm, LPS");
  if (header.format == "NIfTI") {
    text +=
        line("Form codes", formatted("sform {}, qform {}", header.codes.sform, header.codes.qform));
  }
  return text + "Voxel index to LPS mm\n" + matrix_lines(grid.world_from_index);
}

/// Of the first frame. Adds a warning for anything odd.
std::string value_lines(const io::StoredImage& image, const std::string& name,
                        std::vector<Note>& warnings) {
  const io::ImageHeader& header = image.header;
  const io::Voxels first = image.voxels.slice(0, header.grid.voxel_count());
  const auto [lowest, highest, not_finite] = io::extremes_of(first, header.rescale);
  if (not_finite > 0) {
    warnings.push_back(file_note("not_finite", name, {{"count", std::int64_t(not_finite)}}));
  }
  if (lowest >= highest) {
    warnings.push_back(file_note("constant", name));
  }
  const io::Background background = io::find_background(first, header.rescale, header.grid.size);
  std::string type(io::type_name(header.type));
  if (!header.rescale.is_identity()) {
    type += formatted(", times {:.6g} plus {:.6g}", header.rescale.slope, header.rescale.intercept);
  }
  std::string values =
      formatted("{:.7g} to {:.7g}{}", lowest, highest, header.frames > 1 ? " in frame 0" : "");
  if (!background.is_air && io::looks_like_labels(first, header.rescale)) {
    values += "; they look like labels";
  } else {
    values += formatted("; background {:.6g}{}", background.value,
                        background.is_air ? " (air, as in CT)" : "");
  }
  return line("Type", type) + (lowest <= highest ? line("Values", values) : "");
}

}  // namespace

std::string describe_image(const ImageFile& file) {
  if (const auto format = io::set_format(file.path);
      format && !file.read.series && !file.read.spacing_mm) {
    return line("Structures", file.path.string()) + line("Format", *format) +
           "Number and name, either of which may follow a #" + io::list_structures(file.path) +
           '\n';
  }
  io::ReadOptions options = file.read;
  options.require_spacing = false;
  const io::StoredImage image = io::read_stored(file.path, options);
  const io::ImageHeader& header = image.header;
  const std::string name = file.path.string();
  std::vector<Note> warnings = header.warnings;
  if (const double field =
          (header.grid.centre_mm() - header.grid.world_from_index.translation()).norm() * 2;
      field > 3000) {
    warnings.push_back(file_note("odd_size", name, {{"size_m", field / 1e3}}));
  }
  std::string text = line("Image", name);
  text += line("Format", header.files.size() > 1
                             ? formatted("{}, {} files", header.format, header.files.size())
                             : header.format);
  if (io::is_structure(header)) {
    const auto voxels = static_cast<double>(std::ranges::count(image.voxels.as<std::uint8_t>(), 1));
    text += line("Volume", formatted("{:.4g} ml", voxels * header.grid.spacing_mm().prod() / 1e3));
  }
  text += value_lines(image, name, warnings);
  return text + geometry_lines(header) + warning_lines(warnings);
}

std::string describe_transform(const std::string& name, const OriginalImages& originals) {
  if (const std::size_t count = io::read_frame_transforms(name).size(); count > 0) {
    return line("Transform", name) +
           line("Format", io::format_name(io::TransformFormat::itk_text)) +
           line("Frames", formatted("{}, each with a transform of its own. `ninefold apply` takes "
                                    "it for a series of as many",
                                    count));
  }
  Inputs inputs;
  const io::TransformFile file = inputs.transform(name, inputs.grids(originals));
  const std::optional<Grid>& fixed = file.images.fixed;
  const Parameters numbers = decompose(
      file.moving_from_fixed, fixed ? frame_of(*fixed, *fixed, ScaleAxes::fixed) : Frame{});
  if (file.moving_from_fixed.linear().determinant() < 0) {
    inputs.warn({"mirror", name + ": it is a reflection, and swaps left and right"});
  }
  std::string text = line("Transform", name) + line("Format", io::format_name(file.format));
  text += line("Direction",
               "takes a point of the fixed image to the same anatomy in the moving image,");
  text += line("", "and so resamples the moving image onto the fixed grid");
  text += "Moving from fixed, in LPS mm\n" + matrix_lines(file.moving_from_fixed);
  text += line("Rotation", triple(numbers.rotation_deg) + " degrees about x, y, z");
  text += line("Translation", triple(numbers.translation_mm) + " mm");
  text += line("Scale", triple(numbers.scale));
  text += line("Shear", triple((numbers.shear * 1e6).array().round() / 1e6));
  text += line(
      "About",
      fixed ? triple(fixed->centre_mm()) + " mm, the fixed grid's centre, and along its axes"
            : "the origin and the world's axes; --fixed gives the numbers that register reports");
  return text + warning_lines(inputs.warnings());
}

std::string describe_build() {
  const Device cpu{.kind = Device::Kind::cpu, .index = 0, .threads = std::nullopt};
  std::string text = line("Version", "ninefold " NINEFOLD_VERSION);
  text += line("Built with", formatted("{}, compiler {}", io::library_versions(), __VERSION__));
  text += line("Processor", backend_name(*open_backend(cpu)));
  const GpuSurvey gpus = survey_gpus();
  for (std::size_t i = 0; i < gpus.names.size(); ++i) {
    text += line("GPU", formatted("cuda:{} ({})", i, gpus.names[i]));
  }
  return gpus.names.empty() ? text + line("GPU", "none: " + gpus.problem) : text;
}

}  // namespace ninefold::jobs
