#include "apps/options/row_options.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/program_options/parsers.hpp>

#include "apps/options/file_options.h"
#include "apps/options/option_rows.h"
#include "apps/options/realign_options.h"
#include "apps/options/register_options.h"
#include "pipeline/io/base/text.h"
#include "transforms/formatted.h"

namespace ninefold::cli {
namespace {

const Command& row_command() {
  static const Command command{"batch", "", "", {}, with_batch_options({}), {}};
  return command;
}

const Option* find_row_option(std::string_view name) {
  static const std::vector<Option> options = options_in(row_command().groups);
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

/// A backslash escapes only a blank, a quotation mark or itself. Any other parts a Windows path.
std::string with_path_backslashes(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (text.find_first_of(" \"'\\", at + 1) != at + 1) {
      text.insert(at, 1, '\\');
    }
  }
  return text;
}

std::vector<std::string> words_in(std::string cell) {
  boost::replace_all(cell, io::kNoBreakSpace, " ");
  return boost::program_options::split_unix(with_path_backslashes(cell), " \t\n");
}

/// In a column with gaps, pandas and spreadsheets write the whole number 3 as 3.0 or 3,0.
std::string without_zero_fraction(const std::string& cell) {
  const std::size_t end = cell.find_first_not_of("0123456789");
  const bool has_one = end > 0 && end != std::string::npos && cell.find_first_of(".,") == end &&
                       cell.find_first_not_of('0', end + 1) == std::string::npos;
  return has_one ? cell.substr(0, end) : cell;
}

Arguments own_arguments(const cohort::Row& row) {
  std::vector<std::string> words;
  for (const auto& [column, cell] : row.options) {
    if (column == cohort::kOptionsColumn) {
      std::ranges::move(words_in(cell), std::back_inserter(words));
    } else {
      const std::string name = boost::replace_all_copy(column, "_", "-");
      const bool is_count = name.ends_with("-frame") || name.ends_with("-series") ||
                            (name == "reference" && names_a_pose(without_zero_fraction(cell)));
      words.insert(words.begin(),
                   formatted("--{}={}", name,
                             is_count ? io::lower_case(without_zero_fraction(cell)) : cell));
    }
  }
  Arguments own(row_command(), words);
  refuse_options(own, {"device", "threads", "quiet"}, "in a row, but only on the command line");
  return own;
}

/// A row's own options, and the shared ones that it does not give.
Arguments row_arguments(const cohort::Row& row, const Arguments& shared) {
  const Arguments own = own_arguments(row);
  std::vector<std::string> words;
  const auto add = [&](const Option& option, const std::string& text) {
    words.push_back(formatted("--{}{}{}", option.name, option.value.empty() ? "" : "=", text));
  };
  for (const Value& value : own.all()) {
    const Option& option = *find_row_option(value.name());
    const bool is_file = io::is_one_of(option.value, "FILE MASK IMAGE") ||
                         (option.name == "reference" && !names_a_pose(value.text()));
    add(option, is_file ? cohort::locate(row.folder, value.text()) : value.text());
  }
  for (const Value& value : shared.all()) {
    const std::string& name = value.name();
    std::string opposite = name.starts_with("no-") ? name.substr(3) : "no-" + name;
    if (name.starts_with("region")) {
      opposite = name == "region" ? "region-box" : "region";
    }
    if (const Option* option = find_row_option(name);
        option != nullptr && !own.has(name) && !own.has(opposite)) {
      add(*option, value.text());
    }
  }
  return {row_command(), words};
}

/// The options of `groups`, but for those that pairs and series share.
std::vector<std::string> own_names(const std::vector<OptionGroup>& groups) {
  std::vector<std::string> names;
  for (const Option& option : options_in(groups)) {
    if (!io::is_one_of(option.name, "outputs strict no-strict device threads quiet")) {
      names.emplace_back(option.name);
    }
  }
  return names;
}

cohort::Request read_request(const cohort::Row& row, const Arguments& arguments) {
  static const std::vector<std::string> of_pairs = own_names(with_row_options({}));
  static const std::vector<std::string> of_series = own_names(realign_options());
  const jobs::JobKind& kind = *row.kind().job;
  cohort::Request request;
  if (row.scans.contains("series")) {
    refuse_options(arguments, of_pairs, "on a series");
    request = cohort::request_of(read_realign_options(arguments, {{row.scans.at("series"), {}}}));
  } else {
    refuse_options(arguments, of_series, "on a pair of scans, but only on a series");
    jobs::RegisterJob job = read_register_options(arguments);
    job.fixed.path = row.scans.at("fixed");
    job.moving.path = row.scans.at("moving");
    request = cohort::request_of(job);
  }
  request.strict = is_flagged(Verdict::ambiguous, arguments);
  request.files = arguments.has("outputs") ? kind.files_in("outputs", arguments.text("outputs"))
                                           : kind.usual_files();
  if (const auto formats = arguments.find("transform-formats")) {
    request.files.erase("transform.tfm");
    request.files.merge(kind.files_in(formats->name(), formats->text()));
  }
  const auto holds = [&](std::string_view wanted) {
    return std::ranges::any_of(request.files, [&](const std::string& file) {
      return kind.output_of(file)->kind == wanted;
    });
  };
  const bool has_warp = request.options && request.options->warp;
  if (has_warp && holds("transform")) {
    request.files.merge(kind.files_that(jobs::OutputKind::warp));
  }
  if (!has_warp && holds("jacobian")) {
    throw InputError("--outputs jacobian has no effect without --warp. Leave it out.");
  }
  if (arguments.has("title") && !holds("report")) {
    throw InputError("--title has no effect without a report among --outputs. Leave it out.");
  }
  return request;
}

}  // namespace

std::vector<OptionGroup> with_row_options(std::vector<OptionGroup> groups) {
  groups.push_back(
      {"Each row's files",
       {{"outputs", "KIND,...",
         "Any of transform, image, json, report, snapshot, fitness and jacobian. Default: the "
         "first four."},
        column({"transform-formats", "FORMAT,...",
                "Write the transform in any of tfm, itk, h5, fsl, niftyreg, greedy, lta, afni and "
                "dcm. "
                "Default: tfm."})}});
  return with_register_options(std::move(groups));
}

std::vector<OptionGroup> with_batch_options(std::vector<OptionGroup> groups) {
  const std::size_t files = groups.size();
  groups = with_row_options(std::move(groups));
  groups[files].options.front().help =
      "For pairs, any of transform, image, json, report, snapshot, fitness and jacobian; by "
      "default the "
      "first four. For series, those four, mean, motion, par and 1D; by default all but the last "
      "two.";
  groups.insert(groups.end() - 1, {"For a table of series, in place of the options of register",
                                   options_in(realign_options())});
  return groups;
}

std::map<std::string, bool> option_columns(const cohort::RowKind& kind) {
  std::map<std::string, bool> columns{
      {"outputs", false}, {"strict", false}, {"no_strict", false}, {"dtype", false}};
  for (const Option& option :
       options_in(&kind == &cohort::kSeriesRows ? realign_options() : with_row_options({}))) {
    const std::string name = boost::replace_all_copy(std::string(option.name), "-", "_");
    columns.emplace(name, option.is_column);
    columns.emplace(name.substr(name.starts_with("no_") ? 3 : 0), false);
  }
  // No row may give the first three, and the last names a scan.
  std::erase_if(columns, [](const auto& entry) {
    return io::is_one_of(entry.first, "device threads quiet series");
  });
  return columns;
}

cohort::RequestReader request_reader(const Arguments& shared) {
  return [shared](const cohort::Row& row) {
    return read_request(row, row.options.empty() ? shared : row_arguments(row, shared));
  };
}

Gpus gpus_for_rows(const Arguments& arguments) {
  return arguments.text("device").starts_with("cuda:") ? Gpus::one : Gpus::all;
}

std::optional<cohort::Shard> read_shard(const Arguments& arguments) {
  const auto value = arguments.find("shard");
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

}  // namespace ninefold::cli
