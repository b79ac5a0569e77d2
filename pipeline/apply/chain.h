#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/apply/inputs.h"
#include "pipeline/apply/resampler.h"

namespace ninefold {

struct Link {
  std::string name;
  bool inverse = false;
  std::optional<Affine> matrix = {};  ///< In place of a file.
  std::vector<Affine> each = {};      ///< Or one for each frame.
  /// Of a `matrix`, the DICOM series that it was found between, and its standing.
  io::ImagePair found = {};
  std::optional<Mapping> warp = {};  ///< In place of a file, too. Any `matrix` is its linear part.
};

struct Chain {
  std::vector<Link> links;  ///< The one nearest the reference comes first.
  bool inverse = false;
  OriginalImages originals;
};

/// `usual` are the images that a forward chain of FSL or AFNI matrices alone is taken to relate.
Mapping read_chain(const Chain& named, const io::ImagePair& usual, Inputs& inputs);
/// The same for resampling an image of so many `frames`. A link may then list a transform for each.
FramePoses read_chain(const Chain& named, const io::ImagePair& usual, std::int64_t frames,
                      Inputs& inputs);

}  // namespace ninefold
