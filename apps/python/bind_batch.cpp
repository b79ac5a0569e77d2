// A batch in steps, for a cluster to share out.

#include <nanobind/stl/map.h>

#include "apps/cli/register_options.h"
#include "apps/python/bindings.h"
#include "pipeline/cohort/overview.h"

namespace ninefold::python {
namespace {

/// id, fixed, moving, fixed_mask, moving_mask and init, as plain values that can be pickled.
using PairCells = std::array<Path, 6>;
using SummaryCells = std::map<std::string, std::string>;

cohort::Pair to_pair(const PairCells& cells) {
  return {cells[0].string(), cells[1], cells[2], cells[3], cells[4], cells[5].string()};
}

nb::dict to_dict(const cohort::Outcome& outcome) {
  nb::dict cells;
  for (const auto& [column, text] : outcome.cells) {
    cells[column.c_str()] = to_python(text);
  }
  return cells;
}

std::pair<nb::list, std::vector<Note>> read_table(const Path& path) {
  const cohort::PairTable table = cohort::read_pairs(path);
  const auto text = [](const Path& name) {
    return nb::steal(PyUnicode_DecodeFSDefault(name.c_str()));
  };
  nb::list rows;
  for (const auto& [id, fixed, moving, fixed_mask, moving_mask, init] : table.pairs) {
    rows.append(nb::make_tuple(text(id), text(fixed), text(moving), text(fixed_mask),
                               text(moving_mask), text(init)));
  }
  return {rows, table.warnings};
}

void open_rows(const cohort::Batch& batch, const std::vector<PairCells>& rows,
               const std::optional<Path>& table) {
  std::vector<cohort::Pair> pairs(rows.size());
  std::ranges::transform(rows, pairs.begin(), to_pair);
  cohort::open_batch(batch, pairs);
  cohort::check_overview(batch, std::nullopt, table.value_or(""));
}

nb::dict run_cells(const cohort::Batch& batch, const PairCells& row, cohort::Runner& engine) {
  cohort::Outcome outcome;
  {
    const nb::gil_scoped_release unlocked;
    outcome = cohort::run_row(batch, to_pair(row), engine);
  }
  return to_dict(outcome);
}

void finish_rows(const cohort::Batch& batch, const std::vector<SummaryCells>& rows) {
  std::vector<cohort::Outcome> outcomes(rows.size());
  std::ranges::transform(rows, outcomes.begin(),
                         [](const SummaryCells& cells) { return cohort::Outcome{cells}; });
  cohort::write_overview(batch, std::nullopt, std::move(outcomes));
}

}  // namespace

void bind_batch(nb::module_& module) {
  nb::class_<cohort::Batch>(module, "Batch")
      .def("__init__",
           [](cohort::Batch* self, const Path& folder, const std::string& outputs,
              const Words& words) {
             new (self) cohort::Batch{folder, cli::read_register_options(read_words(words)),
                                      cohort::output_files(outputs)};
           })
      .def("open", open_rows, nb::arg(), nb::arg().none(), WithoutGil())
      .def("run", run_cells)
      .def("finish", finish_rows, WithoutGil());
  module.def("read_pairs", read_table);
  module.def("failure", [](const PairCells& row, const std::string& error) {
    return to_dict(cohort::failure(to_pair(row), error));
  });
}

}  // namespace ninefold::python
