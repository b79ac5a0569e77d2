#include "pipeline/cohort/runner.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

#include "kernels/host_threads.h"
#include "pipeline/cohort/stamps.h"
#include "pipeline/io/base/buffers.h"

namespace ninefold::cohort {
namespace {

constexpr std::size_t kShelfScans = 2;
// Each lane holds a pair of scans. A CPU needs one being read, one computed and one written; a GPU
// computes a pair faster than one thread inflates or deflates it.
constexpr std::size_t kLanesPerCpu = 3;
constexpr std::size_t kLanesPerGpu = 16;

}  // namespace

/// A scan that is read by the first job to need it, and prepared once on each back end.
class Runner::HeldScan {
 public:
  struct Reading {
    jobs::LoadedScan loaded;
    std::string stamp;
    std::map<const Backend*, std::shared_ptr<const PreparedScan>> by_backend;
  };

  std::shared_ptr<Reading> read(const jobs::ScanSource& source) {
    const std::scoped_lock lock(reading_);
    // It is taken first, so that a change during the reading shows.
    if (const std::string stamp = stamp_of(source); !latest_ || latest_->stamp != stamp) {
      latest_ = std::make_shared<Reading>(Reading{jobs::load_scan(source), stamp, {}});
    }
    return latest_;
  }

  jobs::ReadyScan prepared(Backend& backend, Reading& reading) {
    const std::scoped_lock lock(preparing_);
    auto& prepared = reading.by_backend[&backend];
    if (!prepared) {
      prepared = jobs::prepare_scan(backend, reading.loaded).prepared;
    }
    return {reading.loaded, prepared};
  }

 private:
  std::mutex reading_;
  std::mutex preparing_;
  std::shared_ptr<Reading> latest_;
};

Runner::Runner(Devices& devices) : devices_(&devices) {
  const Devices::Backends& backends = devices.open();
  lanes_ = std::clamp<std::size_t>(
      devices.threads(), backends.size(),
      is_gpu(*backends.front()) ? kLanesPerGpu * backends.size() : kLanesPerCpu);
}

std::shared_ptr<Runner::HeldScan> Runner::hold(Shelf& shelf, const jobs::ScanSource& source) {
  // The path as typed counts too, since results quote it.
  const std::string key = source.path.string() + '\n' + source_key(source);
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(shelf, key, &Shelf::value_type::first);
      found != shelf.end()) {
    shelf.splice(shelf.begin(), shelf, found);
  } else {
    shelf.emplace_front(key, std::make_shared<HeldScan>());
    shelf.resize(std::min(shelf.size(), kShelfScans));
  }
  return shelf.front().second;
}

std::shared_ptr<Backend> Runner::own_queue(const std::shared_ptr<Backend>& leased) {
  if (callers_at_once(*leased) == 1) {
    return leased;
  }
  std::unique_lock lock(mutex_);
  for (auto [queue, end] = queues_.equal_range(leased.get()); queue != end; ++queue) {
    if (queue->second.use_count() == 1) {
      return queue->second;
    }
  }
  lock.unlock();  // Opening one takes as long as a row.
  std::shared_ptr<Backend> opened = sibling_of(*leased);
  lock.lock();
  queues_.emplace(leased.get(), opened);
  return opened;
}

FinishedJob Runner::run(const jobs::RegisterJob& job, jobs::JobFrame& frame) {
  jobs::check_job(job, frame);
  const auto fixed = hold(fixed_shelf_, job.fixed);
  const auto moving = hold(moving_shelf_, job.moving);
  std::shared_ptr<HeldScan::Reading> fixed_file;
  std::shared_ptr<HeldScan::Reading> moving_file;
  HostThreads(frame.threads())
      .together({[&] { fixed_file = fixed->read(job.fixed); },
                 [&] { moving_file = moving->read(job.moving); }});

  const std::shared_ptr<Backend> leased = devices_->lease({{}, frame.monitor().stop});
  const std::shared_ptr<Backend> backend = own_queue(leased);
  return {jobs::compute_job(job, frame, *backend, fixed->prepared(*backend, *fixed_file),
                            moving->prepared(*backend, *moving_file)),
          fixed_file->loaded.scan};
}

void Runner::for_each(std::size_t count, const std::function<void(std::size_t)>& task) const {
  const std::shared_ptr<void> reusing = io::reusing_buffers();
  std::atomic<std::size_t> next = 0;
  const auto lane = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) {
        task(i);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> lanes(std::min(lanes_, count));
  std::ranges::generate(lanes, [&] {
    // Threads beyond the cores would only be woken, spin, and take turns with the other lanes.
    const HostThreads own(std::max(devices_->threads() / static_cast<int>(lanes.size()), 1));
    return std::async(std::launch::async, [own, &lane] { own.within(lane); });
  });
  std::ranges::for_each(lanes, &std::future<void>::get);
}

}  // namespace ninefold::cohort
