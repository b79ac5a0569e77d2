#include <boost/algorithm/string/replace.hpp>
#include <boost/program_options/parsers.hpp>
#include <cstdlib>
#include <format>

#include "apps/cli/console.h"
#include "apps/cli/device_options.h"
#include "apps/cli/file_options.h"
#include "apps/cli/register_options.h"
#include "ninefold/error.h"
#include "pipeline/cohort/suite.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/transform_file.h"

namespace ninefold::cli {
namespace {

namespace fs = std::filesystem;
using Status = cohort::CaseResult::Status;

class TemporaryFolder {
 public:
  TemporaryFolder() : path_((fs::temp_directory_path() / "ninefold-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), path_ + ": cannot be created");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code left_behind;
    fs::remove_all(path_, left_behind);
  }

  [[nodiscard]] fs::path path() const { return path_; }

 private:
  std::string path_;
};

/// A backslash escapes only a blank, a quotation mark or itself. Any other parts a Windows path.
std::string with_path_backslashes(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (text.find_first_of(" \"'\\", at + 1) != at + 1) {
      text.insert(at, 1, '\\');
    }
  }
  return text;
}

/// A row's own options, and those of the command line that it does not give.
Arguments row_arguments(const cohort::PairTable& table, std::size_t row, const Arguments& common) {
  Command command{"check", "", "", {}, with_register_options({}), {}};
  const std::string text =
      boost::replace_all_copy(table.cell(row, "options"), io::kNoBreakSpace, " ");
  const Arguments own(command, boost::program_options::split_unix(with_path_backslashes(text)));
  refuse_options(own, {"device", "threads", "quiet"}, "in a row, but only on the command line");
  std::vector<std::string> words;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      const bool is_own = own.has(option.name);
      if (const auto value = (is_own ? own : common).find(option.name)) {
        const bool in_table = is_own && option.value == "FILE";
        words.push_back(std::format("--{}{}{}", option.name, option.value.empty() ? "" : "=",
                                    in_table ? table.locate(value->text()) : value->text()));
      }
    }
  }
  return {command, words};
}

cohort::Suite read_cases(const fs::path& path, const Arguments& arguments) {
  cohort::Suite suite = cohort::read_suite(path);
  for (std::size_t row = 0; row < suite.cases.size(); ++row) {
    try {
      const Arguments given = row_arguments(suite.table, row, arguments);
      suite.cases[row].job = read_register_options(given);
      suite.cases[row].strict = !given.has("no-strict");
      validate(suite.cases[row].job.options);
    } catch (const std::runtime_error& error) {
      throw InputError(suite.table.place(row) + ": " + error.what());
    }
  }
  return suite;
}

void check_junit_name(const fs::path& junit, const cohort::Suite& suite) {
  std::vector<fs::path> inputs = {suite.table.csv.path};
  for (const cohort::Case& test : suite.cases) {
    std::ranges::copy(cohort::files_of(test.pair, test.job), std::back_inserter(inputs));
    inputs.push_back(io::transform_path(test.expected));
  }
  io::check_outputs(std::span(&junit, 1), inputs);
}

ExitStatus worst_of(std::span<const cohort::CaseResult> results) {
  switch (std::ranges::max(results, {}, &cohort::CaseResult::status).status) {
    case Status::failed:
      return ExitStatus::failed;
    case Status::bad_input:
      return ExitStatus::bad_input;
    case Status::regressed:
      return ExitStatus::flagged;
    default:
      return ExitStatus::done;
  }
}

ExitStatus run_check(const Arguments& arguments, Console& console) {
  const bool builtin = arguments.has("builtin");
  if (builtin && (arguments.has("SUITE") || arguments.has("record"))) {
    throw InputError("--builtin brings its own suite. Leave out SUITE and --record.");
  }
  read_register_options(arguments);  // So that no row is blamed for the command line.
  fs::path path = builtin ? "" : arguments.require("SUITE").text();
  Devices devices(read_device(arguments));
  cohort::Runner runner(devices);
  std::optional<TemporaryFolder> folder;
  if (builtin) {
    path = cohort::write_builtin_suite(folder.emplace().path(), *devices.lease());
  }
  const cohort::Suite suite = read_cases(path, arguments);
  const auto junit = arguments.find("junit");
  if (junit) {
    check_junit_name(junit->text(), suite);
  }
  for (const Note& warning : suite.table.warnings) {
    console.warn(warning.message);
  }

  // In order, so that of rows that share a missing transform the first records it.
  const auto if_missing =
      arguments.has("record") ? cohort::IfMissing::record : cohort::IfMissing::refuse;
  std::vector<cohort::CaseResult> results;
  for (const cohort::Case& test : suite.cases) {
    results.push_back(cohort::run_case(test, if_missing, runner, {{}, console.stop()}));
    for (const Note& warning : results.back().warnings) {
      console.warn(test.pair.id + ": " + warning.message);
    }
    console.progress("rows",
                     static_cast<double>(results.size()) / static_cast<double>(suite.cases.size()));
  }
  const ExitStatus status = worst_of(results);
  if (!console.quiet() || status != ExitStatus::done) {
    console.print(cohort::results_table(results));
  }
  if (junit) {
    io::write_file(junit->text(), cohort::results_junit(path.stem().string(), results));
  }
  return status;
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Run a regression suite, or test this installation.",
      .description =
          "Registers each row, and compares the answer with the expected transform, as the RMS "
          "distance over the fixed scan's foreground. It exits with 3 if one is over its tolerance "
          "or has the wrong verdict. A row's options override those given here.",
      .operands = {{"SUITE",
                    "A CSV file with the columns of a batch, expected and tolerance_mm, and "
                    "optionally expected_verdict and options.",
                    true}},
      .groups = with_register_options(
          {{"The suite",
            {{"junit", "FILE", "Write the results as JUnit XML."},
             {"record", "", "Write the expected transforms that are missing, and replace none."},
             {"builtin", "", "Run a suite on a phantom, which needs no files."}}}}),
      .examples = {{"Test an installation:", "ninefold check --builtin"},
                   {"Run a suite for a CI server:", "ninefold check suite.csv --junit suite.xml"}},
      .run = run_check};
}

}  // namespace ninefold::cli
