#include <atomic>
#include <format>

#include "apps/cli/console.h"
#include "apps/cli/device_options.h"
#include "apps/cli/register_options.h"
#include "pipeline/cohort/batch_folder.h"
#include "pipeline/cohort/overview.h"

namespace ninefold::cli {
namespace {

std::optional<cohort::Shard> read_shard(const std::optional<Value>& value) {
  if (!value) {
    return std::nullopt;
  }
  const std::vector<Value> parts = value->split('/');
  if (parts.size() != 2) {
    value->refuse("I/N, such as 0/8");
  }
  const std::int64_t count = parts[1].integer(1, 1'000'000);
  return cohort::Shard{static_cast<std::size_t>(parts[0].integer(0, count - 1)),
                       static_cast<std::size_t>(count)};
}

std::vector<cohort::Pair> rows_of(const cohort::PairTable& table, const cohort::Shard& shard) {
  std::vector<cohort::Pair> pairs;
  for (std::size_t row = shard.index; row < table.pairs.size(); row += shard.count) {
    pairs.push_back(table.pairs[row]);
  }
  return pairs;
}

ExitStatus status_of(const cohort::Outcomes& outcomes, const Arguments& arguments) {
  const auto any = [&](std::string_view verdict) { return outcomes.count(verdict) > 0; };
  if (any("failed")) {
    return ExitStatus::failed;
  }
  const bool flagged =
      any("no_match") || (any("ambiguous") && is_flagged(Verdict::ambiguous, arguments));
  return flagged ? ExitStatus::flagged : ExitStatus::done;
}

ExitStatus run_batch(const Arguments& arguments, Console& console) {
  const auto kinds = arguments.find("outputs");
  const cohort::Batch batch{arguments.require("output").text(), read_register_options(arguments),
                            cohort::output_files(kinds ? kinds->text() : cohort::kDefaultOutputs)};
  const auto shard = read_shard(arguments.find("shard"));
  const cohort::PairTable table = cohort::read_pairs(arguments.require("PAIRS").text());
  const std::vector<cohort::Pair> pairs = rows_of(table, shard.value_or(cohort::Shard{}));
  for (const Note& warning : table.warnings) {
    console.warn(warning.message);
  }
  const auto device = arguments.find("device");
  const bool one_gpu = device && device->text().starts_with("cuda:");
  Devices devices(read_device(arguments), one_gpu ? Gpus::one : Gpus::all);
  cohort::Runner runner(devices);
  cohort::open_batch(batch, table);
  cohort::check_overview(batch, shard, table.csv.path);
  const cohort::BatchLock lock(batch.folder, shard.value_or(cohort::Shard{}));

  cohort::Outcomes outcomes(pairs.size());
  std::atomic<double> finished = 0;
  runner.for_each(pairs.size(), [&](std::size_t row) {
    const cohort::Outcome outcome =
        cohort::run_row(batch, pairs[row], runner, {{}, console.stop()});
    outcomes.set(row, outcome);
    if (outcome.failed()) {
      console.warn(std::format("{} failed: {}", pairs[row].id, outcome.full_error));
    }
    console.progress("rows", (finished += 1) / static_cast<double>(pairs.size()));
  });

  const std::filesystem::path overview = cohort::write_overview(batch, shard, outcomes);
  if (!console.quiet()) {
    const std::size_t kept = outcomes.kept();
    for (const auto& backend : devices.open()) {
      console.print(std::format("Device: {}\n", devices.describe(*backend)));
    }
    console.print(std::format("{}{}. See {}\n", cohort::tally(outcomes),
                              kept > 0 ? std::format(" ({} from an earlier run)", kept) : "",
                              overview.string()));
  }
  return status_of(outcomes, arguments);
}

}  // namespace

Command batch_command() {
  return {
      .name = "batch",
      .summary = "Register every pair of a table, and resume if stopped.",
      .description =
          "Registers each row into DIR/<id>/, and writes DIR/summary.csv and DIR/index.html. Run "
          "again, it redoes only the rows whose outputs are missing or whose inputs or options "
          "changed. It uses every GPU unless --device names one. It exits with 1 if a row failed, "
          "and otherwise with 3 if one is no_match.",
      .operands = {{"PAIRS",
                    "A CSV file with the columns id, fixed and moving, and optionally fixed_mask, "
                    "moving_mask and init. Paths count from its folder."}},
      .groups = with_register_options(
          {{"Outputs",
            {{"output", "DIR", "The batch's folder.", 'o'},
             {"outputs", "KIND,...",
              "Each row's files: any of transform, image, json, report, snapshot and fitness. "
              "Default: the first four."},
             {"shard", "I/N",
              "Do every Nth row, from row I counted from 0. A last run without --shard merges "
              "the shards' summaries."}}}}),
      .examples = {{"Align a cohort, then open cohort/index.html:",
                    "ninefold batch pairs.csv -o cohort"},
                   {"Do the third of eight shares, and write only transforms:",
                    "ninefold batch pairs.csv -o cohort --shard 2/8 --outputs transform"}},
      .run = run_batch};
}

}  // namespace ninefold::cli
