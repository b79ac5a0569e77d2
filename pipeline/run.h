#pragma once

#include <algorithm>
#include <chrono>
#include <string_view>
#include <vector>

#include "kernels/backend.h"
#include "kernels/lazy.h"
#include "ninefold/error.h"
#include "ninefold/result.h"
#include "pipeline/scan/working_volume.h"

namespace ninefold {

/// What every stage of one registration needs: the back end and the features on it, the caller's
/// monitor and the clock.
class Run {
 public:
  Run(Backend& backend, const Monitor& monitor)
      : Run(backend, monitor, backend.reusing_memory(), std::make_shared<FeatureCache>(backend)) {}

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] FeatureCache& features() { return *features_; }

  /// For work that is part of the current stage: it can be stopped, and reports nothing.
  [[nodiscard]] Monitor quiet() const { return {.progress = {}, .stop = monitor_->stop}; }

  /// The value of `task(run)`, which needs nothing from the stages to come. If it is likely to be
  /// wanted and there is room, another thread begins on it now.
  template <class Task>
  auto aside(const Task& task, bool is_likely = true) {
    return Lazy<decltype(task(*this))>(
        [this, task] {
          const Monitor monitor = quiet();
          Run side(*backend_, monitor, reusing_, features_);
          return task(side);
        },
        is_likely && backend_->has_room() ? &backend_->host() : nullptr);
  }

  /// Ends the current stage and starts another. A stage's times add up if it comes round again.
  void begin(std::string_view stage) {
    end_stage();
    stage_ = stage;
    tick(0);
  }

  /// Reports progress, and throws Cancelled if the caller wants to stop.
  void tick(double fraction) {
    if (monitor_->progress) {
      monitor_->progress(stage_, fraction);
    }
    check_stop();
  }
  [[nodiscard]] Tick ticker() {
    return [this](double fraction) { tick(fraction); };
  }

  void check_stop() const {
    if (monitor_->stop.stop_requested()) {
      throw Cancelled();
    }
  }

  std::vector<StageTime> finish() {
    end_stage();
    return seconds_;
  }

 private:
  Run(Backend& backend, const Monitor& monitor, std::shared_ptr<void> reusing,
      std::shared_ptr<FeatureCache> features)
      : backend_(&backend),
        monitor_(&monitor),
        reusing_(std::move(reusing)),
        features_(std::move(features)) {}

  void end_stage() {
    const auto now = std::chrono::steady_clock::now();
    if (!stage_.empty()) {
      auto entry = std::ranges::find(seconds_, stage_, &StageTime::stage);
      if (entry == seconds_.end()) {
        entry = seconds_.insert(entry, {std::string(stage_), 0});
      }
      entry->seconds += std::chrono::duration<double>(now - began_).count();
    }
    began_ = now;
  }

  Backend* backend_;
  const Monitor* monitor_;
  std::shared_ptr<void> reusing_;
  std::shared_ptr<FeatureCache> features_;
  std::string_view stage_;
  std::chrono::steady_clock::time_point began_;
  std::vector<StageTime> seconds_;
};

}  // namespace ninefold
