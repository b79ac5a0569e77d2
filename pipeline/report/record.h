#pragma once

#include <optional>
#include <string>

#include "ninefold/image.h"
#include "ninefold/options.h"
#include "ninefold/result.h"
#include "pipeline/report/settings.h"

namespace ninefold::report {

/// A scan and how the user named it. Text that does not apply is empty. Nothing here comes from a
/// header but geometry and the kind of scan, so no report can leak a patient's details.
struct Input {
  Image image;
  std::string path = {};
  std::string format = {};
  std::string mask_path = {};
  std::string frame = {};
  std::string series = {};
  std::optional<Affine> fsl_from_index = {};  ///< If FSL goes by a stored header.
  std::string region_path = {};
  std::optional<Image> region = {};
  std::string modality = {};  ///< One of our own words, such as "PET".
  bool is_orientation_guessed = false;
};

/// One finished registration.
struct Record {
  Input fixed;
  Input moving;
  Options options;
  Result result;
  Settings settings = {};
  std::string title = {};
};

}  // namespace ninefold::report
