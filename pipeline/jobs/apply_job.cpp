#include "pipeline/jobs/apply_job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <utility>

#include "pipeline/io/csv.h"
#include "pipeline/io/grids.h"
#include "pipeline/io/image_source.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::jobs {
namespace {

using Kind = ApplyJob::Kind;

/// A last row that is named as a sum, and holds the sum of the others, is no point.
void refuse_totals(const io::CsvTable& table, const Eigen::Ref<const Eigen::Matrix3Xd>& points) {
  if (points.cols() < 2) {
    return;
  }
  const Vector3 last = points.col(points.cols() - 1);
  const auto names_sum = [](const std::string& cell) {
    const std::string name = io::lower_case(cell);
    return name.find("total") != std::string::npos || name.starts_with("sum");
  };
  const io::CsvTable::Row& row = table.rows.back();
  if (last.isApprox(points.rowwise().sum() - last, 0.01) &&
      std::ranges::any_of(row.cells, names_sum)) {
    io::refuse(table.path, "line {} is the sum of the rows above, not a point. Remove it",
               row.line);
  }
}

void move_points(const ApplyJob& job, const Affine& moving_from_fixed) {
  const std::vector<std::string_view> axes = {"x", "y", "z"};
  io::CsvTable table = io::read_csv(job.input.path, axes);
  std::vector<double> numbers = table.numbers(axes);
  const Affine flip = job.kind == Kind::points_ras ? io::flip_xy() : Affine::Identity();
  // A point of the moving image ends up where its anatomy does.
  const Affine motion = flip * moving_from_fixed.inverse() * flip;
  Eigen::Map<Eigen::Matrix3Xd> points(numbers.data(), 3, std::ssize(table.rows));
  refuse_totals(table, points);
  for (auto point : points.colwise()) {
    point = motion * Vector3(point);
  }
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::size_t column = table.find_column(axes[axis]).value();
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      table.rows[row].cells[column] = std::format("{:.12g}", numbers[(3 * row) + axis] + 0.0);
    }
  }
  std::string text = io::csv_line(table.header);
  for (const io::CsvTable::Row& row : table.rows) {
    text += io::csv_line(row.cells);
  }
  io::write_file(job.output, text);
}

/// The grid and the form codes of the result.
io::ImageHeader target_of(const ApplyJob& job, const io::ImageHeader& image,
                          const std::optional<io::ImageHeader>& reference,
                          const Affine& moving_from_fixed) {
  io::ImageHeader target = reference.value_or(image);
  const int space = target.codes.sform > 0 ? target.codes.sform : std::max(target.codes.qform, 1);
  if (job.kind == Kind::header_only) {
    target.grid = image.grid;
    target.grid.world_from_index = moving_from_fixed.inverse() * image.grid.world_from_index;
    // A qform cannot hold shear, and a wrong one would be believed.
    target.codes = {.qform = io::is_sheared(target.grid) ? 0 : space, .sform = space};
  } else if (job.kind == Kind::orthogonal) {
    target.grid = io::orthogonal_cover(target.grid);
    target.codes = {.qform = space, .sform = space};
  }
  return target;
}

/// Writes the result, or else returns it.
std::optional<io::StoredImage> deliver(const ApplyJob& job, const Resampler& resampler,
                                       const Monitor& monitor) {
  if (job.output.empty()) {
    return resampler.whole(monitor);
  }
  io::write_frames(job.output, resampler.header(),
                   [&](std::int64_t frame) { return resampler.frame(frame, monitor); });
  return std::nullopt;
}

std::optional<io::StoredImage> apply_to_image(const ApplyJob& job,
                                              const std::optional<io::ImageHeader>& reference,
                                              Devices& devices, Inputs& inputs,
                                              const Monitor& monitor) {
  const OpenedInput opened(job.input);
  const io::ImageHeader& header = opened.header();
  inputs.note(header);
  io::ImagePair usual;
  usual.fixed = reference ? std::optional(reference->grid) : std::nullopt;
  usual.moving = header.grid;
  const Affine moving_from_fixed = read_chain(job.chain, usual, inputs);
  const io::ImageHeader target = target_of(job, header, reference, moving_from_fixed);
  if (!job.output.empty()) {
    io::check_image_name(job.output, target.grid);
    inputs.check_output(job.output);
  }

  const bool plain_copy = job.kind == Kind::orthogonal && !reference && job.chain.links.empty() &&
                          !job.resampling.type && !io::is_sheared(header.grid);
  if (job.kind == Kind::header_only || plain_copy) {
    io::StoredImage image = opened.read();
    image.header.grid = target.grid;
    image.header.codes = target.codes;
    if (job.output.empty()) {
      return image;
    }
    io::write_stored(job.output, image);
    if (io::is_sheared(target.grid)) {
      inputs.warn(io::itk_geometry_warning(job.output, "its header is sheared"));
    }
    return std::nullopt;
  }
  const auto voxels = static_cast<double>(header.grid.voxel_count());
  const auto frames = static_cast<double>(header.frames);
  io::require_memory(
      (voxels * frames * static_cast<double>(io::type_bytes(header.type))) +
          (sizeof(float) * (voxels + static_cast<double>(target.grid.voxel_count()))),
      std::format("{}: resampling it onto {}", job.input.path.string(),
                  job.reference.value_or(job.input).path.string()));
  devices.start(device_for(devices.wanted(), header, target.grid,
                           job.resampling.interpolation.value_or(Interpolation::linear)));
  io::StoredImage image = opened.read();
  const Resampler resampler(devices.lease(monitor.stop), std::move(image), target,
                            moving_from_fixed, job.resampling);
  if (resampler.blends_labels()) {
    inputs.warn(io::warning("labels_blended", job.input.path,
                            "it looks like labels, which linear interpolation blends into values "
                            "that mean nothing. Use --interpolation label or nearest"));
  }
  return deliver(job, resampler, monitor);
}

}  // namespace

void Inputs::warn(const Note& note) {
  if (std::ranges::count(warnings_, note.message, &Note::message) == 0) {
    warnings_.push_back(note);
  }
}

void Inputs::note(const io::ImageHeader& header) {
  files_.insert(files_.end(), header.files.begin(), header.files.end());
  for (const Note& warning : header.warnings) {
    warn(warning);
  }
}

io::ImageHeader Inputs::header(const ImageFile& file) {
  io::ImageHeader header = OpenedInput(file).header();
  note(header);
  return header;
}

io::ImagePair Inputs::grids(const OriginalImages& originals) {
  io::ImagePair images;
  if (originals.fixed) {
    images.fixed = header(*originals.fixed).grid;
    images.fixed_path = originals.fixed->path;
  }
  if (originals.moving) {
    images.moving = header(*originals.moving).grid;
    images.moving_path = originals.moving->path;
  }
  return images;
}

io::TransformFile Inputs::transform(const std::string& name, const io::ImagePair& images) {
  add(io::transform_path(name));
  return io::read_transform(name, images);
}

void Inputs::check_output(const std::filesystem::path& output) const {
  io::check_outputs(std::span(&output, 1), files_);
}

Affine read_chain(const Chain& chain, const io::ImagePair& usual, Inputs& inputs) {
  io::ImagePair images = inputs.grids(chain.originals);
  if (chain.links.size() == 1 && !chain.inverse && !chain.links[0].inverse) {
    images.fixed = images.fixed ? images.fixed : usual.fixed;
    images.moving = images.moving ? images.moving : usual.moving;
  }
  Affine moving_from_fixed = Affine::Identity();
  int dependent = 0;
  for (const Link& link : chain.links) {
    const io::TransformFile file =
        link.matrix ? io::TransformFile{*link.matrix, {}, {}} : inputs.transform(link.name, images);
    const Affine& step = file.moving_from_fixed;
    moving_from_fixed = (link.inverse ? step.inverse() : step) * moving_from_fixed;
    const bool depends =
        file.format == io::TransformFormat::fsl || file.format == io::TransformFormat::afni;
    if (depends && ++dependent == 2) {
      inputs.warn(io::warning("shared_images", io::transform_path(link.name),
                              "every FSL or AFNI matrix of the chain is read with the same --fixed "
                              "and --moving. If they relate other images, turn each into a .tfm "
                              "with `ninefold convert` first"));
    }
  }
  return chain.inverse ? moving_from_fixed.inverse() : moving_from_fixed;
}

Applied run_apply(const ApplyJob& job, Devices& devices, const Monitor& monitor) {
  if (job.kind == Kind::resample && !job.reference) {
    throw InputError(
        "there is no grid to resample onto. Name an image with --reference, or use "
        "--header-only to move the header alone");
  }
  const bool points = job.kind == Kind::points_lps || job.kind == Kind::points_ras;
  if (!points && !job.output.empty()) {
    io::check_image_name(job.output);
  }
  Inputs inputs;
  std::optional<io::StoredImage> image;
  tbb::task_arena(devices.threads()).execute([&] {
    const auto reference =
        job.reference ? std::optional(inputs.header(*job.reference)) : std::nullopt;
    if (!points) {
      image = apply_to_image(job, reference, devices, inputs, monitor);
      return;
    }
    io::ImagePair usual;
    usual.fixed = reference ? std::optional(reference->grid) : std::nullopt;
    const Affine moving_from_fixed = read_chain(job.chain, usual, inputs);
    inputs.add(job.input.path);
    inputs.check_output(job.output);
    move_points(job, moving_from_fixed);
  });
  return {std::move(image), inputs.warnings()};
}

std::vector<Note> run_convert(const ConvertJob& job) {
  io::check_transform_name(job.output);
  Inputs inputs;
  io::TransformFile file = inputs.transform(job.input, inputs.grids(job.originals));
  inputs.check_output(io::transform_path(job.output));
  if (job.inverse) {
    file.moving_from_fixed = file.moving_from_fixed.inverse();
    std::swap(file.images.fixed, file.images.moving);
    std::swap(file.images.fixed_path, file.images.moving_path);
  }
  io::write_transform(job.output, file.moving_from_fixed, file.images);
  return inputs.warnings();
}

}  // namespace ninefold::jobs
