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

/// A scan's size, its LPS from index, and its name.
using Placement = std::tuple<Size3, Rows, Path>;

void save_transform(const Path& name, const Rows& matrix, const Placement& fixed,
                    const Placement& moving, const std::vector<Path>& inputs) {
  const auto grid = [](const Placement& scan) {
    return Grid{std::get<Size3>(scan), to_affine(std::get<Rows>(scan), "a scan's affine")};
  };
  io::check_outputs(std::array{io::transform_path(name.string())}, inputs);
  io::write_transform(name.string(), to_affine(matrix, "the transform"),
                      {grid(fixed), grid(moving), std::get<Path>(fixed), std::get<Path>(moving)});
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
