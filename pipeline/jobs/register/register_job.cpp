#include "pipeline/jobs/register/register_job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <future>

#include "ninefold/error.h"
#include "pipeline/apply/gradients.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/image/fitness_file.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/jobs/dicom_steps.h"
#include "pipeline/jobs/register/transform_outputs.h"
#include "pipeline/report/pair/pair.h"

namespace ninefold::jobs {
namespace {

constexpr auto kRegisterOutputs = std::to_array<OutputKind>({
    {"transform", "transform.tfm", "transform", OutputKind::usual, "itk:"},
    {"warp", io::kWarpFile, "", OutputKind::warp},
    {"inverse-warp", io::kInverseWarpFile, "", OutputKind::warp},
    {"image", "resampled.nii.gz", "image"},
    // Each is written if ITK would misplace that scan's own file.
    {"fixed_copy", "fixed_for_itk.nii.gz", "image"},
    {"moving_copy", "moving_for_itk.nii.gz", "image"},
    {"json", "result.json", "json"},
    {"report", "report.html", "report"},
    {"snapshot", "snapshot.png", "snapshot", OutputKind::extra},
    {"fitness", "fitness.nrrd", "fitness", OutputKind::extra},
    {"jacobian", "jacobian.nii.gz", "jacobian", OutputKind::extra},
    {"transform", "transform.tfm", "tfm", OutputKind::format, "itk:"},
    {"transform", "transform.itk.mat", "itk", OutputKind::format, "itk:"},
    {"transform", "transform.h5", "h5", OutputKind::format, "itk:"},
    {"transform", "transform.fsl.mat", "fsl", OutputKind::format, "fsl:"},
    {"transform", "transform.niftyreg.txt", "niftyreg", OutputKind::format, "niftyreg:"},
    {"transform", "transform.greedy.mat", "greedy", OutputKind::format, "greedy:"},
    {"transform", "transform.lta", "lta", OutputKind::format, "lta:"},
    {"transform", "transform.1D", "afni", OutputKind::format, "afni:"},
    {"transform", "transform.dcm", "dcm", OutputKind::format, ""},
});

/// Starts `task` beside the caller, unless there is one thread to be had.
template <typename Task>
auto start(int threads, const Task& task) {
  return std::async(threads > 1 ? std::launch::async : std::launch::deferred,
                    [=] { return tbb::task_arena(threads).execute(task); });
}

void check_files(const RegisterJob& job, JobFrame& frame, Paths inputs, const Paths& more) {
  inputs.insert(inputs.end(), more.begin(), more.end());
  if (job.init) {
    inputs.push_back(io::transform_path(*job.init));
  }
  frame.check(inputs);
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

Options options_for(const RegisterJob& job, const JobFrame& frame) {
  Options options = job.options;
  options.search.keep_landscape |= frame.wants("report");
  options.search.keep_fitness |= frame.wants("fitness");
  return options;
}

/// If ITK would misplace the scan, adds its copy to the files, and says so in that warning.
void add_copy(Backend& backend, const LoadedScan& scan, const Paths& paths, ComputedJob& computed) {
  const auto differs = std::ranges::find(scan.header.warnings, "itk_geometry_differs", &Note::code);
  if (paths.empty() || differs == scan.header.warnings.end()) {
    return;
  }
  const io::StoredImage copy =
      resampled_frame(backend, scan.with_gaps, scan.header, as_all_tools_place(scan.header), {});
  for (const auto& path : paths) {
    computed.image_files.emplace_back(path, copy);
  }
  Note& note =
      *std::ranges::find(computed.record.result.warnings, differs->message, &Note::message);
  note.values["copy"] = paths.front().filename().string();
  note = as_variant(note, "copied");
}

}  // namespace

const JobKind kRegister{"register", "", "moving_from_fixed_lps", kRegisterOutputs};

io::ImagePair ComputedJob::images() const {
  io::ImagePair pair;
  pair.set_fixed(fixed_header, record.fixed.path);
  pair.set_moving(moving_header, record.moving.path);
  pair.standing.verdict = record.result.verdict;
  return pair;
}

void check_job(const RegisterJob& job, JobFrame& frame) {
  validate(options_for(job, frame));
  check_transform_outputs(frame, job.options);
  for (const auto& path : frame.paths("image")) {
    io::check_image_name(path);
    refuse_foreign_tables(path);
  }
  for (const auto& path : frame.paths("fitness")) {
    io::check_fitness_name(path, varying_axes(job.options.search.grid));
  }
  for (const auto& path : frame.paths("snapshot")) {
    if (path.extension() != ".png" && path.extension() != ".PNG") {
      throw InputError(path.string() + ": a snapshot is a PNG file. End its name in .png.");
    }
  }
  check_files(job, frame, {job.fixed.path}, {job.moving.path});
}

ComputedJob compute_job(const RegisterJob& job, JobFrame& frame, Backend& backend,
                        const ReadyScan& fixed, const ReadyScan& moving) {
  ComputedJob computed{{describe_input(fixed.loaded),
                        describe_input(moving.loaded),
                        options_for(job, frame),
                        {},
                        job.settings,
                        job.title},
                       fixed.loaded.header,
                       moving.loaded.header,
                       moving.loaded.with_gaps};
  report::Record& record = computed.record;

  check_files(job, frame, computed.fixed_header.files, computed.moving_header.files);
  std::vector<Note> output_warnings;
  for (const auto& path : frame.paths("image")) {
    io::check_image_name(path, computed.fixed_header.grid);
    if (job.options.warp) {
      check_warped_series(path, computed.moving_header);
    }
    if (auto note = check_registered_series(path, computed.fixed_header, computed.moving_header)) {
      output_warnings.push_back(*note);
    }
  }
  check_transform_outputs(frame, computed);
  if (job.init) {
    record.options.model.start = io::read_transform(*job.init, computed.images()).moving_from_fixed;
  }

  Result& result = record.result;
  frame.time("load");
  result =
      register_scans(backend, *fixed.prepared, *moving.prepared, record.options, frame.monitor());
  frame.time(result.seconds);
  result.device = frame.devices().describe(backend);
  for (const io::ImageHeader* header : {&computed.moving_header, &computed.fixed_header}) {
    result.warnings.insert(result.warnings.begin(), header->warnings.begin(),
                           header->warnings.end());
  }
  std::ranges::copy(output_warnings, std::back_inserter(result.warnings));
  add_dicom_notes(computed.fixed_header, computed.moving_header, record.options.model.same_subject,
                  result);
  if (frame.wants("fitness") && !result.fitness) {
    result.warnings.push_back(file_note("no_fitness", frame.paths("fitness").front().filename()));
  }
  if (frame.wants("image")) {
    const io::StoredImage resampled = resampled_scan(backend, computed);
    for (const auto& path : frame.paths("image")) {
      computed.image_files.emplace_back(path, resampled);
    }
    frame.time("resample");
  }
  add_copy(backend, fixed.loaded, frame.paths("fixed_copy"), computed);
  add_copy(backend, moving.loaded, frame.paths("moving_copy"), computed);
  result.seconds = frame.times();
  return computed;
}

io::StoredImage resampled_scan(Backend& backend, const ComputedJob& computed) {
  const Result& result = computed.record.result;
  io::StoredImage image =
      resampled_frame(backend, computed.moving_with_gaps, computed.moving_header,
                      computed.fixed_header, mapping_of(result));
  image.header.derivation->standing.verdict = result.verdict;
  return image;
}

void write_job(ComputedJob& computed, JobFrame& frame) {
  const report::Record& record = computed.record;
  const int threads = frame.threads();
  std::vector<StageTime> beside;
  std::vector<std::future<void>> writers;
  const auto add_writer = [&](const std::function<void()>& write) {
    writers.push_back(start(threads, write));
  };
  for (const auto& file : computed.image_files) {
    add_writer([&] { io::write_stored(file.first, file.second, frame.files()); });
  }
  for (const auto& path : frame.paths("fitness")) {
    if (record.result.fitness) {
      add_writer([&, path] { io::write_fitness(path, *record.result.fitness, frame.files()); });
    } else if (is_regular_file(symlink_status(path))) {
      frame.files()->remove(path);  // It would pass for this run's.
    }
  }
  if (frame.wants("report")) {
    add_writer([&] {
      const auto began = std::chrono::steady_clock::now();
      frame.write("report", report::report_html(record, threads));
      const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - began;
      beside.push_back({"report", passed.count()});
    });
  }
  if (frame.wants("snapshot")) {
    add_writer([&] { frame.write("snapshot", report::snapshot_png(record)); });
  }
  std::ranges::for_each(field_writers(computed, frame), add_writer);
  write_matrices(computed, frame);
  std::ranges::for_each(writers, &std::future<void>::get);
  computed.image_files.clear();
  frame.time("write");
  frame.time(beside);
  computed.record.result.seconds = frame.times_and_total();
  computed.json = frame.write_json(report::result_json(record));
}

ComputedJob run_job(const RegisterJob& job, Outputs outputs, Devices& devices,
                    const Monitor& monitor) {
  if (job.options.warp) {
    outputs.more_files = kRegister.files_that(OutputKind::warp);
  }
  devices.expect(pair_workload(job.options));
  JobFrame frame(kRegister, outputs, devices, monitor);
  check_job(job, frame);
  auto fixed_file = start(devices.threads(), [&] { return load_scan(job.fixed); });
  auto moving_file = start(devices.threads(), [&] { return load_scan(job.moving); });
  LoadedScan fixed_scan = fixed_file.get();
  LoadedScan moving_scan = moving_file.get();
  devices.start(pair_workload(job.options, fixed_scan.header.grid.voxel_count(),
                              moving_scan.header.grid.voxel_count()));
  std::shared_ptr<Backend> backend = devices.lease(monitor);
  const ReadyScan fixed = prepare_scan(*backend, std::move(fixed_scan));
  const ReadyScan moving = prepare_scan(*backend, std::move(moving_scan));
  ComputedJob computed = compute_job(job, frame, *backend, fixed, moving);
  backend.reset();
  write_job(computed, frame);
  frame.commit();
  return computed;
}

}  // namespace ninefold::jobs
