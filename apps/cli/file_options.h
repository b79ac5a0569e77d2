#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/cli/arguments.h"
#include "pipeline/jobs/apply_job.h"

// The options that apply, convert and info share.
namespace ninefold::cli {

/// The image that `name` gives, if any, read with --<prefix>series and --<prefix>spacing.
std::optional<jobs::ImageFile> read_image_file(const Arguments& arguments, const std::string& name,
                                               const std::string& prefix);

/// --fixed and --moving, with their series and spacings.
OptionGroup original_image_options();
jobs::OriginalImages read_original_images(const Arguments& arguments);

/// Throws InputError if any of `options` was given, since it would have no effect `when`.
void refuse_options(const Arguments& arguments, const std::vector<std::string>& options,
                    const std::string& when);

}  // namespace ninefold::cli
