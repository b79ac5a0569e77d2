#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipeline/cohort/runner.h"

namespace ninefold::cohort {

/// What a finished row of a batch leaves in the record folder.
struct RowRecord {
  std::string request;  ///< Everything that decides the answer but the inputs' contents.
  Stamps inputs;
  std::set<std::string> files;
  std::map<std::string, std::string> summary;
  std::map<std::string, std::string> fingerprints;  ///< Of the files, as they were written.
  /// The major and minor version that made it, which change when results do.
  std::array<int, 2> method = {0, 1};
};

/// Of this release.
std::array<int, 2> current_method();

std::string request_of(const jobs::RegisterJob& job);
/// Whether they ask for the same. An option that one does not know has its default there.
bool same_request(const std::string& recorded, const std::string& wanted);

/// A record that is missing or damaged is empty, and so matches no request.
RowRecord read_record(const std::filesystem::path& path);
void write_record(const std::filesystem::path& path, const RowRecord& record);

/// Unlike a time stamp, it survives copying the batch.
std::string fingerprint_of(const std::filesystem::path& file);

/// The row's outputs that are there.
std::vector<std::string> present_files(const RowRecord& record,
                                       const std::filesystem::path& folder);
/// The row's outputs that someone has since replaced, as with `register --pick`.
std::vector<std::string> replaced_files(const RowRecord& record,
                                        const std::filesystem::path& folder);

}  // namespace ninefold::cohort
