#pragma once

#include <span>
#include <string>

#include "pipeline/jobs/series/motion_table.h"

namespace ninefold::jobs {

/// fMRIPrep's table, with tabs, or commas if the name ends in .csv. `masses` are the given frames'.
std::string confounds_text(const std::filesystem::path& name, const report::SeriesRecord& record,
                           std::span<const Mass> masses);

}  // namespace ninefold::jobs
