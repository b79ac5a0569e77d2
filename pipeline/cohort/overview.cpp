#include "pipeline/cohort/overview.h"

#include <algorithm>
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

std::string summary_csv(std::span<const Outcome> outcomes) {
  const std::vector<std::string> columns(kSummaryColumns.begin(), kSummaryColumns.end());
  std::string text = io::csv_line(columns);
  for (const Outcome& outcome : outcomes) {
    std::vector<std::string> cells(columns.size());
    std::ranges::transform(columns, cells.begin(), [&](const auto& name) { return outcome[name]; });
    text += io::csv_line(cells);
  }
  return text;
}

std::string card(const Batch& batch, const Outcome& outcome) {
  const std::string address = escape_url(outcome["id"]);
  std::string title = escape_markup(outcome["id"]);
  std::string body;
  if (!outcome.failed()) {
    body = std::format(R"(<img loading="lazy" src="{}/{}.png" alt="{}, aligned">)", kRecordFolder,
                       address, title);
    if (batch.files.contains("report.html")) {
      title = std::format(R"(<a href="{}/report.html">{}</a>)", address, title);
    }
  }
  if (const auto margin = io::to_number(outcome["margin"])) {
    body += std::format("<p>Margin over the best rival: {:.0f} %</p>", 100 * *margin);
  }
  for (const char* column : {"error", "reasons", "warnings"}) {
    if (!outcome[column].empty()) {
      body += "<p>" + escape_markup(outcome[column]) + "</p>";
    }
  }
  return std::format("<article class=\"{0}\"><h2>{1}<span>{0}</span></h2>{2}</article>\n",
                     escape_markup(outcome["verdict"]), title, body);
}

std::string index_html(const Batch& batch, std::vector<Outcome> outcomes) {
  std::ranges::stable_sort(outcomes, {}, [](const Outcome& outcome) {
    return std::pair(std::ranges::find(kLeastCertainFirst, outcome["verdict"]),
                     io::to_number(outcome["margin"]).value_or(1));
  });
  std::string page = std::format(
      "{}<h1>{}</h1>\n<p>Least certain first. Grey is the moving scan, and the lines are the fixed "
      "one. The numbers are in <a href=\"summary.csv\">summary.csv</a>.</p>\n<main>\n",
      kPageHead, tally(outcomes));
  for (const Outcome& outcome : outcomes) {
    page += card(batch, outcome);
  }
  return page + "</main>\n</html>\n";
}

}  // namespace

void check_overview(const Batch& batch, const std::optional<Shard>& shard,
                    const std::filesystem::path& table) {
  io::check_outputs(std::array{summary_path(batch, shard), batch.folder / "index.html"},
                    std::span(&table, 1));
}

std::filesystem::path write_overview(const Batch& batch, const std::optional<Shard>& shard,
                                     std::vector<Outcome> outcomes) {
  io::write_file(summary_path(batch, shard), summary_csv(outcomes));
  if (shard) {
    return summary_path(batch, shard);
  }
  io::write_file(batch.folder / "index.html", index_html(batch, std::move(outcomes)));
  for (const auto& entry : std::filesystem::directory_iterator(batch.folder)) {
    if (is_shard_summary(entry.path().filename().string())) {
      std::filesystem::remove(entry);
    }
  }
  return batch.folder / "index.html";
}

std::string tally(std::span<const Outcome> outcomes) {
  std::string text;
  for (const std::string_view verdict : kLeastCertainFirst) {
    const auto count = std::ranges::count_if(
        outcomes, [&](const Outcome& outcome) { return outcome["verdict"] == verdict; });
    if (count > 0) {
      text += std::format("{}{} {}", text.empty() ? "" : ", ", count, verdict);
    }
  }
  const auto warned = std::ranges::count_if(
      outcomes, [](const Outcome& outcome) { return !outcome["warnings"].empty(); });
  if (warned > 0) {
    text += std::format("; {} with warnings", warned);
  }
  return text.empty() ? "no rows" : text;
}

}  // namespace ninefold::cohort
