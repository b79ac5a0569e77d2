#pragma once

#include "apps/cli/arguments.h"
#include "apps/cli/command.h"
#include "ninefold/options.h"

namespace ninefold::cli {

Option threads_option();
/// --device, --threads and --quiet, for every command that computes.
OptionGroup device_options();
Device read_device(const Arguments& arguments);

}  // namespace ninefold::cli
