#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ninefold/options.h"

namespace ninefold {

class Backend;

/// Opens the back end. For CUDA this creates the context, which is slow enough to be worth doing
/// on another thread while the files load. Asking for a GPU that cannot be used throws InputError
/// with the reason.
std::shared_ptr<Backend> open_backend(const Device& device);

struct OpenedBackend {
  std::shared_ptr<Backend> backend;
  std::string gpu_problem;  ///< Why it is the CPU, if the choice was left open.
};
OpenedBackend choose_backend(const Device& device);

/// Such as "cpu (2 threads, AVX2)" or "cuda:0 (NVIDIA H200)".
std::string backend_name(const Backend& backend);
bool is_gpu(const Backend& backend);
/// See `Backend::sibling`.
std::shared_ptr<Backend> sibling_of(const Backend& backend);
/// How many registrations it takes to keep it busy.
int callers_at_once(const Backend& backend);
/// Runs `task` on this thread. Its own parallel loops share their threads with a leased CPU's, so
/// that none has to be handed from one pool to the other and back.
void on_threads_of(const Backend& backend, const std::function<void()>& task);

/// The number of CPU threads that `device` stands for.
int thread_count(const Device& device);

struct GpuSurvey {
  std::vector<std::string> names;  ///< By index.
  std::string problem;             ///< Why there are none, if so.
};
GpuSurvey survey_gpus();

}  // namespace ninefold
