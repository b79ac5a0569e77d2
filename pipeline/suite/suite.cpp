#include "pipeline/suite/suite.h"

#include <algorithm>

#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/transform_file.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/names.h"
#include "pipeline/report/shared_errors.h"
#include "pipeline/scan/prepared_scan.h"
#include "transforms/formatted.h"
#include "transforms/narrow.h"
#include "transforms/pose.h"

namespace ninefold::cohort {
namespace {

using Status = CaseResult::Status;

std::optional<Verdict> read_verdict(const Table& table, std::size_t row) {
  std::string word = io::lower_case(table.cell(row, "expected_verdict"));
  std::ranges::replace(word, ' ', '_');
  if (word.empty()) {
    return std::nullopt;
  }
  const auto found = std::ranges::find(report::kVerdictNames, word);
  if (found == report::kVerdictNames.end()) {
    throw InputError(formatted("{}: '{}' is no verdict. Write confident, ambiguous or no_match",
                               table.place(row), io::excerpt(word)));
  }
  return static_cast<Verdict>(found - report::kVerdictNames.begin());
}

/// Of the rows that expect a transform.
std::vector<double> read_tolerances(const Table& table) {
  io::CsvTable compared = table.csv;
  const std::size_t expected = compared.find_column("expected").value();
  std::erase_if(compared.rows, [&](const auto& row) { return row.cells[expected].empty(); });
  return compared.numbers({"tolerance_mm"});
}

/// Why the verdict is a regression, or nothing.
std::string verdict_fault(const Case& test, bool strict, Verdict verdict) {
  const bool doubtful = verdict == Verdict::no_match || (strict && verdict != Verdict::confident);
  if (test.verdict ? verdict == *test.verdict : !doubtful) {
    return "";
  }
  return formatted("the verdict is {}, not {}", report::name_of(verdict),
                   report::name_of(test.verdict.value_or(Verdict::confident)));
}

double distance_from(const std::string& transform, const FinishedJob& finished) {
  const Anatomy anatomy = measure_anatomy(finished.fixed);
  const Mapping found = mapping_of(finished.computed.record.result);
  const Mapping expected = io::read_mapping(transform, finished.computed.images()).mapping();
  if (found.is_linear() && expected.is_linear()) {
    return rms_distance(found.first(), expected.first(), anatomy.centre_mm, anatomy.covariance_mm2);
  }
  double squares = 0;
  for (const Float3 index : anatomy.foreground) {
    const Vector3 at = finished.fixed.image.grid().world_from_index * widen(index);
    squares += (found(at) - expected(at)).squaredNorm();
  }
  return std::sqrt(squares / static_cast<double>(anatomy.foreground.size()));
}

/// Copies the file into a folder beside it, and returns that folder's name.
std::string copy_aside(const std::filesystem::path& file) {
  std::string name = "replaced";
  for (int number = 2; exists(file.parent_path() / name / file.filename()); ++number) {
    name = formatted("replaced-{}", number);
  }
  const jobs::OutputFolder folder(file.parent_path() / name);
  copy_file(file, file.parent_path() / name / file.filename());
  return name;
}

void record_answer(const Case& test, const FinishedJob& finished, CaseResult& outcome) {
  const std::filesystem::path file = io::transform_path(test.expected);
  const jobs::OutputFolder folder(absolute(file).parent_path());
  io::check_outputs(std::span(&file, 1), outcome.inputs);
  io::OutputSet files;
  io::write_mapping(test.expected, mapping_of(finished.computed.record.result),
                    finished.computed.images(), as_all_tools_place(finished.computed.fixed_header),
                    &files);
  if (exists(file)) {
    try {
      outcome.error_mm = distance_from(test.expected, finished);
    } catch (const InputError&) {
      outcome.error_mm.reset();  // A damaged file is one reason to record again.
    }
    outcome.message = formatted("the old transform is now in {}/", copy_aside(file));
  }
  files.commit();
  outcome.status = Status::recorded;
}

std::string page_remark(const Case& test, const CaseResult& outcome) {
  jobs::Paths paths = outcome.inputs;
  paths.push_back(io::transform_path(test.expected));
  return report::without_folders(outcome.message, paths);
}

}  // namespace

std::vector<std::filesystem::path> Suite::expected_files() const {
  std::vector<std::filesystem::path> files;
  for (const Case& test : cases) {
    if (!test.expected.empty()) {
      files.push_back(io::transform_path(test.expected));
    }
  }
  return files;
}

Suite read_suite(const std::filesystem::path& path, OptionColumns options) {
  Suite suite{table_of(io::read_csv(path, {"id", "fixed", "moving", "expected", "tolerance_mm"}),
                       options, {"expected", "tolerance_mm", "expected_verdict", "format"}),
              {}};
  const Table& table = suite.table;
  const std::vector<double> tolerances = read_tolerances(table);
  auto tolerance = tolerances.begin();
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    if (const std::string format = table.cell(row, "format"); !format.empty() && format != "1") {
      throw InputError(formatted("{} has format '{}', and this release reads 1. Update Ninefold",
                                 table.place(row), io::excerpt(format)));
    }
    const std::string expected = locate(path.parent_path(), table.cell(row, "expected"));
    const Case test{table.rows[row], expected, expected.empty() ? 0 : *tolerance++,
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

FinishedJob SuiteRun::register_case(const Case& test, const Monitor& monitor,
                                    CaseResult& outcome) const {
  if (batch_.folder.empty()) {
    jobs::JobFrame frame(jobs::kRegister, {}, runner_->devices(), monitor);
    return request_for(test.pair, batch_.request_of).run(frame, *runner_, nullptr).pair.value();
  }
  auto [row, finished] = redo_row(batch_, test.pair, *runner_, monitor);
  outcome.row = std::move(row);
  return std::move(finished);
}

void SuiteRun::judge(const Case& test, const Monitor& monitor, CaseResult& outcome) {
  const std::filesystem::path file = io::transform_path(test.expected);
  const bool missing = !test.expected.empty() && !exists(file);
  if (missing && recording_ == Recording::none) {
    if (!batch_.folder.empty()) {
      register_case(test, monitor, outcome);  // To be looked at before it is recorded.
    }
    io::refuse(file, "there is no such transform. Correct its name, or write it with --record");
  }
  const FinishedJob finished = register_case(test, monitor, outcome);
  const Result& result = finished.computed.record.result;
  outcome.warnings = finished.computed.fixed_header.warnings;
  std::ranges::copy(finished.computed.moving_header.warnings, std::back_inserter(outcome.warnings));
  for (const auto* notes : {&result.reasons, &result.warnings}) {
    std::ranges::copy_if(*notes, std::back_inserter(outcome.warnings),
                         [](const Note& note) { return has_code(note, "different_patient"); });
  }
  outcome.verdict = result.verdict;
  outcome.moving_from_fixed = result.moving_from_fixed;
  outcome.message = verdict_fault(test, batch_.request_of(test.pair).strict, result.verdict);
  outcome.status = outcome.message.empty() ? Status::passed : Status::regressed;
  if (test.expected.empty()) {
    return;
  }

  const std::filesystem::path target = weakly_canonical(absolute(file));
  const bool is_due = missing || (recording_ == Recording::again && !recorded_.contains(target));
  if (is_due && outcome.status == Status::passed) {
    record_answer(test, finished, outcome);
    recorded_.insert(target);
  } else if (!missing) {
    outcome.error_mm = distance_from(test.expected, finished);
    if (!(*outcome.error_mm <= test.tolerance_mm)) {
      outcome.message =
          formatted("{:.4g} mm off, over the tolerance of {} mm{}{}", *outcome.error_mm,
                    test.tolerance_mm, outcome.message.empty() ? "" : "; ", outcome.message);
      outcome.status = Status::regressed;
    }
  }
}

CaseResult SuiteRun::run(const Case& test, const Monitor& monitor) {
  const auto started = std::chrono::steady_clock::now();
  CaseResult outcome{.id = test.pair.id, .tolerance_mm = test.tolerance_mm};
  outcome.inputs = files_of(test.pair, batch_.request_of);
  try {
    judge(test, monitor, outcome);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
    outcome.status = is_input ? Status::bad_input : Status::failed;
    outcome.message = report::without_identifiers(error.what(), outcome.inputs);
  }
  if (!outcome.row.cells.empty()) {
    outcome.row.cells["remarks"].insert(0, page_remark(test, outcome) + '\n');
  } else if (!batch_.folder.empty()) {
    outcome.row = failure(batch_, test.pair, outcome.message);
  }
  outcome.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return outcome;
}

}  // namespace ninefold::cohort
