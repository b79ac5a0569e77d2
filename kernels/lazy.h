#pragma once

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
      idle->when_idle([once = once_, this] { std::call_once(*once, &Lazy::run, this); });
    }
  }
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  Lazy(Lazy&&) = delete;
  Lazy& operator=(Lazy&&) = delete;
  /// Waits if it is being made, and keeps that from beginning.
  ~Lazy() {
    std::call_once(*once_, [] {});
  }

  /// Throws what making it threw.
  [[nodiscard]] const Value& get() const {
    std::call_once(*once_, &Lazy::run, this);
    if (!value_) {
      std::rethrow_exception(problem_);
    }
    return *value_;
  }

 private:
  void run() const noexcept {
    try {
      value_.emplace(make_());
    } catch (...) {
      problem_ = std::current_exception();
    }
  }

  std::function<Value()> make_;
  std::shared_ptr<std::once_flag> once_ = std::make_shared<std::once_flag>();
  mutable std::optional<Value> value_;
  mutable std::exception_ptr problem_;
};

}  // namespace ninefold
