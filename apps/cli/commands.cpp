#include "apps/cli/command.h"

namespace ninefold::cli {

// Each is defined in the file of its name.
Command register_command();

std::span<const Command> commands() {
  static const std::vector<Command> table = {register_command()};
  return table;
}

}  // namespace ninefold::cli
