#include "pipeline/device/device.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <cstdlib>

#include "kernels/backend.h"
#include "ninefold/error.h"
#include "transforms/formatted.h"

namespace ninefold {

int thread_count(const Device& device) {
  // TBB counts the cores that the affinity mask and the control group allow.
  int allowed = tbb::info::default_concurrency();
  if (device.threads) {
    if (*device.threads < 1) {
      throw InputError(formatted("--threads must be at least 1, not {}", *device.threads));
    }
    return std::min(*device.threads, allowed);
  }
  // Schedulers that do not pin their jobs state the allocation instead.
  for (const char* name : {"SLURM_CPUS_PER_TASK", "NSLOTS", "PBS_NUM_PPN", "NCPUS",
                           "LSB_DJOB_NUMPROC", "OMP_NUM_THREADS"}) {
    if (const char* text = std::getenv(name); text != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      if (const long given = std::strtol(text, nullptr, 10); given > 0 && given < allowed) {
        allowed = static_cast<int>(given);
      }
    }
  }
  return allowed;
}

OpenedBackend choose_backend(const Device& device) {
  const int threads = thread_count(device);
  std::string gpu_problem;
  if (device.kind != Device::Kind::cpu) {
    try {
      return {make_cuda_backend(device.index, threads), {}};
    } catch (const std::runtime_error& problem) {
      if (device.kind == Device::Kind::cuda) {
        throw InputError(formatted("cannot use GPU {}: {}. Use --device cpu to run without it",
                                   device.index, problem.what()));
      }
      gpu_problem = problem.what();
    }
  }
  return {make_cpu_backend(threads), gpu_problem};
}

std::shared_ptr<Backend> open_backend(const Device& device) {
  return choose_backend(device).backend;
}

std::string backend_name(const Backend& backend) { return backend.name(); }

bool is_gpu(const Backend& backend) { return backend.is_gpu(); }

std::shared_ptr<Backend> sibling_of(const Backend& backend) { return backend.sibling(); }

int callers_at_once(const Backend& backend) { return backend.is_gpu() ? kGpuCallers : 1; }

void on_threads_of(const Backend& backend, const std::function<void()>& task) {
  // Threads that other callers share may have no room for this one.
  callers_at_once(backend) == 1 ? backend.host().within(task) : task();
}

GpuSurvey survey_gpus() {
  try {
    return {.names = cuda_device_names(), .problem = {}};
  } catch (const std::runtime_error& problem) {
    return {.names = {}, .problem = problem.what()};
  }
}

}  // namespace ninefold
