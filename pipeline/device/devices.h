#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/device/device.h"
#include "pipeline/device/workload.h"

namespace ninefold {

enum class Gpus : std::uint8_t { one, all };

/// Owns the open back ends of a program, and lends each to as many callers as keep it busy. Any
/// thread may call. They open on first need, and a failure to open is thrown by every call that
/// waits for it. A forked child opens its own.
class Devices {
 public:
  using Backends = std::vector<std::shared_ptr<Backend>>;

  explicit Devices(const Device& wanted, Gpus gpus = Gpus::one);
  Devices(Backends backends, int threads);
  Devices(const Devices&) = delete;
  Devices& operator=(const Devices&) = delete;
  ~Devices();

  /// Starts to open them beside the caller, unless that has begun. If the choice was left open, it
  /// falls on the CPU where this work would not repay opening a GPU.
  void start(const Workload& work);
  /// The same, but only if no more work than this could change the choice.
  void expect(const Workload& least);
  /// Waits until they are open. Unless they were started, they are for work without end, such as a
  /// batch's. Only `lease` gives the right to use one.
  const Backends& open();
  /// Waits for a free back end, which the caller may use for as long as it holds the pointer.
  /// Throws Cancelled if asked to stop, even while it waits, and InputError if this thread holds
  /// them all. Meanwhile it reports the stage "wait" ten times a second.
  std::shared_ptr<Backend> lease(const Monitor& monitor = {});

  /// A back end's name, and why any GPU that could have been chosen was not.
  [[nodiscard]] std::string describe(const Backend& backend) const;

  [[nodiscard]] int threads() const { return threads_; }

 private:
  struct Pool;
  /// This process's.
  [[nodiscard]] Pool& pool() const;
  void start(bool is_too_small);
  [[nodiscard]] bool spares_gpu(const Workload& work) const;

  Device wanted_;
  Gpus gpus_ = Gpus::one;
  int threads_;
  /// Owned. One that a fork copied is never used or freed: its locks and back ends may be in the
  /// hands of threads that the child does not have.
  mutable std::atomic<Pool*> pool_;
};

}  // namespace ninefold
