#include "pipeline/jobs/apply_job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/apply/gradients.h"
#include "pipeline/apply/points.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/apply/result_type.h"
#include "pipeline/evaluate/lattice.h"
#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/io/image/image_source.h"
#include "pipeline/io/image/image_writer.h"
#include "pipeline/io/image/read_ahead.h"
#include "pipeline/jobs/dicom_steps.h"
#include "pipeline/realign/strain.h"
#include "pipeline/resample/resample.h"
#include "pipeline/therapy/transfer.h"
#include "transforms/formatted.h"
#include "transforms/linear_algebra.h"

namespace ninefold::jobs {
namespace {

using Kind = ApplyJob::Kind;

/// The header of the image after it has been moved, which holds the same voxels.
io::ImageHeader moved_header(const ApplyJob& job, io::ImageHeader image,
                             const Affine& moving_from_fixed) {
  constexpr int kAligned = 2;
  image.annotations.orientation_is_guess = is_orientation_guessed(image);
  image.grid.world_from_index = moving_from_fixed.inverse() * image.grid.world_from_index;
  if (!job.chain.links.empty()) {  // It has left the space that its codes name.
    image.codes = {kAligned, kAligned};
  }
  return image;
}

/// The fewest voxels of this size that cover the grid, about the same centre.
Grid with_voxel_size(const Grid& grid, const Vector3& voxel_size_mm) {
  constexpr double kHeaderRounding = 1e-3;  // In voxels.
  const Vector3 ratios = voxel_size_mm.cwiseQuotient(grid.spacing_mm());
  const Vector3 before = Eigen::Vector3<std::int64_t>(grid.size.data()).cast<double>();
  const Vector3 after = (before.cwiseQuotient(ratios).array() - kHeaderRounding).ceil().max(1);
  if (ratios.maxCoeff() > 1e3 * before.maxCoeff() || after.maxCoeff() > 1e6) {
    throw InputError(
        "--voxel-size must lie between a millionth of the field of view and a thousand times it. "
        "Give it in mm");
  }
  io::require_memory(sizeof(float) * after.prod(),
                     formatted("--voxel-size gives {:.6g} x {:.6g} x {:.6g} voxels, and that",
                               after.x(), after.y(), after.z()));
  Grid changed = grid;
  changed.world_from_index.translate(Vector3((before.array() - 1) / 2))
      .scale(ratios)
      .translate(Vector3((1 - after.array()) / 2));
  Eigen::Map<Eigen::Vector3<std::int64_t>>(changed.size.data()) = after.cast<std::int64_t>();
  return changed;
}

/// Where the result lies, and in which space.
io::ImageHeader target_of(const ApplyJob& job, const io::ImageHeader& image,
                          const std::optional<io::ImageHeader>& reference,
                          const Affine& moving_from_fixed) {
  if (job.kind == Kind::resample && reference) {
    return *reference;
  }
  io::ImageHeader moved = moved_header(job, image, moving_from_fixed);
  if (job.kind != Kind::header_only) {
    return as_all_tools_place(reference.value_or(moved));
  }
  if (reference) {
    moved.codes = reference->codes;
    moved.annotations.orientation_is_guess |= is_orientation_guessed(*reference);
  }
  // A qform cannot hold shear, and a wrong one would be believed.
  const int space = moved.codes.sform > 0 ? moved.codes.sform : moved.codes.qform;
  moved.codes = {.qform = io::is_sheared(moved.grid) ? 0 : space, .sform = space};
  return moved;
}

void check_target(const ApplyJob& job, const io::ImageHeader& image, const io::ImageHeader& target,
                  const Mapping& moving_from_fixed, const Inputs& inputs) {
  if (!overlaps(image.grid, target.grid, moving_from_fixed)) {
    io::refuse(job.input.path, "it does not overlap {}, so the result would be blank. {}",
               job.reference.value_or(job.input).path.string(),
               job.chain.links.empty() ? "Give the --transform that aligns them"
                                       : "Check the transforms' order, and which are inverted");
  }
  if (job.output.empty()) {
    return;
  }
  io::check_image_name(job.output, target.grid);
  inputs.check_output(job.output);
  const io::ImageFormat format = io::output_format(job.output).format;
  if (job.kind == Kind::header_only && target.annotations.orientation_is_guess &&
      (format == io::ImageFormat::mgh || format == io::ImageFormat::metaimage)) {
    io::refuse(job.output,
               "this format cannot say that an orientation is only a guess, as it is for {}. Write "
               "NIfTI or NRRD",
               job.input.path.string());
  }
}

/// The tables beside the result. Nobody named them, so they replace only an earlier result's.
std::vector<Sidecar> gradient_files(const ApplyJob& job, const Gradients& gradients,
                                    io::ImageHeader& result, const Inputs& inputs) {
  std::vector<Sidecar> sidecars = attach(gradients, job.output, result);
  // A copy of the image under the same stem shares its tables.
  auto own = job.kind == Kind::header_only ? gradients.files : std::vector<std::filesystem::path>();
  std::erase_if(sidecars, [&](const Sidecar& sidecar) {
    return std::ranges::any_of(own, [&](const auto& file) {
      std::error_code absent;
      return equivalent(file, sidecar.path, absent);
    });
  });
  for (const Sidecar& sidecar : sidecars) {
    inputs.check_output(sidecar.path);
    check_sidecar(sidecar.path, job.output);
    own.push_back(sidecar.path);
  }
  refuse_foreign_tables(job.output, result, own);
  return sidecars;
}

void write_result(const ApplyJob& job, io::ImageHeader header, const io::FrameSource& frames,
                  const Gradients& gradients, const Inputs& inputs) {
  const std::vector<Sidecar> sidecars = gradient_files(job, gradients, header, inputs);
  io::OutputSet files;
  for (const auto& [path, text] : sidecars) {
    io::write_file(path, text, &files);
  }
  io::write_frames(job.output, header, frames, &files);
  files.commit();
}

void check_warp(const ApplyJob& job, const io::ImageHeader& image) {
  if (job.kind == Kind::header_only) {
    throw InputError(
        "--header-only: a header holds only a matrix, and the transform is a warp. Leave it out, "
        "and resample onto a --reference");
  }
  if (!job.reference) {
    throw InputError("a warp needs a grid to resample onto. Name an image with --reference");
  }
  check_warped_series(job.output, image);
}

/// The voxels on which a structure is drawn. Under a matrix they are the result's own.
Grid canvas_for(const io::ImageHeader& image, const Grid& target,
                const Mapping& moving_from_fixed) {
  if (io::is_structure(image) && !moving_from_fixed.is_linear()) {
    return cubic_canvas(image.grid, target.spacing_mm().minCoeff());
  }
  return {target.size, moving_from_fixed.trend() * target.world_from_index};
}

/// Such a drawing is the result, with nothing left to interpolate.
io::StoredImage drawn_structure(const ApplyJob& job, const OpenedInput& structure,
                                const io::ImageHeader& target, const Affine& moving_from_fixed) {
  io::ImageHeader header;
  header.grid = target.grid;
  header.codes = target.codes;
  header.annotations = structure.header().annotations;
  header.annotations.orientation_is_guess = is_orientation_guessed(target);
  header.type = job.resampling.type.value_or(structure.header().type);
  const Grid canvas = canvas_for(structure.header(), target.grid, moving_from_fixed);
  return {header, in_type(structure.read_on(canvas, target.dicom).voxels, header.type)};
}

/// The image's gradients, turned as its anatomy is.
Gradients turned_gradients(const ApplyJob& job, const io::ImageHeader& image,
                           const FramePoses& poses, Inputs& inputs) {
  Gradients gradients = read_gradients(image);
  for (std::int64_t frame = 0; Vector3& direction : gradients.directions_lps) {
    if (!poses.still.is_linear() && !direction.isZero(0)) {
      io::refuse(job.input.path,
                 "a warp turns its diffusion gradients differently at each voxel, which no table "
                 "can hold. Fit the model first, and warp its maps");
    }
    Affine fixed_from_moving = poses.of(frame++).trend().inverse();
    if (!poses.each.empty()) {  // Eddy currents shear a frame, and leave its head as it is.
      const Matrix3 still = poses.still.trend().linear();
      const Matrix3 own = (still * fixed_from_moving.linear()).inverse();
      fixed_from_moving.linear() = (series::without_strain(own, image.grid) * still).inverse();
    }
    const Grid moved{image.grid.size, fixed_from_moving * image.grid.world_from_index};
    const Matrix3 turn = job.kind == Kind::header_only
                             ? Matrix3(moved.axes() * image.grid.axes().transpose())
                             : nearest_turn(fixed_from_moving.linear());
    direction = turn * direction;
  }
  for (const auto& file : gradients.files) {
    inputs.add(file);
  }
  if (job.output.empty() && gradients.directions_lps.size() > 1) {
    inputs.warn(file_note("gradients_left", job.input.path));
  }
  return gradients;
}

std::optional<io::StoredImage> apply_to_image(const ApplyJob& job,
                                              std::optional<io::ImageHeader> reference,
                                              Devices& devices, Inputs& inputs,
                                              const Monitor& monitor) {
  const OpenedInput opened(job.input);
  const io::ImageHeader& header = opened.header();
  inputs.note(header);
  io::ImagePair usual;
  if (reference) {
    usual.set_fixed(*reference, {});
  }
  usual.set_moving(header, {});
  const FramePoses poses = job.kind == Kind::header_only
                               ? FramePoses{read_chain(job.chain, usual, inputs)}
                               : read_chain(job.chain, usual, header.frames, inputs);
  if (job.kind == Kind::resample && !reference && !job.voxel_size_mm) {
    if (poses.each.empty() || job.chain.links.size() > 1) {
      throw InputError(
          "there is no grid to resample onto. Name an image with --reference, or use "
          "--header-only to move the header alone");
    }
    reference = header;
  }
  const Mapping& middle_pose = poses.of(header.frames / 2);
  if (!middle_pose.is_linear()) {
    check_warp(job, header);
  }
  const Affine moving_from_fixed = middle_pose.trend();
  io::ImageHeader target = target_of(job, header, reference, moving_from_fixed);
  if (job.voxel_size_mm) {
    target.grid = with_voxel_size(target.grid, *job.voxel_size_mm);
  }
  const Gradients gradients = turned_gradients(job, header, poses, inputs);
  prepare_dicom(job, header, reference, middle_pose, target, inputs);
  check_target(job, header, target, middle_pose, inputs);

  const Grid moved{header.grid.size, moving_from_fixed.inverse() * header.grid.world_from_index};
  const bool plain_copy = job.kind == Kind::orthogonal && !reference && !job.resampling.type &&
                          !job.voxel_size_mm && !io::is_sheared(moved) && poses.each.empty();
  if (job.kind == Kind::header_only || plain_copy) {
    if (job.output.empty()) {
      return io::StoredImage{target, opened.read().voxels};
    }
    target.is_rounded = header.is_whole_ct();
    write_result(job, target, io::read_ahead(opened.frames(), header), gradients, inputs);
    if (io::is_sheared(target.grid)) {
      inputs.warn(io::itk_geometry_warning(job.output, "its header is sheared"));
    }
    return std::nullopt;
  }
  if (io::is_structure(header) && middle_pose.is_linear() && !job.resampling.fill) {
    io::StoredImage drawn = drawn_structure(job, opened, target, moving_from_fixed);
    if (job.output.empty()) {
      return drawn;
    }
    write_result(job, drawn.header, io::frames_of(drawn), gradients, inputs);
    return std::nullopt;
  }
  const auto voxels = static_cast<double>(header.grid.voxel_count());
  const bool streams = header.frames > 1 && opened.streams();
  io::require_memory(
      (voxels * static_cast<double>((streams ? 1 : header.frames) * io::type_bytes(header.type))) +
          (sizeof(float) * (voxels + static_cast<double>(target.grid.voxel_count()))),
      formatted("{}: resampling it onto {}", job.input.path.string(),
                job.reference.value_or(job.input).path.string()));
  devices.start(
      resampling_workload(header.grid, target.grid, header.frames, job.resampling.interpolation));
  io::ImageHeader stored = header;
  io::FrameSource frames;
  if (streams) {
    frames = io::read_ahead(opened.frames(), header);
  } else if (job.input.order != io::Order::first_fastest) {  // The resampler takes either order.
    frames = io::frames_of(job.input.memory.value());
  } else {
    const io::StoredImage image =
        opened.read_on(canvas_for(header, target.grid, middle_pose), target.dicom);
    stored = image.header;
    frames = io::frames_of(image);
  }
  const std::shared_ptr<Backend> backend = devices.lease(monitor);
  std::optional<io::StoredImage> whole;
  on_threads_of(*backend, [&] {
    const Resampler resampler(*backend, stored, frames, target, poses, job.resampling,
                              job.input.order);
    if (job.output.empty()) {
      whole = resampler.whole(monitor);
      return;
    }
    io::ImageHeader result = resampler.header();
    const double fill = job.resampling.fill.value_or(0);
    result.is_rounded = header.is_whole_ct() && !job.resampling.type && fill == std::round(fill);
    write_result(job, result, resampler.frames(monitor), gradients, inputs);
  });
  return whole;
}

}  // namespace

Applied run_apply(const ApplyJob& job, Devices& devices, const Monitor& monitor) {
  const bool points = job.kind == Kind::points_lps || job.kind == Kind::points_ras;
  const bool is_object = !points && therapy::names_object(job.output);
  if (!points && !is_object && !job.output.empty()) {
    io::check_image_name(job.output);
  }
  Inputs inputs;
  std::optional<io::StoredImage> image;
  tbb::task_arena(devices.threads()).execute([&] {
    if (is_object) {
      write_object(job, devices, inputs, monitor);
      return;
    }
    const auto reference =
        job.reference ? std::optional(inputs.header(*job.reference)) : std::nullopt;
    if (!points) {
      image = apply_to_image(job, reference, devices, inputs, monitor);
      return;
    }
    io::ImagePair usual;
    if (reference) {
      usual.set_fixed(*reference, {});
    }
    const Mapping moving_from_fixed = read_chain(job.chain, usual, inputs);
    inputs.add(job.input.path);
    inputs.check_output(job.output);
    const PointSpace space = job.kind == Kind::points_ras ? PointSpace::ras : PointSpace::lps;
    io::write_file(job.output, moved_points(job.input.path, space, moving_from_fixed));
  });
  return {std::move(image), inputs.warnings()};
}

}  // namespace ninefold::jobs
