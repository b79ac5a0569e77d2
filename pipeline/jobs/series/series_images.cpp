#include "pipeline/jobs/series/series_images.h"

#include <algorithm>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/series_writer.h"
#include "pipeline/io/image/image_writer.h"
#include "pipeline/jobs/series/dvars.h"
#include "pipeline/jobs/series/frame_mean.h"
#include "pipeline/resample/resample.h"

namespace ninefold::jobs {
namespace {

bool needs_mean(const RealignJob& job, const JobFrame& frame) {
  return job.keep.mean || frame.wants("mean") || frame.wants("report");
}

/// Of the result: those in the mask, or else the bright ones of the first confident frame.
std::vector<std::int64_t> brain_voxels(Backend& backend, const SeriesSetup& setup,
                                       const io::FrameSource& frames,
                                       const std::vector<FrameMotion>& motion) {
  const auto first = std::ranges::min_element(
      motion, {}, [](const FrameMotion& frame) { return frame.verdict != Verdict::confident; });
  std::vector<float> voxels(setup.target.grid.voxel_count());
  const auto& mask = setup.reference.mask;
  resample_with_gaps(backend, mask ? *mask : setup.as_image(frames(first - motion.begin())),
                     setup.target.grid, mask ? Mapping() : Mapping(first->moving_from_fixed),
                     Interpolation::nearest, 0, voxels);
  if (mask) {
    std::ranges::transform(voxels, voxels.begin(),
                           [](float value) { return value > 0 ? 1.F : 0.F; });
  }
  return bright_voxels(voxels);
}

void write_series(const std::filesystem::path& path, io::ImageHeader header,
                  const Gradients& gradients, const io::FrameSource& frames, JobFrame& frame) {
  for (const auto& [sidecar, text] : attach(gradients, path, header)) {
    io::write_file(sidecar, text, frame.files());
  }
  io::write_frames(path, header, frames, frame.files());
}

io::StoredImage write_mean(io::ImageHeader header, const Image& mean, JobFrame& frame) {
  header.frames = 1;
  header.type = io::VoxelType::float32;
  header.annotations.slices = {};
  io::StoredImage stored{header, {header.type, header.grid.voxel_count()}};
  std::ranges::copy(mean.voxels(), stored.voxels.as<float>().begin());
  for (const std::filesystem::path& path : frame.paths("mean")) {
    io::write_stored(path, stored, frame.files());
  }
  return stored;
}

}  // namespace

Paths check_series_images(const SeriesSetup& setup, const JobFrame& frame,
                          std::vector<Note>& warnings) {
  const io::ImageHeader& target = setup.target;
  Paths sidecars;
  for (const std::filesystem::path& path : frame.paths("mean")) {
    io::check_image_name(path, target.grid);
    if (io::series_folder(path)) {
      io::refuse(path, "the mean is not written as DICOM. End its name with .nii.gz");
    }
    refuse_foreign_tables(path);
  }
  for (const std::filesystem::path& path : frame.paths("image")) {
    io::check_image_name(path, target.grid);
    if (io::series_folder(path)) {
      if (const auto note = io::check_derivation(target.derivation.value(), target.grid, path)) {
        warnings.push_back(*note);
      }
    }
    io::ImageHeader header = target;
    header.frames = setup.header().frames;
    Paths own = frame.paths("table");
    for (const Sidecar& sidecar : attach(setup.gradients, path, header)) {
      if (std::ranges::count(own, sidecar.path) == 0) {
        check_sidecar(sidecar.path, path);
        sidecars.push_back(own.emplace_back(sidecar.path));
      }
    }
    refuse_foreign_tables(path, header, own);
  }
  return sidecars;
}

bool wants_series_images(const RealignJob& job, const JobFrame& frame) {
  return needs_mean(job, frame) || job.keep.series || frame.wants("image") ||
         frame.wants("confounds");
}

std::vector<Affine> poses_of(const Realignment& result) {
  std::vector<Affine> matrices;
  std::ranges::transform(result.frames, std::back_inserter(matrices),
                         &FrameMotion::moving_from_fixed);
  return matrices;
}

void make_series_images(Backend& backend, const RealignJob& job, const SeriesSetup& setup,
                        const io::FrameSource& frames, JobFrame& frame, Realigned& made,
                        std::optional<report::SeriesPictures>& pictures) {
  report::SeriesRecord& record = made.record;
  const bool wants_mean = needs_mean(job, frame);
  std::optional<Dvars> dvars;
  if (frame.wants("confounds") || frame.wants("report")) {
    dvars.emplace(brain_voxels(backend, setup, frames, record.result.frames),
                  setup.header().frames);
  }
  const io::FrameSource given = [&](std::int64_t index) {
    io::Voxels stored = frames(index);
    if (pictures) {
      pictures->add_given(index, setup.as_image(stored));
    }
    return stored;
  };
  const std::vector<Affine> each = poses_of(record.result);
  const Resampler resampler(backend, setup.header(), given, setup.target,
                            {.each = {each.begin(), each.end()}}, job.resampling);
  io::ImageHeader header = resampler.header();
  header.annotations.command = kRealign.signature;
  header.derivation->standing.verdict = record.result.verdict;
  header.derivation->source_from_reference = each[header.frames / 2];
  const std::int64_t count = header.grid.voxel_count();
  if (job.keep.series) {
    made.series = {header, {header.type, count * header.frames}};
  }

  const std::vector<FrameMotion>& motion = record.result.frames;
  const bool none_match =
      std::ranges::count(motion, Verdict::no_match, &FrameMotion::verdict) == header.frames;
  FrameMean mean(wants_mean ? header.grid : Grid{});
  const io::FrameSource resampled = resampler.frames(frame.monitor());
  const io::FrameSource watched = [&](std::int64_t index) {
    io::Voxels voxels = resampled(index);
    if (wants_mean || dvars) {
      const io::Voxels floats = io::as_floats(voxels, {});
      if (dvars) {
        dvars->add(floats.as<float>());
      }
      if (wants_mean && (none_match || motion[index].verdict != Verdict::no_match)) {
        mean.add(floats.as<float>());
      }
      if (pictures) {
        pictures->add_realigned(index, floats.as<float>());
      }
    }
    if (made.series) {
      io::convert(voxels, {}, made.series->voxels.slice(index * count, count));
    }
    return voxels;
  };
  const Paths images = frame.paths("image");
  for (const std::filesystem::path& path : images) {
    write_series(path, header, setup.gradients, &path == images.data() ? watched : resampled,
                 frame);
  }
  for (std::int64_t index = 0; images.empty() && index < header.frames; ++index) {
    watched(index);
  }
  if (wants_mean) {
    const Image image = mean.image();
    const io::StoredImage stored = write_mean(header, image, frame);
    if (job.keep.mean) {
      made.mean = stored;
    }
    if (pictures) {
      pictures->set_mean(io::with_clean_background(image));
    }
  }
  if (dvars) {
    Dvars::Curves curves = dvars->curves();
    record.dvars = std::move(curves.plain);
    record.std_dvars = std::move(curves.standard);
  }
  frame.time("resample");
}

}  // namespace ninefold::jobs
