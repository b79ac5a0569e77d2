#pragma once

#include <filesystem>
#include <vector>

#include "pipeline/io/image_file.h"

// The gradient table of a diffusion series, which must turn with it.
namespace ninefold::jobs {

/// Each list has an entry for every frame, or is empty.
struct Gradients {
  std::vector<Vector3> directions_lps;
  std::vector<double> b_values;
  std::vector<std::filesystem::path> files;  ///< Those beside the image that they were read from.

  [[nodiscard]] bool empty() const { return directions_lps.empty() && b_values.empty(); }
};

/// From a NRRD header, or else from FSL's .bvec and .bval of the image's stem. Throws InputError if
/// they do not fit its frames.
Gradients read_gradients(const io::ImageHeader& image);

/// A file that is written beside an image.
struct Sidecar {
  std::filesystem::path path;
  std::string text;
};

/// Puts them into the header of `output` if that is NRRD. Otherwise returns FSL's files for it.
std::vector<Sidecar> attach(const Gradients& gradients, const std::filesystem::path& output,
                            io::ImageHeader& header);

}  // namespace ninefold::jobs
