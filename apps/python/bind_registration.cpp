#include <nanobind/stl/tuple.h>

#include "apps/cli/register_options.h"
#include "apps/python/bindings.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/transform_file.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/result_json.h"
#include "pipeline/report/snapshot.h"

namespace ninefold::python {
namespace {

using jobs::ComputedJob;
using Mask = std::optional<ImageArgument>;

void take_scan(jobs::ScanSource& source, const ImageArgument& image, const Mask& mask,
               const std::string& role) {
  take_image(source, image, role);
  if (mask) {
    jobs::ImageFile taken;
    take_image(taken, *mask, role + "_mask");
    source.mask = taken.path;
    source.mask_memory = taken.memory;
  }
}

ComputedJob register_images(OpenEngine& engine, const ImageArgument& fixed,
                            const ImageArgument& moving, const Mask& fixed_mask,
                            const Mask& moving_mask, const Words& words,
                            const std::optional<Rows>& start, const std::optional<Path>& output,
                            nb::handle progress) {
  jobs::RegisterJob job = cli::read_register_options(read_words(words));
  take_scan(job.fixed, fixed, fixed_mask, "fixed");
  take_scan(job.moving, moving, moving_mask, "moving");
  if (start) {
    job.options.model.start = to_affine(*start, "init");
  }
  std::optional<jobs::OutputFolder> folder;
  if (output) {
    folder.emplace(*output);
    job.outputs.add_standard(*output);
  }
  return jobs::run_job(job, engine.devices, monitor_for(progress));
}

nb::list files_of(const ComputedJob& computed) {
  nb::list names;
  for (const io::ImageHeader* header : {&computed.fixed_header, &computed.moving_header}) {
    for (const Path& file : header->files) {
      names.append(to_file_name(file));
    }
  }
  return names;
}

/// A scan's size, its LPS from index, its name, its format, and any FSL from index.
using Placement = std::tuple<Size3, Rows, Path, std::string, std::optional<Rows>>;

io::ImageHeader header_of(const Placement& scan) {
  const auto& [size, lps_from_index, path, format, fsl_from_index] = scan;
  io::ImageHeader header;
  header.grid = {size, to_affine(lps_from_index, "a scan's affine")};
  header.fsl.known = format != "DICOM";
  if (fsl_from_index) {
    header.fsl.fsl_from_index = to_affine(*fsl_from_index, "a scan's affine for FSL");
  }
  return header;
}

void save_transform(const Path& name, const Rows& matrix, const Placement& fixed,
                    const Placement& moving, const std::vector<Path>& inputs) {
  io::ImagePair images;
  images.set_fixed(header_of(fixed), std::get<Path>(fixed));
  images.set_moving(header_of(moving), std::get<Path>(moving));
  io::check_outputs(std::array{io::transform_path(name.string())}, inputs);
  io::write_transform(name.string(), to_affine(matrix, "the transform"), images);
}

io::StoredImage resampled(const ComputedJob& computed, OpenEngine& engine) {
  return jobs::resampled_scan(*engine.devices.lease(), computed);
}

nb::bytes snapshot(const ComputedJob& computed) {
  std::string png;
  {
    const nb::gil_scoped_release unlocked;
    png = report::snapshot_png(computed.record);
  }
  return nb::bytes(png.data(), png.size());
}

}  // namespace

void bind_registration(nb::module_& module) {
  nb::class_<ComputedJob>(module, "Registration")
      .def("json", [](const ComputedJob& computed) { return report::result_json(computed.record); })
      .def("snapshot", snapshot)
      .def("files", files_of)
      .def("resampled", resampled, WithoutGil());
  module.def("save_transform", save_transform, WithoutGil());
  module.def("register", register_images, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(),
             WithoutGil());
}

}  // namespace ninefold::python
