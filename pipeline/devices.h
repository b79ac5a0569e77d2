#pragma once

#include <condition_variable>
#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "pipeline/device.h"

namespace ninefold {

enum class Gpus : std::uint8_t { one, all };

/// Owns the open back ends of a program, and lends each to one caller at a time. Any thread may
/// call. They open on first need, and a failure to open is thrown by every call that waits for it.
class Devices {
 public:
  using Backends = std::vector<std::shared_ptr<Backend>>;

  explicit Devices(const Device& wanted, Gpus gpus = Gpus::one);
  Devices(Backends backends, int threads);

  /// Starts to open them beside the caller, unless that has begun. `device` may settle what was
  /// wanted, as when the work would not repay starting a GPU.
  void start(const Device& device);
  /// Waits until they are open. Only `lease` gives the right to use one.
  const Backends& open();
  /// Waits for a free back end, which is the caller's alone for as long as it holds the pointer.
  /// Throws Cancelled if asked to stop, even while it waits.
  std::shared_ptr<Backend> lease(const std::stop_token& stop = {});

  /// A back end's name, and why any GPU that could have been chosen was not.
  [[nodiscard]] std::string describe(const Backend& backend) const;

  [[nodiscard]] const Device& wanted() const { return wanted_; }
  [[nodiscard]] int threads() const { return threads_; }

 private:
  struct Opened {
    Backends backends;
    std::string left_out;  ///< Such as "; no GPU: ...".
  };
  static Opened open_all(const Device& device, Gpus gpus);

  Device wanted_;
  Gpus gpus_ = Gpus::one;
  int threads_;
  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::shared_future<Opened> opening_;
  std::vector<const Backend*> lent_;
};

}  // namespace ninefold
