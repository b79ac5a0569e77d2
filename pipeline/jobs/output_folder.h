#pragma once

#include <filesystem>
#include <vector>

namespace ninefold::jobs {

/// Creates a folder and its parents. On destruction it removes those that it created and that are
/// still empty, so that a refused job leaves nothing behind.
class OutputFolder {
 public:
  /// Throws InputError if the folder cannot be created.
  explicit OutputFolder(const std::filesystem::path& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

 private:
  void remove_if_empty() noexcept;

  std::vector<std::filesystem::path> created_;  ///< Deepest first.
};

}  // namespace ninefold::jobs
