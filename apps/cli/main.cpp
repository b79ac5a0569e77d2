#include <malloc.h>

#include <algorithm>
#include <iostream>
#include <new>

#include "apps/cli/console.h"
#include "apps/cli/help.h"
#include "apps/cli/interrupt.h"
#include "apps/options/arguments.h"
#include "apps/options/command.h"
#include "ninefold/error.h"
#include "transforms/formatted.h"

namespace ninefold::cli {

// Each is defined in the file of its name.
Command register_command();
Command realign_command();
Command apply_command();
Command convert_command();
Command evaluate_command();
Command info_command();
Command batch_command();
Command perturb_command();
Command check_command();
Command template_command();

std::span<const Command> commands() {
  static const std::vector<Command> table = {
      register_command(), realign_command(),  template_command(), apply_command(),
      convert_command(),  evaluate_command(), info_command(),     batch_command(),
      perturb_command(),  check_command()};
  return table;
}

namespace {

const Command& find_command(const std::string& name) {
  std::vector<std::string> known = {"--help", "--version"};
  for (const Command& command : commands()) {
    if (command.name == name) {
      return command;
    }
    known.emplace_back(command.name);
  }
  throw InputError(formatted("unknown command '{}'. {}", name,
                             suggestion(name, known).value_or("See 'ninefold --help'.")));
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

ExitStatus dispatch(std::vector<std::string> words, const std::stop_token& stop) {
  if (words.empty()) {
    std::cerr << program_help();
    return ExitStatus::bad_input;
  }
  const std::string first = words.front();
  words.erase(words.begin());
  if (first == "--version") {
    std::cout << "ninefold " NINEFOLD_VERSION "\n";
    return ExitStatus::done;
  }
  if (first == "help" && words == std::vector<std::string>{"codes"}) {
    std::cout << codes_help();
    return ExitStatus::done;
  }
  if (first == "help" || asks_for_help(first)) {
    std::cout << (words.empty() ? program_help() : command_help(find_command(words.front())));
    return ExitStatus::done;
  }
  const Command& command = find_command(first);
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), asks_for_help)) {
    std::cout << command_help(command);
    return ExitStatus::done;
  }
  const Arguments arguments(command, words);
  Console console(stop, arguments.has("quiet"));
  return command.run(arguments, console);
}

/// Left to itself, glibc begins by handing what is freed back to the system, and faults it in anew
/// for the next frame or picture. The first two are limits that it would come to by degrees. The
/// last spares each thread's heap a system call for every few pages that it grows.
void keep_freed_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

int fail(ExitStatus status, std::string_view message) {
  std::cerr << "ninefold: error: " << message << '\n';
  return static_cast<int>(status);
}

}  // namespace
}  // namespace ninefold::cli

int main(int argc, char** argv) {
  using namespace ninefold::cli;
  keep_freed_memory();
  try {
    const std::stop_token stop = watch_for_interrupt();
    const ExitStatus status = dispatch({argv + 1, argv + argc}, stop);
    if (stop.stop_requested()) {
      exit_interrupted();
    }
    return std::cout.flush() ? static_cast<int>(status)
                             : fail(ExitStatus::failed, "cannot write to standard output.");
  } catch (const ninefold::Cancelled&) {
    exit_interrupted();
  } catch (const ninefold::InputError& error) {
    return fail(ExitStatus::bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return fail(ExitStatus::failed, "out of memory.");
  } catch (const std::exception& error) {
    return fail(ExitStatus::failed, error.what());
  }
}
