#include "pipeline/cohort/summary.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "pipeline/io/base/text.h"
#include "transforms/formatted.h"

namespace ninefold::cohort {
namespace {

constexpr auto kWorstFirst =
    std::to_array<std::string_view>({"failed", "no_match", "ambiguous", "confident"});

constexpr std::string_view kTextColumns =
    "id verdict reasons warnings error fixed moving series device outlier";

/// A quantity, unlike a code such as 007, a date such as 19610417, or a gap such as n/a.
bool is_quantity(std::string_view text) {
  constexpr std::size_t kLongestWhole = 7;
  const bool is_whole = text.find_first_not_of("0123456789") == std::string_view::npos;
  const bool is_code =
      is_whole && (text.size() > kLongestWhole || (text.size() > 1 && text.starts_with('0')));
  return !is_code && text.find_first_of("xX") == std::string_view::npos && io::to_number(text);
}

bool is_gap(std::string_view text) {
  return text.empty() || io::is_one_of(io::lower_case(text), "n/a na nan #n/a");
}

/// Its cells are as typed, but that a column of numbers has decimal points, as ours do.
Summary::Column carried_column(const io::CsvTable& csv, std::size_t place, std::string name) {
  std::vector<std::string> typed;
  typed.reserve(csv.rows.size());
  for (const io::CsvTable::Row& row : csv.rows) {
    typed.push_back(row.cells[place]);
  }
  const auto any_has = [&](char mark) {
    return std::ranges::any_of(typed, [&](const std::string& text) {
      return text.find(mark) != std::string::npos &&
             (mark == '.' || !io::may_group_thousands(text));
    });
  };
  std::vector<std::string> pointed = typed;
  if (csv.delimiter != ',' && any_has(',') && !any_has('.')) {
    std::ranges::for_each(pointed, [](std::string& text) { std::ranges::replace(text, ',', '.'); });
  }
  const bool numeric = !std::ranges::all_of(pointed, is_gap) &&
                       std::ranges::all_of(pointed, [](const std::string& text) {
                         return is_gap(text) || is_quantity(text);
                       });
  return {std::move(name), numeric, numeric ? std::move(pointed) : std::move(typed)};
}

bool fails_suite(const Outcomes& outcomes, std::size_t row) {
  return io::is_one_of(outcomes.cell(row, "status"), "regressed error");
}

}  // namespace

Summary::Summary(const Table& table, const Outcomes& outcomes, std::span<const Column> added)
    : kind_(table.kind),
      outcomes_(&outcomes),
      groups_(groups_of(outcomes)),
      standings_(standings_of(outcomes, groups_)) {
  for (const std::string_view name : io::split(kind_->summary)) {
    columns_.push_back({std::string(name), !io::is_one_of(name, kTextColumns)});
  }
  for (const std::string_view name : io::split(kind_->if_filled)) {
    if (outcomes.count(name, "") < outcomes.size()) {
      columns_.push_back({std::string(name), true});
    }
  }
  columns_.insert(columns_.end(), added.begin(), added.end());
  const auto is_taken = [&](std::string_view name) {
    return std::ranges::any_of(columns_, [&](const Column& column) {
      return io::lower_case(column.name) == io::lower_case(name);
    });
  };
  for (const std::size_t place : table.other_columns) {
    std::string name = table.csv.header[place];
    while (is_taken(name)) {
      name.insert(0, "table_");
    }
    columns_.push_back(carried_column(table.csv, place, name));
  }
}

std::string_view Summary::cell(std::size_t row, const Column& column) const {
  if (column.carried) {
    return (*column.carried)[row];
  }
  return column.name == "outlier" ? standings_[row].outlier : outcomes_->cell(row, column.name);
}

std::vector<std::size_t> Summary::worst_first() const {
  std::vector<std::tuple<bool, std::ptrdiff_t, double, double, bool, double, double, std::size_t>>
      keys;
  for (std::size_t row = 0; row < outcomes_->size(); ++row) {
    const auto verdict = std::ranges::find(kWorstFirst, outcomes_->cell(row, "verdict"));
    const auto most_first = [&](std::string_view column) {
      return -io::to_number(outcomes_->cell(row, column)).value_or(0);
    };
    keys.emplace_back(!fails_suite(*outcomes_, row), verdict - kWorstFirst.begin(),
                      most_first("flagged_frames"), most_first("mean_fd_mm"),
                      standings_[row].outlier.empty(), -standings_[row].distance,
                      io::to_number(outcomes_->cell(row, "margin")).value_or(1), row);
  }
  std::ranges::sort(keys);
  std::vector<std::size_t> rows(keys.size());
  std::ranges::transform(keys, rows.begin(), [](const auto& key) { return std::get<7>(key); });
  return rows;
}

std::string Summary::tally() const {
  std::vector<std::string> verdicts;
  for (const std::string_view verdict : kWorstFirst) {
    if (const std::size_t count = outcomes_->count("verdict", verdict); count > 0) {
      verdicts.push_back(formatted("{} {}", count, verdict));
    }
  }
  std::string text = verdicts.empty() ? "no rows" : boost::join(verdicts, ", ");
  const auto add = [&](std::size_t count, std::string_view what) {
    text += count > 0 ? formatted("; {} {}", count, what) : "";
  };
  const std::size_t outliers =
      standings_.size() - std::ranges::count(standings_, std::string(), &Standing::outlier);
  add(outcomes_->count("status", "regressed"), "regressed");
  add(outliers, outliers == 1 ? "outlier" : "outliers");
  add(outcomes_->size() - outcomes_->count("warnings", ""), "with warnings");
  return text;
}

}  // namespace ninefold::cohort
