#pragma once

#include <stdexcept>

namespace ninefold {

/// Bad arguments or input. The message names the culprit, the cause and, if there is one, the
/// remedy. Any other exception means that the run itself failed.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller asked for the work to stop.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace ninefold
