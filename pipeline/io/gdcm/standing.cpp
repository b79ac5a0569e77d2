#include "pipeline/io/gdcm/standing.h"

#include <algorithm>
#include <array>

#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

/// In the order of Verdict.
constexpr std::array<std::string_view, 3> kVerdictFlags = {"", "AMBIGUOUS: ", "NO MATCH: "};
constexpr std::array<std::string_view, 3> kVerdictWords = {"confident", "ambiguous", "no_match"};
constexpr std::string_view kPatientsFlag = "TWO PATIENTS: ";

}  // namespace

std::string flagged_description(const Standing& standing, std::string_view text) {
  constexpr std::ptrdiff_t kMostLetters = 64;
  std::string whole = formatted(
      "{}{}{}", standing.joins_patients ? kPatientsFlag : "",
      kVerdictFlags.at(static_cast<std::size_t>(standing.verdict.value_or(Verdict::confident))),
      text);
  if (std::ssize(whole) > kMostLetters) {  // Only ASCII can be cut anywhere.
    whole.erase(std::find_if(whole.begin(), whole.begin() + kMostLetters,
                             [](unsigned char byte) { return byte < ' ' || byte > '~'; }),
                whole.end());
  }
  return whole;
}

Standing standing_in(std::string_view description) {
  Standing standing{.joins_patients = description.starts_with(kPatientsFlag)};
  description.remove_prefix(standing.joins_patients ? kPatientsFlag.size() : 0);
  for (const Verdict verdict : {Verdict::ambiguous, Verdict::no_match}) {
    if (description.starts_with(kVerdictFlags.at(static_cast<std::size_t>(verdict)))) {
      standing.verdict = verdict;
    }
  }
  return standing;
}

std::string standing_comment(const Standing& standing) {
  const std::string verdict =
      standing.verdict ? formatted("Verdict: {}. ",
                                   kVerdictWords.at(static_cast<std::size_t>(*standing.verdict)))
                       : "";
  return formatted("{}{}For research only", verdict,
                   standing.joins_patients ? "Different patients. " : "");
}

}  // namespace ninefold::io::gdcm_side
