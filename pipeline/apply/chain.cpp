#include "pipeline/apply/chain.h"

#include <algorithm>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/frame_transforms.h"
#include "pipeline/io/transform/result_file.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

/// How clearly `scan` is the one at this `end` of a transform, or nothing if it cannot be. Scans of
/// one sitting share a frame of reference, so that tells only where the `other` end has its own, or
/// for a structure or a dose, which are made on one of them.
std::optional<int> likeness(const io::Identity& scan, const io::Identity& end,
                            const io::Identity& other) {
  if (!scan || !end) {
    return 0;
  }
  if (scan->has_other_frame_than(*end)) {
    return std::nullopt;
  }
  const bool frame_tells = other ? other->has_other_frame_than(*end)
                                 : scan->volumes.empty() || scan->modality == "RTDOSE";
  return scan->shares_images_with(*end) ? 2 : int{frame_tells && scan->shares_frame_with(*end)};
}

/// The link's transform in the direction that leads from one of the `used` scans to the other.
io::TransformFile directed(const Link& link, const io::ImagePair& used) {
  const io::Identity& fixed = link.found.fixed_dicom;
  const io::Identity& moving = link.found.moving_dicom;
  const auto fit = [&](const io::ImagePair& scans) {
    const auto one = likeness(scans.fixed_dicom, fixed, moving);
    const auto other = likeness(scans.moving_dicom, moving, fixed);
    return one && other ? std::optional(*one + *other) : std::nullopt;
  };
  const auto forwards = fit(used);
  const auto backwards = fit(used.swapped());
  if (!forwards && (!backwards || *backwards == 0)) {
    throw InputError(
        "the transform registers other scans: it does not join the frames of reference of these "
        "two. Use the result of these two, or pass its bare matrix if you know that it fits");
  }
  const bool turns = backwards > forwards;
  return {.moving_from_fixed = turns ? link.matrix->inverse() : *link.matrix,
          .images = {},
          .fixed_frame = turns ? moving : fixed,
          .moving_frame = turns ? fixed : moving,
          .warp = turns && link.warp ? link.warp->inverse() : link.warp};
}

/// `chain` with a matrix for each DICOM registration object. Each of those, and each matrix that
/// knows its series, takes its direction from them. It must join the frames of reference
/// that meet at it, where those are known: from `originals`, from the `usual` images at the chain's
/// ends, or from the link before. Warns if the scans name different patients.
Chain with_objects_read(Chain chain, const io::ImagePair& originals, const io::ImagePair& usual,
                        Inputs& inputs) {
  for (const io::ImagePair* images : {&originals, &usual}) {
    if (const auto note = io::different_patient(images->fixed_dicom, images->moving_dicom)) {
      inputs.warn(*note);
    }
  }
  // The images that were registered are those of the files, whichever way those are used.
  const bool one_inverse = chain.links.size() == 1 && chain.links.front().inverse;
  const io::ImagePair given = one_inverse ? originals.swapped() : originals;
  const io::ImagePair ends = chain.inverse ? usual.swapped() : usual;
  const auto end = [&](io::Identity io::ImagePair::* side) {
    const bool overrides = given.*side && (chain.links.size() == 1 || !(ends.*side));
    return overrides ? given.*side : ends.*side;
  };
  io::Identity near = end(&io::ImagePair::fixed_dicom);
  for (Link& link : chain.links) {
    inputs.doubt(link.found.standing);
    if (!link.matrix && io::is_identity(link.name)) {
      link.matrix = Affine::Identity();
    }
    if (!link.matrix && (link.warp || !link.each.empty() || !io::is_dicom_transform(link.name))) {
      near = {};
      continue;
    }
    io::ImagePair sides;
    sides.fixed_dicom = near;
    sides.moving_dicom = &link == &chain.links.back() ? end(&io::ImagePair::moving_dicom) : nullptr;
    sides = link.inverse ? sides.swapped() : sides;
    const io::TransformFile file =
        link.matrix ? directed(link, sides) : inputs.transform(link.name, sides);
    link.matrix = file.moving_from_fixed;
    link.warp = file.warp;
    near = link.inverse ? file.fixed_frame : file.moving_frame;
  }
  return chain;
}

FramePoses read_link(const Link& link, const io::ImagePair& images,
                     std::optional<std::int64_t> frames, Inputs& inputs) {
  if (!link.each.empty()) {
    if (std::ssize(link.each) != frames) {
      throw InputError(formatted("a link has transforms for {} frames, and the image has {}",
                                 link.each.size(), frames.value_or(1)));
    }
    return {.each = {link.each.begin(), link.each.end()}};
  }
  if (link.warp) {
    return {*link.warp};
  }
  if (link.matrix) {
    return {*link.matrix};
  }
  std::vector<Affine> each = frames ? io::read_frame_transforms(link.name) : std::vector<Affine>();
  if (each.empty()) {
    return {inputs.mapping(link.name, images).mapping()};
  }
  const std::filesystem::path path = io::transform_path(link.name);
  if (std::ssize(each) != frames) {
    io::refuse(path,
               "it lists {} transforms that are not a composite, one for each frame of a series, "
               "and the image has {} frame{}. Apply it to the series that it was made from",
               each.size(), frames.value(), frames == 1 ? "" : "s");
  }
  inputs.add(path);
  return {.each = {each.begin(), each.end()}};
}

FramePoses inverted(FramePoses poses) {
  poses.still = poses.still.inverse();
  std::ranges::for_each(poses.each, [](Mapping& pose) { pose = pose.inverse(); });
  return poses;
}

FramePoses product(const FramePoses& outer, const FramePoses& inner) {
  FramePoses poses{outer.still * inner.still};
  for (std::int64_t i = 0; i < std::max(std::ssize(outer.each), std::ssize(inner.each)); ++i) {
    poses.each.emplace_back(outer.of(i) * inner.of(i));
  }
  return poses;
}

/// Of each matrix that was found with a warp, unless a field stands where that warp belongs: before
/// it, or after its inverse.
void warn_of_lost_warps(const std::vector<Link>& links, Inputs& inputs) {
  const auto is_field = [&](std::ptrdiff_t at) {
    return at >= 0 && at < std::ssize(links) && (links[at].warp || io::names_field(links[at].name));
  };
  for (std::ptrdiff_t at = 0; at < std::ssize(links); ++at) {
    const Link& link = links[at];
    if (!is_field(link.inverse ? at + 1 : at - 1) && io::is_linear_part(link.name)) {
      inputs.warn(file_note("linear_part", io::transform_path(link.name)));
    }
  }
}

/// Without a number of `frames`, every link must be a single transform.
FramePoses chain_poses(const Chain& named, const io::ImagePair& usual,
                       std::optional<std::int64_t> frames, Inputs& inputs) {
  io::ImagePair images = inputs.grids(named.originals);
  const Chain chain = with_objects_read(named, images, usual, inputs);
  const auto depends = [](const Link& link) { return io::depends_on_images(link.name); };
  const auto dependent = std::ranges::count_if(chain.links, depends);
  const bool forward = !chain.inverse && (chain.links.size() != 1 || !chain.links[0].inverse);
  if (forward && dependent == std::ssize(chain.links)) {
    images = images.or_else(usual);
  }
  FramePoses poses;
  for (auto link = chain.links.begin(); link != chain.links.end();) {
    if (dependent > 1 && depends(*link)) {
      std::vector<io::ChainLink> joined;
      for (; link != chain.links.end() && depends(*link); ++link) {
        inputs.add(io::transform_path(link->name));
        joined.push_back({link->name, link->inverse});
      }
      if (std::ssize(joined) < dependent) {
        io::refuse(io::transform_path(joined.back().name),
                   "the chain's FSL or AFNI matrices do not follow one another, so each has images "
                   "of its own. Turn each into a .tfm with `ninefold convert` first");
      }
      poses = product({io::read_joined(joined, images)}, poses);
    } else {
      const FramePoses step = read_link(*link, images, frames, inputs);
      poses = product(link->inverse ? inverted(step) : step, poses);
      ++link;
    }
  }
  warn_of_lost_warps(chain.links, inputs);
  return chain.inverse ? inverted(poses) : poses;
}

}  // namespace

Mapping read_chain(const Chain& named, const io::ImagePair& usual, Inputs& inputs) {
  return chain_poses(named, usual, std::nullopt, inputs).still;
}

FramePoses read_chain(const Chain& named, const io::ImagePair& usual, std::int64_t frames,
                      Inputs& inputs) {
  return chain_poses(named, usual, frames, inputs);
}

}  // namespace ninefold
