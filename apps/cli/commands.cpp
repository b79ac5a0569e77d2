#include "apps/cli/command.h"

namespace ninefold::cli {

// Each is defined in the file of its name.

std::span<const Command> commands() {
  static const std::vector<Command> table = {};
  return table;
}

}  // namespace ninefold::cli
