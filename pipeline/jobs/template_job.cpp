#include "pipeline/jobs/template_job.h"

#include <algorithm>

#include <tbb/task_arena.h>

#include "ninefold/error.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/transform/transform_file.h"
#include "pipeline/jobs/scan_file.h"
#include "pipeline/report/template/page.h"
#include "pipeline/template/template.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {
namespace {

constexpr auto kTemplateOutputs = std::to_array<OutputKind>({
    {"image", "template.nii.gz"},
    {"transform", "transforms/", "", OutputKind::usual, "itk:"},
    {"resampled", "resampled/"},
    {"report", "report.html"},
    {"json", "result.json"},
});
constexpr JobKind kTemplate{"template", "template", "scans", kTemplateOutputs};

/// Its number, which no other scan has, and what is safe of its name. A DICOM scan's is often the
/// patient's, and an image in memory has none.
std::string numbered_stem(const report::TemplateInput& scan, std::size_t index, std::size_t count) {
  constexpr std::size_t kLongest = 100;
  std::string number =
      formatted("{:0{}}", index + 1, std::max<std::size_t>(std::to_string(count).size(), 2));
  if (scan.format == "DICOM" || scan.path.starts_with('<')) {
    return number;
  }
  const std::filesystem::path name = std::filesystem::path(scan.path).filename();
  std::string stem =
      (io::lower_case(name.extension().string()) == ".gz" ? name.stem() : name).stem();
  const auto is_odd = [](char letter) {
    return std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-+")
               .find(letter) == std::string_view::npos;
  };
  std::ranges::replace_if(stem, is_odd, '_');
  return stem.empty() ? number : number + '_' + stem.substr(0, kLongest);
}

void tick(const Monitor& monitor, std::string_view stage, std::int64_t done, std::int64_t count) {
  if (monitor.progress) {
    monitor.progress(stage, static_cast<double>(done) / static_cast<double>(count));
  }
  if (monitor.stop.stop_requested()) {
    throw Cancelled();
  }
}

ScanSource scan_of(const TemplateJob& job, std::int64_t index) {
  ScanSource scan{job.scan(index), {}, {}, {}};
  scan.read = job.read;
  return scan;
}

/// Reads the headers, refuses what they and the folder show to be wrong, and only then computes.
MadeTemplate compute_template(const TemplateJob& job, JobFrame& frame) {
  std::vector<report::TemplateInput> inputs;
  Paths files;
  std::vector<io::Identity> patients;
  bool is_guessed = true;  // Every scan's orientation.
  for (std::int64_t i = 0; i < job.count; ++i) {
    tick(frame.monitor(), "open", i, job.count);
    const OpenedInput scan(scan_of(job, i));
    const io::ImageHeader& header = scan.header();
    auto& input = inputs.emplace_back(scan.name().string(), header.format, header.grid,
                                      header.fsl.fsl_from_index);
    if (frame.wants("image")) {
      const std::string stem = numbered_stem(input, i, job.count);
      frame.add(input.transform_file = "transforms/" + stem + ".tfm");
      frame.add(input.resampled_file = "resampled/" + stem + ".nii.gz");
    }
    std::ranges::copy(header.files, std::back_inserter(files));
    // The patient alone, and not a record of each slice.
    patients.push_back(header.dicom ? std::make_shared<io::DicomIdentity>(header.dicom->patient)
                                    : nullptr);
    is_guessed &= is_orientation_guessed(header);
  }
  frame.check(files);
  frame.devices().start(template_workload(job.count, inputs.front().grid.voxel_count()));

  std::vector<std::vector<Note>> warnings(job.count);  // From reading each scan.
  const auto source = [&](std::int64_t index) {
    const LoadedScan loaded = load_scan(scan_of(job, index));
    warnings[index] = loaded.header.warnings;
    return TemplateSource{loaded.scan, loaded.with_gaps};
  };
  const auto objection = [&](std::int64_t one, std::int64_t other) {
    return io::different_patient(patients[one], patients[other]);
  };
  const std::shared_ptr<Backend> backend = frame.devices().lease(frame.monitor());
  Template result =
      make_template(*backend, {job.count, source, objection}, job.options, frame.monitor());
  frame.time(result.seconds);
  result.device = frame.devices().describe(*backend);
  for (std::size_t i = 0; i < warnings.size(); ++i) {
    std::vector<Note>& own = result.scans[i].warnings;
    own.insert(own.begin(), warnings[i].begin(), warnings[i].end());
  }
  io::ImageHeader header;
  header.grid = result.image.grid();
  header.codes = {2, 2};  // "Aligned": it is no scanner's space.
  header.annotations.command = kTemplate.signature;
  header.annotations.orientation_is_guess = is_guessed;
  const io::Voxels voxels(io::VoxelType::float32, header.grid.voxel_count());
  std::ranges::copy(result.image.voxels(), voxels.as<float>().begin());
  result.image = {header.grid,
                  std::shared_ptr<const float>(voxels.memory(), voxels.as<float>().data())};
  return {{std::move(result), job.settings, inputs}, {header, voxels}, files};
}

/// Each scan is written as the frame that was registered, with its own intensities.
void write_template(const TemplateJob& job, Backend& backend, JobFrame& frame,
                    const MadeTemplate& made) {
  io::write_stored(frame.paths("image").front(), made.image, frame.files());
  report::TemplatePage page(made.record.result.image);
  const Paths transforms = frame.paths("transform");
  const Paths images = frame.paths("resampled");
  for (std::int64_t i = 0; i < job.count; ++i) {
    tick(frame.monitor(), "write", i, job.count);
    const LoadedScan scan = load_scan(scan_of(job, i));
    const Affine& pose = made.record.result.scans[i].moving_from_fixed;
    io::write_transform(transforms[i].string(), pose, {}, frame.files());
    io::StoredImage image =
        resampled_frame(backend, scan.with_gaps, scan.header, made.image.header, pose);
    image.header.annotations.command = kTemplate.signature;
    io::write_stored(images[i], image, frame.files());
    page.add(scan.scan.image, pose);
  }
  frame.write("report", page.html(made.record));
  tick(frame.monitor(), "write", job.count, job.count);
  frame.time("write");
}

}  // namespace

MadeTemplate run_template(const TemplateJob& job, const Outputs& outputs, Devices& devices,
                          const Monitor& monitor) {
  validate(job.count, job.options);
  devices.expect(template_workload(job.count, 0));
  JobFrame frame(kTemplate, outputs, devices, monitor);
  return tbb::task_arena(devices.threads()).execute([&] {
    MadeTemplate made = compute_template(job, frame);
    if (outputs.folder) {
      write_template(job, *devices.lease(monitor), frame, made);
    }
    made.record.result.seconds = frame.times_and_total();
    made.json = frame.write_json(report::template_json(made.record));
    frame.commit();
    return made;
  });
}

}  // namespace ninefold::jobs
