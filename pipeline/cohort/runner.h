#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "pipeline/jobs/register_job.h"

namespace ninefold::cohort {

/// For each file, by its absolute path, a text that changes when the file does.
using Stamps = std::map<std::string, std::string>;
void add_stamp(Stamps& stamps, const std::filesystem::path& path);
bool are_current(const Stamps& stamps);

/// Equal for sources that are read alike.
std::string source_key(const jobs::ScanSource& source);

struct FinishedJob {
  jobs::ComputedJob computed;
  Scan fixed;
  Stamps inputs;
  std::chrono::steady_clock::time_point started;
};

enum class Gpus : std::uint8_t { one, all };

/// Keeps back ends open, and the latest scans prepared on them, for any number of jobs. Every
/// function may be called from several threads: they read side by side, and take turns to compute.
class Runner {
 public:
  Runner(const Device& device, Gpus gpus);
  Runner(std::vector<std::shared_ptr<Backend>> backends, int threads);

  /// Checks, reads and computes, but writes nothing.
  FinishedJob run(const jobs::RegisterJob& job, const Monitor& monitor = {});
  /// Waits for a free back end, which is the caller's alone for as long as it holds the pointer.
  std::shared_ptr<Backend> lease();
  /// Calls `task(0)` to `task(count - 1)` on enough threads to keep the back ends busy.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) const;

  [[nodiscard]] int threads() const { return threads_; }

 private:
  class HeldScan;
  using Shelf = std::list<std::pair<std::string, std::shared_ptr<HeldScan>>>;

  std::shared_ptr<HeldScan> hold(Shelf& shelf, const jobs::ScanSource& source);

  int threads_;
  std::size_t lanes_ = 1;
  std::vector<std::shared_ptr<Backend>> backends_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Backend*> free_;
  Shelf fixed_shelf_;  ///< The latest first.
  Shelf moving_shelf_;
};

}  // namespace ninefold::cohort
