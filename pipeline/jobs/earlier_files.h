#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipeline/io/base/fingerprint.h"
#include "pipeline/jobs/job_kind.h"

// A user who names a folder has not named the files that we put there. So a run's JSON lists their
// fingerprints, and a later run deletes only a file that still matches.
namespace ninefold::jobs {

/// Where a batch keeps its records, beside its rows' folders.
inline constexpr std::string_view kRecordFolder = "_batch";

using Fingerprints = std::map<std::string, std::string>;

/// `json` with a last field that lists the `files`, and itself as `own_name`.
std::string with_fingerprints(std::string_view json, Fingerprints files,
                              const std::string& own_name);

/// The files that a batch of this command has recorded for `folder`, if that is one of its rows.
Fingerprints listed_by_batch(const JobKind& kind, const std::filesystem::path& folder);

struct EarlierFiles {
  std::vector<std::string> unchanged;  ///< As a run of this command left them.
  /// Probably so too, but their JSON has gone, or is of a release that listed no fingerprints. Any
  /// other file under a name that is not among the usual ones counts as such.
  std::vector<std::string> unproven;
};

/// Those of `names` that `folder` holds, those that an earlier run put in its subfolders or wrote
/// for a warp, and any other that it left and that is unchanged.
/// Throws InputError for one that is neither kind.
EarlierFiles earlier_files(const JobKind& kind, const std::filesystem::path& folder,
                           std::set<std::string> names);

}  // namespace ninefold::jobs
