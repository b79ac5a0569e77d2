#include "apps/options/file_options.h"
#include "apps/options/register_options.h"
#include "apps/python/bindings.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/report/pair/pair.h"

namespace ninefold::python {
namespace {

using jobs::ComputedJob;
using Mask = std::optional<ImageArgument>;

void take_scan(jobs::ScanSource& source, const ImageArgument& image, const Mask& mask,
               const std::string& role) {
  take_image(source, image, role);
  if (mask) {
    ImageFile taken;
    take_image(taken, *mask, role + "_mask");
    source.mask = taken.path;
    source.mask_memory = taken.memory;
  }
}

/// The scans settle the direction of a transform that knows its DICOM series.
Affine start_for(const jobs::RegisterJob& job, const Link& link) {
  if (!link.found.fixed_dicom && !link.found.moving_dicom) {
    return link.matrix.value();
  }
  Inputs inputs;
  return read_chain({.links = {link}, .originals = {}}, inputs.grids({job.fixed, job.moving}),
                    inputs)
      .first();
}

ComputedJob register_images(OpenEngine& engine, const ImageArgument& fixed,
                            const ImageArgument& moving, const Mask& fixed_mask,
                            const Mask& moving_mask, const Mask& region, const Words& words,
                            const std::optional<FoundMatrix>& start, bool landscape,
                            const std::optional<Path>& output, nb::handle progress) {
  jobs::RegisterJob job = cli::read_register_options(read_words(words));
  job.options.search.keep_landscape = landscape;
  return engine.run([&] {
    take_scan(job.fixed, fixed, fixed_mask, "fixed");
    take_scan(job.moving, moving, moving_mask, "moving");
    if (region) {
      take_image(job.fixed.region.emplace(), *region, "region");
    }
    if (start) {
      job.options.model.start = start_for(job, to_link(*start, "init"));
    }
    return jobs::run_job(job, {.folder = output}, engine.devices, monitor_for(progress));
  });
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

/// The size and the LPS from index of a file, as `role` of a registration with these options.
std::pair<Size3, Rows> grid_of(const OpenEngine& engine, const Path& path, const Words& words,
                               const std::string& role) {
  const io::ReadOptions options = cli::read_reading(read_words(words), role + "-");
  const Grid grid = engine.run([&] { return io::read_header(path, options).grid; });
  return {grid.size, to_rows(grid.world_from_index)};
}

io::StoredImage resampled(const ComputedJob& computed, OpenEngine& engine) {
  const auto backend = engine.devices.lease(monitor_for(Py_None));
  return engine.run([&] { return jobs::resampled_scan(*backend, computed); });
}

nb::bytes snapshot(const ComputedJob& computed, const OpenEngine& engine) {
  std::string png;
  {
    const Unlocked unlocked;
    png = engine.run([&] { return report::snapshot_png(computed.record); });
  }
  return nb::bytes(png.data(), png.size());
}

void save_report(const ComputedJob& computed, const OpenEngine& engine, const Path& path,
                 const std::vector<Path>& inputs) {
  io::check_outputs(std::span(&path, 1), inputs);
  io::write_file(path, report::report_html(computed.record, engine.devices.threads()));
}

}  // namespace

void bind_registration(nb::module_& module) {
  nb::class_<ComputedJob>(module, "Registration")
      .def("json", [](const ComputedJob& made) { return made.json; })
      .def("snapshot", snapshot)
      .def("files", files_of)
      .def("resampled", resampled, WithoutGil())
      .def(
          "warp",
          [](const ComputedJob& computed, const OpenEngine& engine) {
            return engine.run([&] { return mapping_of(computed.record.result.warp.value()); });
          },
          WithoutGil())
      .def("series",
           [](const ComputedJob& computed) {
             return nb::make_tuple(series_words(computed.fixed_header.dicom),
                                   series_words(computed.moving_header.dicom));
           })
      .def("save_report", save_report, WithoutGil());
  module.def("grid_of", grid_of, WithoutGil());
  module.def("register", register_images, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg().none(), nb::arg().none(), WithoutGil());
}

}  // namespace ninefold::python
