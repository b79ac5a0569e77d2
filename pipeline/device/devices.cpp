#include "pipeline/device/devices.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "kernels/gpu_memory.h"
#include "ninefold/error.h"

namespace ninefold {

struct Devices::Pool {
  struct Opened {
    Backends backends;
    std::string left_out;  ///< Such as "; no GPU: ...".
  };
  struct Loan {
    const Backend* backend;
    std::thread::id thread;
    bool operator==(const Loan&) const = default;
  };
  static Opened open_all(const Device& device, Gpus gpus, bool is_too_small);

  const pid_t process = getpid();
  std::mutex mutex;
  std::condition_variable_any returned;
  std::shared_future<Opened> opening;
  std::vector<Loan> loans;
};

Devices::Pool::Opened Devices::Pool::open_all(const Device& device, Gpus gpus, bool is_too_small) {
  if (is_too_small && is_built_with_cuda()) {
    return {{open_backend({Device::Kind::cpu, 0, device.threads})},
            "; no GPU: none was looked for, since the job is too small to need one"};
  }
  const auto [first, problem] = choose_backend(device);
  Opened opened{{first}, problem.empty() ? "" : "; no GPU: " + problem};
  const auto count = is_gpu(*first) && gpus == Gpus::all ? std::ssize(survey_gpus().names) : 0;
  for (int index = 1; index < count; ++index) {
    // A further GPU that is full, or another's, comes back as the CPU and is left out.
    const OpenedBackend further = choose_backend({Device::Kind::automatic, index, device.threads});
    if (is_gpu(*further.backend)) {
      opened.backends.push_back(further.backend);
    } else {
      opened.left_out += "; not cuda:" + std::to_string(index) + ": " + further.gpu_problem;
    }
  }
  return opened;
}

Devices::Devices(const Device& wanted, Gpus gpus)
    : wanted_(wanted), gpus_(gpus), threads_(thread_count(wanted)), pool_(new Pool) {}

Devices::Devices(Backends backends, int threads) : threads_(threads), pool_(new Pool) {
  std::promise<Pool::Opened> opened;
  opened.set_value({std::move(backends), {}});
  pool().opening = opened.get_future();
}

Devices::~Devices() {
  if (pool_.load()->process == getpid()) {
    delete pool_.load();
  }
}

Devices::Pool& Devices::pool() const {
  if (Pool* inherited = pool_; inherited->process != getpid()) {
    auto* own = new Pool;
    if (!pool_.compare_exchange_strong(inherited, own)) {
      delete own;
    }
  }
  return *pool_;
}

bool Devices::spares_gpu(const Workload& work) const {
  return wanted_.kind == Device::Kind::automatic && !repays_gpu(work, threads_);
}

void Devices::start(const Workload& work) { start(spares_gpu(work)); }

void Devices::expect(const Workload& least) {
  if (!spares_gpu(least)) {
    start(false);
  }
}

void Devices::start(bool is_too_small) {
  Pool& own = pool();
  const std::scoped_lock lock(own.mutex);
  if (!own.opening.valid()) {
    // Creating a CUDA context is mostly waiting, so it has a thread even when there is only one.
    own.opening = std::async(std::launch::async, Pool::open_all, wanted_, gpus_, is_too_small);
  }
}

const Devices::Backends& Devices::open() {
  start(false);
  return pool().opening.get().backends;
}

std::string Devices::describe(const Backend& backend) const {
  return backend_name(backend) + pool().opening.get().left_out;
}

std::shared_ptr<Backend> Devices::lease(const Monitor& monitor) {
  using Loan = Pool::Loan;
  constexpr std::chrono::milliseconds kBetweenReports(100);
  const Backends& backends = open();
  Pool& own = pool();
  const std::thread::id caller = std::this_thread::get_id();
  std::unique_lock lock(own.mutex);
  if (std::ranges::count(own.loans, caller, &Loan::thread) == std::ssize(backends)) {
    throw InputError(
        "a progress callback or a signal handler cannot use the device of the call that it "
        "interrupts. Make this call after that one has returned");
  }
  const auto loans = [&](const auto& backend) {
    return std::ranges::count(own.loans, backend.get(), &Loan::backend);
  };
  const auto idlest = [&] { return std::ranges::min(backends, {}, loans); };
  const auto has_free = [&] { return loans(idlest()) < callers_at_once(*idlest()); };
  while (!own.returned.wait_for(lock, monitor.stop, kBetweenReports, has_free) &&
         !monitor.stop.stop_requested()) {
    if (monitor.progress) {
      lock.unlock();
      monitor.progress("wait", 0);
      lock.lock();
    }
  }
  if (monitor.stop.stop_requested()) {
    throw Cancelled();
  }
  Backend* const taken = idlest().get();
  own.loans.push_back({taken, caller});
  lock.unlock();
  return {taken, [&own, caller](const Backend* backend) {
            const std::scoped_lock relock(own.mutex);
            own.loans.erase(std::ranges::find(own.loans, Loan{backend, caller}));
            own.returned.notify_all();
          }};
}

}  // namespace ninefold
