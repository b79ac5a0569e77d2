#pragma once

#include <vector>

#include "apps/options/arguments.h"
#include "apps/options/command.h"
#include "pipeline/jobs/register/register_job.h"

// The options that say how to register, which every command that registers takes.
namespace ninefold::cli {

/// The groups for the model, the search, the warp, the report and the inputs.
std::vector<OptionGroup> register_options();
/// Appends those, and the device's, to `groups`.
std::vector<OptionGroup> with_register_options(std::vector<OptionGroup> groups);

/// A job that lacks only its scans' paths.
jobs::RegisterJob read_register_options(const Arguments& arguments);

/// Whether the verdict calls for `ExitStatus::flagged`, given --no-strict.
bool is_flagged(Verdict verdict, const Arguments& arguments);

}  // namespace ninefold::cli
