#include <nanobind/stl/tuple.h>
#include <tbb/task_arena.h>

#include "apps/cli/register_options.h"
#include "apps/python/bindings.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/transform_file.h"
#include "pipeline/jobs/apply.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/result_json.h"
#include "pipeline/report/snapshot.h"

namespace ninefold::python {
namespace {

using jobs::ComputedJob;
using Mask = std::optional<ImageArgument>;

/// Fills in the source's paths. An image in memory is called by its role.
void name_source(jobs::ScanSource& source, const ImageArgument& image, const Mask& mask,
                 const std::string& role) {
  const auto* path = std::get_if<Path>(&image);
  source.path = path != nullptr ? *path : Path("<" + role + ">");
  check_reading(image, source.read);
  if (mask) {
    const auto* mask_path = std::get_if<Path>(&*mask);
    source.mask = mask_path != nullptr ? *mask_path : Path("<" + role + "_mask>");
  }
}

jobs::LoadedScan load(const jobs::ScanSource& source, const ImageArgument& image,
                      const Mask& mask) {
  const auto* stored = std::get_if<io::StoredImage>(&image);
  const auto* stored_mask = mask ? std::get_if<io::StoredImage>(&*mask) : nullptr;
  if (stored == nullptr && stored_mask == nullptr) {
    return jobs::load_scan(source);
  }
  const auto read = [](const io::StoredImage* memory, const Path& name,
                       const io::ReadOptions& how) {
    return memory != nullptr ? io::copy_image(*memory, name, how) : io::read_image(name, how);
  };
  const io::LoadedImage scan = read(stored, source.path, source.read);
  jobs::LoadedScan loaded{source, {scan.image}, scan.header};
  if (mask) {
    const io::LoadedImage region = read(stored_mask, *source.mask, {});
    loaded.scan.mask = region.image;
    std::ranges::copy(region.header.files, std::back_inserter(loaded.header.files));
  }
  return loaded;
}

ComputedJob register_images(cohort::Runner& engine, const ImageArgument& fixed,
                            const ImageArgument& moving, const Mask& fixed_mask,
                            const Mask& moving_mask, const Words& words,
                            const std::optional<Rows>& start, const std::optional<Path>& output,
                            nb::handle progress) {
  const auto started = std::chrono::steady_clock::now();
  jobs::RegisterJob job = cli::read_register_options(read_words(words));
  name_source(job.fixed, fixed, fixed_mask, "fixed");
  name_source(job.moving, moving, moving_mask, "moving");
  if (start) {
    job.options.model.start = to_affine(*start, "init");
  }
  std::optional<jobs::OutputFolder> folder;
  if (output) {
    folder.emplace(*output);
    job.outputs.add_standard(*output);
  }
  jobs::check_job(job);
  tbb::task_arena arena(engine.threads());
  const auto fixed_scan = arena.execute([&] { return load(job.fixed, fixed, fixed_mask); });
  const auto moving_scan = arena.execute([&] { return load(job.moving, moving, moving_mask); });

  std::shared_ptr<Backend> backend = engine.lease();
  ComputedJob computed =
      jobs::compute_job(job, *backend, jobs::prepare_scan(*backend, fixed_scan),
                        jobs::prepare_scan(*backend, moving_scan), monitor_for(progress));
  backend.reset();
  computed.record = jobs::write_job(job.outputs, computed, engine.threads(), started);
  computed.resampled.reset();
  return computed;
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

/// The frame that was registered, as `resampled.nii.gz` holds it.
io::StoredImage resampled(const ComputedJob& computed, cohort::Runner& engine) {
  const Image& moving = computed.record.moving.image;
  io::StoredImage floats{{}, io::Voxels::view(moving.voxels(), io::VoxelType::float32)};
  floats.header.grid = moving.grid();
  return jobs::Resampler(engine.lease(), floats, computed.fixed_header,
                         computed.record.result.moving_from_fixed,
                         {Interpolation::linear, computed.moving_header.value_type(),
                          io::background_value(moving)})
      .whole();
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
