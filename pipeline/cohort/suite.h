#pragma once

#include <span>

#include "pipeline/cohort/pairs.h"
#include "pipeline/cohort/runner.h"

// Regression suites: pairs, and what each must give.
namespace ninefold::cohort {

struct Case {
  Pair pair;
  std::string expected;  ///< A transform's name. It may be empty if no match is expected.
  double tolerance_mm = 0;
  std::optional<Verdict> verdict;
  jobs::RegisterJob job = {};  ///< The options.
  bool strict = false;         ///< Without `verdict`, an ambiguous one is a regression.
};

struct Suite {
  PairTable table;
  std::vector<Case> cases;  ///< With default options: the caller reads the `options` column.
};

Suite read_suite(const std::filesystem::path& path);

struct CaseResult {
  enum class Status : std::uint8_t { passed, recorded, regressed, bad_input, failed };
  std::string id;
  Status status = Status::passed;
  std::string message = {};
  std::optional<double> error_mm = {};  ///< RMS over the fixed scan's foreground.
  double tolerance_mm = 0;
  std::optional<Verdict> verdict = {};
  double seconds = 0;
  std::vector<std::filesystem::path> inputs = {};
  std::vector<Note> warnings = {};  ///< Of its files.
};

enum class IfMissing : std::uint8_t { refuse, record };

/// It throws only `Cancelled`: a failure is a result.
CaseResult run_case(const Case& test, IfMissing if_missing, Runner& runner, const Monitor& monitor);

std::string results_table(std::span<const CaseResult> results);
std::string results_junit(std::string_view suite_name, std::span<const CaseResult> results);

/// Writes a phantom, its perturbations and their suite into `folder`. Returns the suite's file.
std::filesystem::path write_builtin_suite(const std::filesystem::path& folder, Backend& backend);

}  // namespace ninefold::cohort
