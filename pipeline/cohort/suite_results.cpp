// A suite's results, for a terminal and for a CI server.

#include <algorithm>
#include <format>

#include "pipeline/cohort/markup.h"
#include "pipeline/cohort/suite.h"
#include "pipeline/io/text.h"
#include "pipeline/report/names.h"

namespace ninefold::cohort {
namespace {

constexpr auto kStatusWords =
    std::to_array<std::string_view>({"passed", "recorded", "REGRESSED", "ERROR", "ERROR"});

std::string_view status_word(const CaseResult& result) {
  return kStatusWords.at(static_cast<std::size_t>(result.status));
}

std::string_view verdict_word(const CaseResult& result) {
  return result.verdict ? report::name_of(*result.verdict) : "-";
}

std::string error_word(const CaseResult& result) {
  return result.error_mm ? std::format("{:.4f}", *result.error_mm) : "-";
}

}  // namespace

std::string results_table(std::span<const CaseResult> results) {
  std::size_t width = 2;
  for (const CaseResult& result : results) {
    width = std::max(width, result.id.size());
  }
  const auto line = [&](auto id, auto error, auto tolerance, auto verdict, auto status) {
    return std::format("{:<{}}  {:>9}  {:>12}  {:<9}  {}", id, width, error, tolerance, verdict,
                       status);
  };
  std::string text = line("id", "error_mm", "tolerance_mm", "verdict", "result") + '\n';
  for (const CaseResult& result : results) {
    text += line(result.id, error_word(result), result.tolerance_mm, verdict_word(result),
                 status_word(result));
    text += (result.message.empty() ? "" : ": " + result.message) + '\n';
  }
  const auto passed = std::ranges::count(results, "passed", status_word);
  const auto recorded = std::ranges::count(results, "recorded", status_word);
  return text + std::format("{} of {} passed{}.\n", passed, results.size(),
                            recorded > 0 ? std::format(", and {} recorded", recorded) : "");
}

std::string results_junit(std::string_view suite_name, std::span<const CaseResult> results) {
  const std::string name = escape_markup(suite_name);
  std::string xml = std::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "<testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
      name, results.size(), std::ranges::count(results, "REGRESSED", status_word),
      std::ranges::count(results, "ERROR", status_word),
      std::ranges::count(results, "recorded", status_word));
  for (const CaseResult& result : results) {
    xml += std::format("  <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n", name,
                       escape_markup(result.id), result.seconds);
    if (result.status == CaseResult::Status::recorded) {
      xml += "    <skipped message=\"recorded, and not compared\"/>\n";
    } else if (result.status != CaseResult::Status::passed) {
      xml += std::format("    <{} message=\"{}\"/>\n",
                         result.status == CaseResult::Status::regressed ? "failure" : "error",
                         escape_markup(result.message));
    }
    xml += std::format("    <system-out>error_mm={} tolerance_mm={} verdict={}</system-out>\n",
                       error_word(result), result.tolerance_mm, verdict_word(result));
    xml += "  </testcase>\n";
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace ninefold::cohort
