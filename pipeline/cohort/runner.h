#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "pipeline/jobs/register/register_job.h"

namespace ninefold::cohort {

struct FinishedJob {
  jobs::ComputedJob computed;
  Scan fixed;
};

/// Keeps the latest scans prepared on the back ends, for any number of jobs. Every function may be
/// called from several threads: they read side by side, and take turns to compute.
class Runner {
 public:
  /// Opens the devices, which must outlive it.
  explicit Runner(Devices& devices);

  /// Checks, reads and computes, but writes nothing.
  FinishedJob run(const jobs::RegisterJob& job, jobs::JobFrame& frame);
  /// Calls `task(0)` to `task(count - 1)` in enough lanes to keep the back ends busy. A task's own
  /// parallel loops get its lane's share of the threads.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) const;

  [[nodiscard]] Devices& devices() const { return *devices_; }

 private:
  class HeldScan;
  using Shelf = std::list<std::pair<std::string, std::shared_ptr<HeldScan>>>;

  std::shared_ptr<HeldScan> hold(Shelf& shelf, const jobs::ScanSource& source);

  /// A queue of its own on a leased device: rows that shared one would wait for each other's
  /// kernels.
  std::shared_ptr<Backend> own_queue(const std::shared_ptr<Backend>& leased);

  /// Those in use have another owner.
  std::multimap<const Backend*, std::shared_ptr<Backend>> queues_;
  Devices* devices_;
  std::size_t lanes_ = 1;
  std::mutex mutex_;
  Shelf fixed_shelf_;  ///< The latest first.
  Shelf moving_shelf_;
};

}  // namespace ninefold::cohort
