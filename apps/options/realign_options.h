#pragma once

#include <vector>

#include "apps/options/arguments.h"
#include "apps/options/command.h"
#include "pipeline/jobs/series/realign_job.h"

// The options that say how to realign, which a batch and the Python package share.
namespace ninefold::cli {

/// How to fit, how to resample, and how to read the images.
std::vector<OptionGroup> realign_options();

/// Whether the value of --reference is a frame or "mean", and so no file.
bool names_a_pose(std::string_view reference);

/// Each of `series` gets --series and --spacing.
jobs::RealignJob read_realign_options(const Arguments& arguments, std::vector<ImageFile> series);

}  // namespace ninefold::cli
