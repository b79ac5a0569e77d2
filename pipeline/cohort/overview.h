#pragma once

#include "pipeline/cohort/batch_lock.h"
#include "pipeline/cohort/outcomes.h"

// The two files that show a whole batch: summary.csv and index.html.
namespace ninefold::cohort {

inline constexpr auto kSummaryColumns = std::to_array<std::string_view>(
    {"id",      "verdict",  "margin", "score", "overlap", "rx",     "ry",
     "rz",      "tx",       "ty",     "tz",    "sx",      "sy",     "sz",
     "reasons", "warnings", "error",  "fixed", "moving",  "device", "seconds"});

/// Throws InputError if they cannot be written, or would replace `table`.
void check_overview(const Batch& batch, const std::optional<Shard>& shard,
                    const std::filesystem::path& table);

/// A shard writes only a summary of its own. The whole batch replaces those of any shards.
/// Returns the file that a person should look at.
std::filesystem::path write_overview(const Batch& batch, const std::optional<Shard>& shard,
                                     const Outcomes& outcomes);

/// Such as "2 failed, 1 ambiguous, 97 confident; 3 with warnings".
std::string tally(const Outcomes& outcomes);

}  // namespace ninefold::cohort
