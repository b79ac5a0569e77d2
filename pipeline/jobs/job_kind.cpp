#include "pipeline/jobs/job_kind.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "ninefold/error.h"
#include "pipeline/io/base/text.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {

const OutputKind* JobKind::output_of(std::string_view file) const {
  const std::size_t name = file.rfind('/') + 1;
  const auto found =
      std::ranges::find(outputs, name > 0 ? file.substr(0, name) : file, &OutputKind::file);
  return found == outputs.end() ? nullptr : &*found;
}

std::string JobKind::record() const {
  return std::string(std::ranges::find(outputs, "json", &OutputKind::kind)->file);
}

std::set<std::string> JobKind::files_that(OutputKind::Choice choice) const {
  std::set<std::string> files;
  for (const OutputKind& output : outputs) {
    if (output.choice == choice && !output.file.ends_with('/')) {
      files.emplace(output.file);
    }
  }
  return files;
}

std::set<std::string> JobKind::files_in(std::string_view option, std::string_view list) const {
  std::vector<std::string> words;
  std::set<std::string> files;
  std::vector<std::string_view> typed = io::split(list, ",; ");
  for (const OutputKind& output : outputs) {
    if (!output.word.empty() && (output.choice == OutputKind::format) == (option != "outputs")) {
      if (std::ranges::count(words, output.word) == 0) {
        words.emplace_back(output.word);
      }
      if (std::ranges::count(typed, output.word, io::lower_case) > 0) {
        files.emplace(output.file);
      }
    }
  }
  for (const std::string_view word : typed.empty() ? std::vector{list} : typed) {
    if (std::ranges::count(words, io::lower_case(word)) == 0) {
      throw InputError(formatted("--{}: expected any of {} and {}, not '{}'.", option,
                                 boost::join(std::vector(words.begin(), words.end() - 1), ", "),
                                 words.back(), word));
    }
  }
  return files;
}

}  // namespace ninefold::jobs
