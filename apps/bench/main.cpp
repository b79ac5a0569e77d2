// The part of the benchmark that runs inside one process. bench.py calls it.

#include <map>
#include <span>

#include "apps/bench/measure.h"
#include "ninefold/engine.h"
#include "ninefold/files.h"
#include "pipeline/device/device.h"
#include "pipeline/registration.h"

namespace ninefold::bench {
namespace {

/// The public call, from volumes in host memory to a result, on a warm engine.
void time_library_call(const Engine& engine, const Scan& fixed, const Scan& moving,
                       const Options& options = {}) {
  const std::string name = options.warp ? "call with a warp" : "library call";
  std::map<std::string, std::vector<double>> stages;
  const double whole = median_seconds([&] {
    Result result;
    double rest = seconds_for([&] { result = engine.align(fixed, moving, options); });
    for (const StageTime& time : result.seconds) {
      stages[time.stage].push_back(time.seconds);
      rest -= time.seconds;
    }
    stages["prepare"].push_back(rest);
  });
  report(name, 1e3 * whole, "ms");
  for (auto& [stage, times] : stages) {
    times.erase(times.begin());
    report(name + ": " + stage, times.empty() ? 0 : 1e3 * median(times), "ms");
  }
}

void run(std::span<char*> words) {
  const bool on_gpu = std::string_view(words[0]) == "cuda";
  Device device{.kind = on_gpu ? Device::Kind::cuda : Device::Kind::cpu, .index = 0, .threads = {}};
  if (const int threads = std::stoi(words[1]); threads > 0) {
    device.threads = threads;
  }
  const std::shared_ptr<Backend> backend = open_backend(device);
  const Scan fixed{read_image(words[2]).image};
  const Scan moving{read_image(words[3]).image};
  report("device", 0, backend_name(*backend));
  for (const std::string_view part : words.subspan(4)) {
    if (part == "call") {
      time_library_call(Engine(device), fixed, moving);
    } else if (part == "warp") {
      time_library_call(Engine(device), fixed, moving, {{}, {}, WarpOptions()});
    } else if (part == "grid") {
      time_grid(*backend, *prepare(*backend, fixed), *prepare(*backend, moving), Effort::normal);
      if (on_gpu) {
        time_grid(*backend, *prepare(*backend, fixed), *prepare(*backend, moving),
                  Effort::thorough);
      } else {
        report("8-bit peak", peak_dot_rate(thread_count(device)) / 1e12, "TFLOP/s");
      }
    } else if (part == "series") {
      time_realignment(Engine(device), fixed.image, on_gpu ? 1200 : 30);
    } else if (part == "kernels") {
      time_direct_grid(*backend, on_gpu ? 4'000'000 : 10'000);
      time_stencils(*backend);
    } else {
      throw std::invalid_argument(std::format("there is no part called {}", part));
    }
  }
}

}  // namespace
}  // namespace ninefold::bench

int main(int argc, char** argv) {
  try {
    if (argc < 6) {
      throw std::invalid_argument(
          "usage: cpu|cuda THREADS|0 FIXED MOVING [call] [warp] [grid] [kernels] [series]");
    }
    ninefold::bench::run(std::span(argv, argc).subspan(1));
    return 0;
  } catch (const std::exception& problem) {
    std::cerr << "ninefold-bench: " << problem.what() << '\n';
    return 1;
  }
}
