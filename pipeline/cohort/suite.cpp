#include "pipeline/cohort/suite.h"

#include <algorithm>

#include "pipeline/io/refuse.h"
#include "pipeline/io/transform_file.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/names.h"
#include "pipeline/scan/prepared_scan.h"
#include "transforms/pose.h"

namespace ninefold::cohort {
namespace {

using Status = CaseResult::Status;

std::optional<Verdict> read_verdict(const PairTable& table, std::size_t row) {
  std::string word = io::lower_case(table.cell(row, "expected_verdict"));
  std::ranges::replace(word, ' ', '_');
  if (word.empty()) {
    return std::nullopt;
  }
  const auto found = std::ranges::find(report::kVerdictNames, word);
  if (found == report::kVerdictNames.end()) {
    throw InputError(std::format("{}: '{}' is no verdict. Write confident, ambiguous or no_match",
                                 table.place(row), io::excerpt(word)));
  }
  return static_cast<Verdict>(found - report::kVerdictNames.begin());
}

/// Of the rows that expect a transform.
std::vector<double> read_tolerances(const PairTable& table) {
  io::CsvTable compared = table.csv;
  const std::size_t expected = compared.find_column("expected").value();
  std::erase_if(compared.rows, [&](const auto& row) { return row.cells[expected].empty(); });
  return compared.numbers({"tolerance_mm"});
}

/// Why the verdict is a regression, or nothing.
std::string verdict_fault(const Case& test, Verdict verdict) {
  const bool doubtful =
      verdict == Verdict::no_match || (test.strict && verdict != Verdict::confident);
  if (test.verdict ? verdict == *test.verdict : !doubtful) {
    return "";
  }
  return std::format("the verdict is {}, not {}", report::name_of(verdict),
                     report::name_of(test.verdict.value_or(Verdict::confident)));
}

void judge_case(const Case& test, IfMissing if_missing, Runner& runner, const Monitor& monitor,
                CaseResult& outcome) {
  const std::filesystem::path file = io::transform_path(test.expected);
  const bool missing = !test.expected.empty() && !std::filesystem::exists(file);
  if (missing && if_missing == IfMissing::refuse) {
    io::refuse(file, "there is no such transform. Correct its name, or write it with --record");
  }
  const jobs::RegisterJob job = job_for(test.pair, test.job);
  const FinishedJob finished = runner.run(job, monitor);
  const Result& result = finished.computed.record.result;
  const io::ImagePair images = finished.computed.images();
  outcome.warnings = finished.computed.fixed_header.warnings;
  std::ranges::copy(finished.computed.moving_header.warnings, std::back_inserter(outcome.warnings));
  outcome.verdict = result.verdict;
  outcome.message = verdict_fault(test, result.verdict);
  if (missing && outcome.message.empty()) {
    const jobs::OutputFolder folder(std::filesystem::absolute(file).parent_path());
    io::write_transform(test.expected, result.moving_from_fixed, images);
    outcome.status = Status::recorded;
  } else if (!missing && !test.expected.empty()) {
    const Anatomy anatomy = measure_anatomy(finished.fixed);
    outcome.error_mm = rms_distance(result.moving_from_fixed,
                                    io::read_transform(test.expected, images).moving_from_fixed,
                                    anatomy.centre_mm, anatomy.covariance_mm2);
    if (!(*outcome.error_mm <= test.tolerance_mm)) {
      outcome.message =
          std::format("{:.4g} mm off, over the tolerance of {} mm{}{}", *outcome.error_mm,
                      test.tolerance_mm, outcome.message.empty() ? "" : "; ", outcome.message);
    }
  }
  if (!outcome.message.empty()) {
    outcome.status = Status::regressed;
  }
}

}  // namespace

Suite read_suite(const std::filesystem::path& path) {
  Suite suite{
      read_pairs(path, {"expected", "tolerance_mm"}, {"expected_verdict", "options", "format"}),
      {}};
  const PairTable& table = suite.table;
  const std::vector<double> tolerances = read_tolerances(table);
  auto tolerance = tolerances.begin();
  for (std::size_t row = 0; row < table.pairs.size(); ++row) {
    if (const std::string format = table.cell(row, "format"); !format.empty() && format != "1") {
      throw InputError(std::format("{} has format '{}', and this release reads 1. Update Ninefold",
                                   table.place(row), io::excerpt(format)));
    }
    const std::string expected = table.locate(table.cell(row, "expected"));
    const Case test{table.pairs[row], expected, expected.empty() ? 0 : *tolerance++,
                    read_verdict(table, row)};
    if (expected.empty() && test.verdict.value_or(Verdict::confident) == Verdict::confident) {
      throw InputError(table.place(row) +
                       " expects no transform. Name its file, which --record can then write");
    }
    if (test.tolerance_mm < 0) {
      throw InputError(table.place(row) + ": the tolerance is negative. Give 0 mm or more");
    }
    suite.cases.push_back(test);
  }
  return suite;
}

CaseResult run_case(const Case& test, IfMissing if_missing, Runner& runner,
                    const Monitor& monitor) {
  const auto started = std::chrono::steady_clock::now();
  CaseResult outcome{.id = test.pair.id, .tolerance_mm = test.tolerance_mm};
  outcome.inputs = files_of(test.pair, test.job);
  try {
    judge_case(test, if_missing, runner, monitor, outcome);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
    outcome.status = is_input ? Status::bad_input : Status::failed;
    outcome.message = error.what();
  }
  outcome.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return outcome;
}

}  // namespace ninefold::cohort
