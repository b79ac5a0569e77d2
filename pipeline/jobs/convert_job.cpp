#include "pipeline/jobs/convert_job.h"

#include <algorithm>

#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/io/transform/frame_transforms.h"
#include "pipeline/jobs/dicom_steps.h"
#include "pipeline/jobs/output_folder.h"
#include "transforms/halfway.h"

namespace ninefold::jobs {
namespace {

bool needs_images(const Link& link) { return io::depends_on_images(link.name); }

/// The images at the chain's two ends: those given, or else those that the files there describe.
io::ImagePair ends_of(const Chain& chain, Inputs& inputs) {
  const io::ImagePair given = inputs.grids(chain.originals);
  const auto described = [&](const Link& link) {
    const io::ImagePair images = needs_images(link) || io::is_dicom_transform(link.name)
                                     ? given
                                     : inputs.transform(link.name, {}).images;
    return link.inverse ? images.swapped() : images;
  };
  io::ImagePair first = described(chain.links.front());
  io::ImagePair last = described(chain.links.back());
  first.moving.reset();
  last.fixed.reset();
  const io::ImagePair ends = given.or_else(first.or_else(last));
  return chain.inverse ? ends.swapped() : ends;
}

/// --fixed and --moving cannot be those of some links and of the whole chain at once.
void refuse_two_meanings(const ConvertJob& job, io::TransformFormat format) {
  const auto dependent = std::ranges::count_if(job.chain.links, needs_images);
  if (dependent > 0 && dependent < std::ssize(job.chain.links) &&
      (io::depends_on_images(job.output) || format == io::TransformFormat::freesurfer)) {
    io::refuse(io::transform_path(job.output),
               "it needs the images at the ends of the chain, and the FSL or AFNI matrices in it "
               "need their own. Write a .tfm first, and convert that");
  }
}

/// That of the link which acts first.
Grid first_grid(const Chain& chain, Inputs& inputs) {
  std::vector<Link> links = chain.links;
  std::erase_if(links, [](const Link& link) { return io::is_identity(link.name); });
  const Link& link = chain.inverse ? links.back() : links.front();
  const io::TransformFile file = inputs.mapping(link.name, inputs.grids(chain.originals));
  const auto grid = io::starting_grid(link.name, file, link.inverse != chain.inverse);
  if (!grid) {
    io::refuse(io::transform_path(link.name),
               "a field needs a grid, and the chain starts with this matrix or spline, which has "
               "none. Name the image there with --{}",
               chain.inverse ? "moving" : "fixed");
  }
  return *grid;
}

/// The grid of a field that is written: that of the image where the chain starts, or else the
/// first link's own. For a linear chain, the other image will do.
std::optional<io::ImageHeader> nodes_of(const Chain& chain, const Mapping& whole, Inputs& inputs) {
  const auto& [fixed, moving] = chain.originals;
  if (const auto& image = chain.inverse && (moving || !whole.is_linear()) ? moving : fixed) {
    return as_all_tools_place(inputs.header(*image));
  }
  const auto grid = whole.is_linear() ? ends_of(chain, inputs).fixed : first_grid(chain, inputs);
  if (!grid) {
    return std::nullopt;
  }
  io::ImageHeader header;
  header.grid = *grid;
  return as_all_tools_place(header);
}

/// For how many frames the chain has transforms, or 0 if each link is a single one.
std::int64_t listed_frames(const Chain& chain) {
  for (const Link& link : chain.links) {
    if (!io::is_identity(link.name)) {
      if (const auto count = std::ssize(io::read_frame_transforms(link.name)); count > 0) {
        return count;
      }
    }
  }
  return 0;
}

std::vector<Note> convert_frames(const ConvertJob& job, std::int64_t frames) {
  Inputs inputs;
  const FramePoses poses = read_chain(job.chain, {}, frames, inputs);
  std::vector<Affine> each;
  for (const Mapping& pose : poses.each) {
    if (!pose.is_linear()) {
      io::refuse(job.output,
                 "it holds matrices, and the chain has a warp. Give the chain to `ninefold apply`");
    }
    each.push_back(job.halfway ? halfway(pose.first()) : pose.first());
  }
  const io::ImagePair given = inputs.grids(job.chain.originals);
  const io::ImagePair images = job.chain.inverse ? given.swapped() : given;
  io::check_frame_transforms_name(job.output, images);
  std::optional<OutputFolder> made;
  const auto folder = io::matrix_folder(job.output);
  if (folder) {
    made.emplace(*folder);
  }
  inputs.check_output(folder ? io::matrix_in(*folder, 0) : io::transform_path(job.output));
  io::OutputSet files;
  io::write_frame_transforms(job.output, each, images, files);
  files.commit();
  return inputs.warnings();
}

}  // namespace

std::vector<Note> run_convert(const ConvertJob& job) {
  const bool is_field = io::names_field(job.output);
  const io::TransformFormat format =
      is_field ? io::TransformFormat::itk_field : io::check_transform_name(job.output);
  refuse_two_meanings(job, format);
  if (const auto frames =
          !is_field && io::depends_on_images(job.output) ? listed_frames(job.chain) : 0;
      frames > 0) {
    return convert_frames(job, frames);
  }
  if (job.halfway && format == io::TransformFormat::dicom) {
    io::refuse(job.output, "the halfway space has no frame of reference. Write a .tfm");
  }
  Inputs inputs;
  const Mapping whole = read_chain(job.chain, {}, inputs);
  if (job.halfway && !whole.is_linear()) {
    throw InputError("--halfway: only a linear transform is halved, and this is a warp");
  }
  if (!is_field && !whole.is_linear() && job.chain.links.size() == 1) {
    io::refuse_matrix_format(job.output, job.chain.links[0].name);
  }
  const io::ImagePair given = inputs.grids(job.chain.originals);
  io::ImagePair images = job.chain.inverse ? given.swapped() : given;
  if (whole.is_linear()) {
    images = ends_of(job.chain, inputs);
  }
  const auto nodes = is_field ? nodes_of(job.chain, whole, inputs) : std::nullopt;
  images.standing = standing_of(job.chain, inputs);
  inputs.check_output(io::transform_path(job.output));
  io::write_mapping(job.output, job.halfway ? halfway(whole.first()) : whole, images, nodes);
  return inputs.warnings();
}

}  // namespace ninefold::jobs
