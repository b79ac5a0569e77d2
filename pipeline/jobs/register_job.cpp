#include "pipeline/jobs/register_job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <future>

#include "ninefold/error.h"
#include "pipeline/io/fitness_file.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/transform_file.h"
#include "pipeline/report/page.h"
#include "pipeline/report/result_json.h"
#include "pipeline/report/snapshot.h"
#include "pipeline/scan/resample.h"

namespace ninefold::jobs {
namespace {

using Clock = std::chrono::steady_clock;
using Paths = Outputs::Paths;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Starts `task` beside the caller, unless there is one thread to be had.
template <typename Task>
auto start(int threads, Task task) {
  return std::async(threads > 1 ? std::launch::async : std::launch::deferred,
                    [=] { return tbb::task_arena(threads).execute(task); });
}

void append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

void check_files(const RegisterJob& job, Paths inputs) {
  const Outputs& outputs = job.outputs;
  Paths paths;
  std::ranges::transform(outputs.transforms, std::back_inserter(paths), io::transform_path);
  for (const Paths& kind :
       {outputs.images, outputs.reports, outputs.snapshots, outputs.fitness, outputs.results}) {
    append(paths, kind);
  }
  if (job.init) {
    inputs.push_back(io::transform_path(*job.init));
  }
  io::check_outputs(paths, inputs);
}

/// Of the fitness volume, which for a planned grid is projected onto the translations.
int varying_axes(const std::optional<ExplicitGrid>& grid) {
  if (!grid) {
    return 3;
  }
  std::ptrdiff_t count = 0;
  for (const auto& group : {grid->rotation_deg, grid->translation_mm, grid->scale}) {
    count += std::ranges::count_if(group, [](const GridAxis& axis) { return axis.count > 1; });
  }
  return static_cast<int>(count);
}

Options options_for(const RegisterJob& job) {
  Options options = job.options;
  options.search.keep_landscape |= !job.outputs.reports.empty();
  options.search.keep_fitness |= !job.outputs.fitness.empty();
  return options;
}

io::ImagePair image_pair(const report::Record& record) {
  return {record.fixed.image.grid(), record.moving.image.grid(), record.fixed.path,
          record.moving.path};
}

Image resampled_image(Backend& backend, const report::Record& record) {
  const Grid& grid = record.fixed.image.grid();
  const io::Voxels voxels(io::VoxelType::float32, grid.voxel_count());
  resample(backend, record.moving.image, grid, record.result.moving_from_fixed,
           Interpolation::linear, io::background_value(record.moving.image), voxels.as<float>());
  return {grid, std::shared_ptr<const float>(voxels.memory(), voxels.as<float>().data())};
}

void write_copies(const Paths& paths, std::string_view content) {
  for (const auto& path : paths) {
    io::write_file(path, content);
  }
}

}  // namespace

void Outputs::add_standard(const std::filesystem::path& folder) {
  transforms.push_back("itk:" + (folder / "transform.tfm").string());
  images.push_back(folder / "resampled.nii.gz");
  reports.push_back(folder / "report.html");
  results.push_back(folder / "result.json");
}

void check_job(const RegisterJob& job) {
  validate(options_for(job));
  for (const std::string& name : job.outputs.transforms) {
    io::check_transform_name(name);
  }
  for (const auto& path : job.outputs.images) {
    io::check_image_name(path);
  }
  for (const auto& path : job.outputs.fitness) {
    io::check_fitness_name(path, varying_axes(job.options.search.grid));
  }
  for (const auto& path : job.outputs.snapshots) {
    if (path.extension() != ".png" && path.extension() != ".PNG") {
      throw InputError(path.string() + ": a snapshot is a PNG file. End its name in .png.");
    }
  }
  check_files(job, {job.fixed.path, job.moving.path});
}

ComputedJob compute_job(const RegisterJob& job, Backend& backend, const ReadyScan& fixed,
                        const ReadyScan& moving, const Monitor& monitor) {
  ComputedJob computed{{describe_input(fixed.loaded),
                        describe_input(moving.loaded),
                        options_for(job),
                        {},
                        job.init.value_or("")},
                       fixed.loaded.header,
                       moving.loaded.header,
                       std::nullopt};
  report::Record& record = computed.record;

  Paths inputs = computed.fixed_header.files;
  append(inputs, computed.moving_header.files);
  check_files(job, inputs);
  for (const auto& path : job.outputs.images) {
    io::check_image_name(path, computed.fixed_header.grid);
  }
  if (job.init) {
    record.options.model.start =
        io::read_transform(*job.init, image_pair(record)).moving_from_fixed;
  }

  Result& result = record.result;
  result = register_scans(backend, *fixed.prepared, *moving.prepared, record.options, monitor);
  for (const io::ImageHeader* header : {&computed.moving_header, &computed.fixed_header}) {
    result.warnings.insert(result.warnings.begin(), header->warnings.begin(),
                           header->warnings.end());
  }
  if (!job.outputs.fitness.empty() && !result.fitness) {
    result.warnings.push_back(io::warning("no_fitness", job.outputs.fitness.front().filename(),
                                          "it is not written, since no grid was scored"));
  }
  if (!job.outputs.images.empty()) {
    const auto began = Clock::now();
    computed.resampled = resampled_image(backend, record);
    result.seconds.push_back({"resample", seconds_since(began)});
  }
  return computed;
}

report::Record write_job(const Outputs& outputs, const ComputedJob& computed, int threads,
                         Clock::time_point started) {
  const report::Record& record = computed.record;
  const auto began = Clock::now();
  double report_s = 0;
  std::vector<std::future<void>> writers;
  for (const auto& path : outputs.images) {
    writers.push_back(start(threads, [&] {
      io::write_image(path, *computed.resampled, computed.moving_header.value_type(),
                      computed.fixed_header.codes);
    }));
  }
  for (const auto& path : outputs.fitness) {
    if (record.result.fitness) {
      writers.push_back(start(threads, [&] { io::write_fitness(path, *record.result.fitness); }));
    } else if (std::filesystem::is_regular_file(path)) {  // It would pass for this run's.
      std::filesystem::remove(path);
    }
  }
  if (!outputs.reports.empty()) {
    writers.push_back(start(threads, [&] {
      const auto report_began = Clock::now();
      write_copies(outputs.reports, report::report_html(record, threads));
      report_s = seconds_since(report_began);
    }));
  }
  if (!outputs.snapshots.empty()) {
    writers.push_back(
        start(threads, [&] { write_copies(outputs.snapshots, report::snapshot_png(record)); }));
  }
  for (const std::string& name : outputs.transforms) {
    io::write_transform(name, record.result.moving_from_fixed, image_pair(record));
  }
  std::ranges::for_each(writers, &std::future<void>::get);

  report::Record written = record;
  if (!outputs.reports.empty()) {
    written.result.seconds.push_back({"report", report_s});
  }
  written.result.seconds.push_back({"write", seconds_since(began)});
  written.result.seconds.push_back({"total", seconds_since(started)});
  write_copies(outputs.results, report::result_json(written));
  return written;
}

ComputedJob run_job(const RegisterJob& job, Devices& devices, const Monitor& monitor) {
  const auto started = Clock::now();
  devices.start(devices.wanted());
  check_job(job);
  const int threads = devices.threads();
  auto fixed_file = start(threads, [&] { return load_scan(job.fixed); });
  auto moving_file = start(threads, [&] { return load_scan(job.moving); });

  devices.open();
  LoadedScan fixed_scan = fixed_file.get();
  LoadedScan moving_scan = moving_file.get();
  std::shared_ptr<Backend> backend = devices.lease(monitor.stop);
  const ReadyScan fixed = prepare_scan(*backend, std::move(fixed_scan));
  const ReadyScan moving = prepare_scan(*backend, std::move(moving_scan));
  const StageTime load{"load", seconds_since(started)};

  ComputedJob computed = compute_job(job, *backend, fixed, moving, monitor);
  backend.reset();
  auto& seconds = computed.record.result.seconds;
  seconds.insert(seconds.begin(), load);
  if (monitor.stop.stop_requested()) {
    throw Cancelled();
  }
  computed.record = write_job(job.outputs, computed, threads, started);
  computed.resampled.reset();
  return computed;
}

}  // namespace ninefold::jobs
