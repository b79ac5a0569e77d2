#include "pipeline/jobs/series/realign_job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <list>
#include <utility>

#include "pipeline/io/base/buffers.h"
#include "pipeline/io/transform/frame_transforms.h"
#include "pipeline/jobs/series/confounds.h"
#include "pipeline/jobs/series/motion_table.h"
#include "pipeline/jobs/series/series_images.h"
#include "pipeline/realign/realign.h"
#include "pipeline/report/series/page.h"
#include "pipeline/report/series/result.h"

namespace ninefold::jobs {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMatrixFolder = "transforms.mat/";
constexpr auto kRealignOutputs = std::to_array<OutputKind>({
    {"transform", "transforms.tfm", "transform", OutputKind::usual, "itk:"},
    {"image", "realigned.nii.gz", "image"},
    {"table", "realigned.bvec", "image"},
    {"table", "realigned.bval", "image"},
    {"json", "result.json", "json"},
    {"report", "report.html", "report"},
    {"mean", "mean.nii.gz", "mean"},
    {"motion", "motion.tsv", "motion"},
    {"confounds", "confounds.tsv", "confounds"},
    {"transform", "transforms.aff12.1D", "aff12", OutputKind::extra, "afni:"},
    {"matrix", kMatrixFolder, "mats", OutputKind::extra},
    {"motion", "motion.par", "par", OutputKind::extra},
    {"motion", "motion.1D", "1d", OutputKind::extra},
});

/// The steps of one job, in the order in which they are called.
class SeriesRun {
 public:
  SeriesRun(const RealignJob& job, JobFrame& frame)
      : job_(&job), frame_(&frame), setup_(job), series_(setup_.series(job)) {
    made_.record = setup_.record(job);
  }

  void check_outputs();
  [[nodiscard]] Workload workload() const;
  void estimate(Backend& backend);
  void write_tables() const;
  void resample(Backend& backend);
  Realigned finish();

 private:
  [[nodiscard]] Vector3 centre_of_reference() const;
  [[nodiscard]] std::vector<std::string> transform_names() const;

  const RealignJob* job_;
  JobFrame* frame_;
  SeriesSetup setup_;  ///< Its gradients are turned once the motion is known.
  Series series_;
  io::FrameSource frames_;
  std::vector<Mass> masses_;
  std::optional<report::SeriesPictures> pictures_;
  Realigned made_;
};

std::vector<std::string> SeriesRun::transform_names() const {
  std::vector<std::string> names;
  for (const fs::path& name : frame_->paths("transform")) {
    names.push_back(name.string());
  }
  for (const fs::path& first : frame_->paths("matrices")) {
    names.push_back("fsl:" + first.parent_path().string() + '/');
  }
  return names;
}

void SeriesRun::check_outputs() {
  for (const std::string& name : transform_names()) {
    io::check_frame_transforms_name(name, setup_.image_pair());
  }
  for (std::int64_t i = 0; frame_->holds(kMatrixFolder) && i < series_.count; ++i) {
    const fs::path path = frame_->add(io::matrix_in(kMatrixFolder, i));
    io::check_transform_name("fsl:" + path.string(), setup_.image_pair());
  }
  std::ranges::for_each(frame_->paths("motion"), check_motion_name);
  frame_->check(setup_.files, check_series_images(setup_, *frame_, made_.record.warnings));
  check_fill(job_->resampling, setup_.header());
}

Workload SeriesRun::workload() const {
  const Workload fitting =
      series_workload(series_.grid, series_.count, series::has_eddy_currents(series_));
  return wants_series_images(*job_, *frame_)
             ? fitting + resampling_workload(series_.grid, setup_.target.grid, series_.count,
                                             job_->resampling.interpolation)
             : fitting;
}

/// An average of poses has no image of its own, so there each frame's centre is taken along.
Vector3 SeriesRun::centre_of_reference() const {
  const Realignment& result = made_.record.result;
  if (const auto* image = std::get_if<Image>(&setup_.reference.target)) {
    return mass_of(*image).centre_mm;
  }
  if (result.reference_frame) {
    return masses_[*result.reference_frame].centre_mm;
  }
  Mass sum;
  for (std::size_t i = 0; i < masses_.size(); ++i) {
    const FrameMotion& frame = result.frames[i];
    if (frame.verdict != Verdict::no_match) {
      sum.total += masses_[i].total;
      sum.centre_mm +=
          masses_[i].total * (frame.moving_from_fixed.inverse() * masses_[i].centre_mm);
    }
  }
  return sum.total > 0 ? Vector3(sum.centre_mm / sum.total) : result.grid.centre_mm();
}

void SeriesRun::estimate(Backend& backend) {
  const io::ImageHeader& header = setup_.header();
  frames_ = setup_.input.frames();
  masses_.resize(header.frames);
  // Of the frames with the most signal, whose anatomy gives the report's carpet its rows.
  struct Bright {
    double mass = -1;
    std::int64_t index = 0;
    std::optional<Image> image;
  } brightest;
  std::vector<bool> is_weighed(header.frames);
  Series series = series_;
  series.frame = [&](std::int64_t index) {
    Image image = setup_.as_image(frames_(index));
    if (!is_weighed[index]) {  // Those of the reference come twice.
      masses_[index] = mass_of(image);
      is_weighed[index] = true;
    }
    if (frame_->wants("report") && masses_[index].total > brightest.mass) {
      brightest = {masses_[index].total, index, image};
    }
    return image;
  };
  frame_->time("load");
  report::SeriesRecord& own = made_.record;

  own.result = realign(backend, series, setup_.reference, frame_->monitor());
  frame_->time(own.result.seconds);
  own.result.device = frame_->devices().describe(backend);

  own.centre_mm = centre_of_reference();
  own.head_radius_mm = job_->head_radius_mm.value_or(head_radius_for(own.result));
  own.motion = motion_rows(own.result, header, own.centre_mm, own.head_radius_mm);
  for (std::size_t i = 0; i < setup_.gradients.directions_lps.size(); ++i) {
    Vector3& direction = setup_.gradients.directions_lps[i];
    direction = own.result.frames[i].head_from_fixed().linear().transpose() * direction;
    made_.directions.emplace_back(lps_from_fsl(setup_.target).transpose() * direction);
  }
  if (brightest.image) {
    pictures_.emplace(own, *brightest.image, brightest.index);
  }
}

void SeriesRun::write_tables() const {
  const std::vector<Affine> poses = poses_of(made_.record.result);
  const io::ImagePair images = setup_.image_pair();
  for (const fs::path& path : frame_->paths("motion")) {
    io::write_file(path, motion_text(path, made_.record), frame_->files());
  }
  for (const std::string& name : transform_names()) {
    io::write_frame_transforms(name, poses, images, *frame_->files());
  }
  for (auto pose = poses.begin(); const fs::path& path : frame_->paths("matrix")) {
    io::write_transform("fsl:" + path.string(), *pose++, images, frame_->files());
  }
}

void SeriesRun::resample(Backend& backend) {
  if (wants_series_images(*job_, *frame_)) {
    make_series_images(backend, *job_, setup_, frames_, *frame_, made_, pictures_);
  }
}

Realigned SeriesRun::finish() {
  for (const fs::path& path : frame_->paths("confounds")) {
    io::write_file(path, confounds_text(path, made_.record, masses_), frame_->files());
  }
  if (pictures_) {
    made_.record.result.seconds = frame_->times();
    frame_->write("report", report::series_report_html(made_.record, *pictures_));
    frame_->time("report");
  }
  made_.record.result.seconds = frame_->times_and_total();
  made_.input_files = setup_.files;
  return std::move(made_);
}

}  // namespace

const JobKind kRealign{"realign", "realign", "mean_fd_mm", kRealignOutputs};

Realigned compute_realign(const RealignJob& job, JobFrame& frame) {
  return tbb::task_arena(frame.devices().threads()).execute([&] {
    const std::shared_ptr<void> reusing = io::reusing_buffers();
    SeriesRun run(job, frame);
    run.check_outputs();
    frame.devices().start(run.workload());
    std::shared_ptr<Backend> backend = frame.devices().lease(frame.monitor());
    on_threads_of(*backend, [&] {
      run.estimate(*backend);
      run.write_tables();
      run.resample(*backend);
    });
    backend.reset();
    return run.finish();
  });
}

Realigned run_realign(const RealignJob& job, const Outputs& outputs, Devices& devices,
                      const Monitor& monitor) {
  // A folder of matrices is checked by its first.
  Outputs files = outputs;
  std::list<OutputFolder> folders;
  for (auto& [kind, name] : files.named) {
    if (const auto folder = kind == "transform" ? io::matrix_folder(name.string()) : std::nullopt) {
      folders.emplace_front(*folder);
      kind = "matrices";
      name = io::matrix_in(*folder, 0);
    }
  }
  JobFrame frame(kRealign, files, devices, monitor);
  Realigned made = compute_realign(job, frame);
  made.json = frame.write_json(report::series_json(made.record));
  frame.commit();
  return made;
}

}  // namespace ninefold::jobs
