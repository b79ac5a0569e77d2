#include "pipeline/cohort/overview.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <format>

#include "pipeline/cohort/markup.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/text.h"

namespace ninefold::cohort {
namespace {

constexpr auto kLeastCertainFirst =
    std::to_array<std::string_view>({"failed", "no_match", "ambiguous", "confident"});

constexpr std::string_view kPageHead = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Ninefold batch</title>
<style>
:root { color-scheme: dark; }
body { margin: 20px; background: #0e1116; color: #e8ecf2; font: 15px/1.45 system-ui, sans-serif; }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr));
  gap: 14px; margin-top: 16px; }
article { padding: 12px; background: #171c24; border-left: 4px solid var(--verdict);
  border-radius: 6px; overflow-wrap: anywhere; }
h1, h2, p { margin: 0; }
h2 { display: flex; justify-content: space-between; gap: 12px; font-size: 16px; }
h2 span { flex: none; color: var(--verdict); }
img { display: block; width: 100%; aspect-ratio: 3; object-fit: contain; margin: 8px 0;
  background: black; }
p { color: #9aa5b5; }
a { color: #5cb3ff; }
.confident { --verdict: #4ade80; }
.ambiguous { --verdict: #fbbf24; }
.no_match, .failed { --verdict: #f87171; }
</style>
)html";

std::filesystem::path summary_path(const Batch& batch, const std::optional<Shard>& shard) {
  return batch.folder /
         (shard ? std::format("summary-{}-of-{}.csv", shard->index, shard->count) : "summary.csv");
}

bool is_shard_summary(std::string_view name) {
  return io::split(name, "0123456789") ==
             std::vector<std::string_view>{"summary-", "-of-", ".csv"} &&
         name.starts_with('s') && name.ends_with('v');
}

void write_summary(const std::filesystem::path& path, const Outcomes& outcomes) {
  io::OutputFile file(path);
  std::vector<std::string> cells(kSummaryColumns.begin(), kSummaryColumns.end());
  file.append(io::csv_line(cells));
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    std::ranges::transform(kSummaryColumns, cells.begin(),
                           [&](std::string_view column) { return outcomes.cell(row, column); });
    file.append(io::csv_line(cells));
  }
  file.commit();
}

std::string card(const Batch& batch, const Outcomes& outcomes, std::size_t row) {
  const auto cell = [&](std::string_view column) { return outcomes.cell(row, column); };
  const std::string address = escape_url(cell("id"));
  std::string title = escape_markup(cell("id"));
  std::string body;
  if (cell("verdict") != "failed") {
    body = std::format(R"(<img loading="lazy" src="{}/{}.png" alt="{}, aligned">)", kRecordFolder,
                       address, title);
    if (batch.files.contains("report.html")) {
      title = std::format(R"(<a href="{}/report.html">{}</a>)", address, title);
    }
  }
  if (const auto margin = io::to_number(cell("margin"))) {
    body += std::format("<p>Margin over the best rival: {:.0f} %</p>", 100 * *margin);
  }
  for (const std::string_view remark : io::split(cell("remarks"), "\n")) {
    body += "<p>" + escape_markup(remark) + "</p>";
  }
  return std::format("<article class=\"{0}\"><h2>{1}<span>{0}</span></h2>{2}</article>\n",
                     escape_markup(cell("verdict")), title, body);
}

void write_index(const Batch& batch, const Outcomes& outcomes) {
  std::vector<std::tuple<std::ptrdiff_t, double, std::size_t>> order;
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    const auto verdict = std::ranges::find(kLeastCertainFirst, outcomes.cell(row, "verdict"));
    order.emplace_back(verdict - kLeastCertainFirst.begin(),
                       io::to_number(outcomes.cell(row, "margin")).value_or(1), row);
  }
  std::ranges::sort(order);
  io::OutputFile file(batch.folder / "index.html");
  file.append(std::format(
      "{}<h1>{}</h1>\n<p>Least certain first. Grey is the moving scan, and the lines are the fixed "
      "one. The numbers are in <a href=\"summary.csv\">summary.csv</a>.</p>\n<main>\n",
      kPageHead, tally(outcomes)));
  for (const auto& [verdict, margin, row] : order) {
    file.append(card(batch, outcomes, row));
  }
  file.append("</main>\n</html>\n");
  file.commit();
}

}  // namespace

void check_overview(const Batch& batch, const std::optional<Shard>& shard,
                    const std::filesystem::path& table) {
  std::vector outputs = {summary_path(batch, std::nullopt), batch.folder / "index.html"};
  if (shard) {
    outputs.push_back(summary_path(batch, shard));
  }
  io::check_outputs(outputs, std::span(&table, 1));
}

std::filesystem::path write_overview(const Batch& batch, const std::optional<Shard>& shard,
                                     const Outcomes& outcomes) {
  if (shard) {
    write_summary(summary_path(batch, shard), outcomes);
    return summary_path(batch, shard);
  }
  io::OutputSet files;
  files.gather([&] {
    write_summary(summary_path(batch, shard), outcomes);
    write_index(batch, outcomes);
  });
  files.commit();
  for (const auto& entry : std::filesystem::directory_iterator(batch.folder)) {
    if (is_shard_summary(entry.path().filename().string())) {
      std::filesystem::remove(entry);
    }
  }
  return batch.folder / "index.html";
}

std::string tally(const Outcomes& outcomes) {
  std::vector<std::string> counts;
  for (const std::string_view verdict : kLeastCertainFirst) {
    if (const std::size_t count = outcomes.count(verdict); count > 0) {
      counts.push_back(std::format("{} {}", count, verdict));
    }
  }
  std::string text = boost::join(counts, ", ");
  std::size_t warned = 0;
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    warned += outcomes.cell(row, "warnings").empty() ? 0 : 1;
  }
  if (warned > 0) {
    text += std::format("; {} with warnings", warned);
  }
  return text.empty() ? "no rows" : text;
}

}  // namespace ninefold::cohort
