#include "apps/cli/suggestion.h"

#include <algorithm>
#include <format>
#include <vector>

namespace ninefold::cli {
namespace {

/// The fewest insertions, deletions, replacements and swaps of neighbours that make `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                              edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

std::optional<std::string> suggestion(std::string_view word, std::span<const std::string> known) {
  word = without_dashes(word);
  const auto distance = [&](const std::string& name) {
    return edit_distance(word, without_dashes(name));
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && distance(*nearest) <= word.size() / 3) {
    return std::format("Did you mean '{}'?", *nearest);
  }
  std::string longer;
  for (const std::string& name : known) {
    if (word.size() >= 3 && name.find(word) != std::string::npos) {
      longer += std::format("{}'{}'", longer.empty() ? "" : " or ", name);
    }
  }
  return longer.empty() ? std::nullopt : std::optional(std::format("Did you mean {}?", longer));
}

}  // namespace ninefold::cli
