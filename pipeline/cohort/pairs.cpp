#include "pipeline/cohort/pairs.h"

#include <algorithm>
#include <map>

#include "pipeline/cohort/columns.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/transform_file.h"

namespace ninefold::cohort {

std::string PairTable::cell(std::size_t row, std::string_view column) const {
  const auto found = csv.find_column(column);
  const std::string text = found ? csv.rows[row].cells[*found] : "";
  // The apostrophe that keeps a spreadsheet from taking "--dof 6" for a formula.
  return text.substr(text.starts_with('\'') && text.find_first_of("=+-@") == 1 ? 1 : 0);
}

std::string PairTable::locate(const std::string& name) const {
  if (name.empty()) {
    return "";
  }
  std::string path = io::transform_path(name).string();
  const std::string prefix = name.substr(0, name.size() - path.size());
  // Windows parts a path with backslashes, which here a name may also hold.
  if (std::error_code absent;
      path.find('\\') != std::string::npos && !exists(csv.path.parent_path() / path, absent)) {
    std::ranges::replace(path, '\\', '/');
  }
  return prefix + (csv.path.parent_path() / path).string();
}

std::string PairTable::place(std::size_t row) const {
  return std::format("{}: line {}", csv.path.string(), csv.rows[row].line);
}

PairTable read_pairs(const std::filesystem::path& path, std::vector<std::string_view> required,
                     const std::vector<std::string_view>& optional) {
  std::vector<std::string_view> others = required;
  others.insert(others.end(), optional.begin(), optional.end());
  required.insert(required.begin(), {"id", "fixed", "moving"});
  return pairs_in(io::read_csv(path, required), others);
}

PairTable pairs_in(io::CsvTable csv, std::vector<std::string_view> other_columns) {
  PairTable table{std::move(csv), {}, {}};
  if (table.csv.rows.empty()) {
    io::refuse(table.csv.path, "it has no rows. Add one for each pair of scans");
  }
  std::map<std::string, std::size_t> lines;
  for (std::size_t row = 0; row < table.csv.rows.size(); ++row) {
    const auto file = [&](std::string_view name) { return table.locate(table.cell(row, name)); };
    const std::string id = table.cell(row, "id");
    if (id.empty()) {
      throw InputError(table.place(row) + " has no id. Give every row one of its own");
    }
    if (const auto [first, is_new] = lines.emplace(io::lower_case(id), table.csv.rows[row].line);
        !is_new) {
      throw InputError(
          std::format("{}: the id '{}' is also on line {}, if case is ignored as some disks do. "
                      "Give every row its own",
                      table.place(row), io::excerpt(id), first->second));
    }
    table.pairs.push_back(
        {id, file("fixed"), file("moving"), file("fixed_mask"), file("moving_mask"), file("init")});
  }
  other_columns.insert(other_columns.end(),
                       {"id", "fixed", "moving", "fixed_mask", "moving_mask", "init"});
  if (const auto warning = check_other_columns(table.csv, other_columns)) {
    table.warnings.push_back(*warning);
  }
  return table;
}

std::vector<std::filesystem::path> files_of(const Pair& pair, const jobs::RegisterJob& job) {
  std::vector<std::filesystem::path> files{pair.fixed,
                                           pair.moving,
                                           pair.fixed_mask,
                                           pair.moving_mask,
                                           io::transform_path(pair.init),
                                           job.fixed.mask.value_or(""),
                                           job.moving.mask.value_or(""),
                                           io::transform_path(job.init.value_or(""))};
  std::erase(files, std::filesystem::path());
  return files;
}

jobs::RegisterJob job_for(const Pair& pair, jobs::RegisterJob job) {
  if (pair.fixed.empty() || pair.moving.empty()) {
    throw InputError(std::format("the row names no {} scan. Fill in that cell",
                                 pair.fixed.empty() ? "fixed" : "moving"));
  }
  job.fixed.path = pair.fixed;
  job.moving.path = pair.moving;
  if (!pair.fixed_mask.empty()) {
    job.fixed.mask = pair.fixed_mask;
  }
  if (!pair.moving_mask.empty()) {
    job.moving.mask = pair.moving_mask;
  }
  if (!pair.init.empty()) {
    job.init = pair.init;
  }
  return job;
}

}  // namespace ninefold::cohort
