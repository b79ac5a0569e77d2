#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "kernels/host_threads.h"

namespace ninefold {

/// A value that is made once, by the first thread to want it. Others wait for that one.
template <class Value>
class Lazy {
 public:
  explicit Lazy(std::function<Value()> make) : make_(std::move(make)) {}
  /// An idle one of these threads, if they are given, begins on it meanwhile.
  Lazy(std::function<Value()> make, const HostThreads* idle) : Lazy(std::move(make)) {
    if (idle != nullptr) {
      idle->when_idle([turn = turn_, this] {
        if (!turn->is_claimed.exchange(true)) {
          std::call_once(turn->once, &Lazy::run, this);
        }
      });
    }
  }
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  Lazy(Lazy&&) = delete;
  Lazy& operator=(Lazy&&) = delete;
  /// Waits if it is being made, and keeps that from beginning.
  ~Lazy() {
    std::call_once(turn_->once, [] {});
  }

  /// Throws what making it threw.
  [[nodiscard]] const Value& get() const {
    turn_->is_claimed = true;
    std::call_once(turn_->once, &Lazy::run, this);
    if (!value_) {
      std::rethrow_exception(problem_);
    }
    return *value_;
  }

 private:
  /// An idle thread may come to this long after the value has gone.
  struct Turn {
    std::once_flag once;
    std::atomic<bool> is_claimed = false;  ///< So that it need not wait for another.
  };

  void run() const noexcept {
    try {
      value_.emplace(make_());
    } catch (...) {
      problem_ = std::current_exception();
    }
  }

  std::function<Value()> make_;
  std::shared_ptr<Turn> turn_ = std::make_shared<Turn>();
  mutable std::optional<Value> value_;
  mutable std::exception_ptr problem_;
};

}  // namespace ninefold
