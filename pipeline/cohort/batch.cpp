#include "pipeline/cohort/batch.h"

#include <atomic>
#include <future>

#include "pipeline/cohort/row_folder.h"
#include "pipeline/notes.h"
#include "pipeline/report/shared_errors.h"

namespace ninefold::cohort {
namespace {

/// Adds the cells that every row has, and takes the base off its messages.
Outcome completed(const Batch& batch, const Row& row, Outcome outcome) {
  outcome.cells.insert(row.scans.begin(), row.scans.end());
  for (auto& [column, text] : outcome.cells) {
    text = report::relative_to(text, batch.base);
  }
  outcome.cells["id"] = row.id;
  return outcome;
}

Cells kept_cells(const Request& request, const RowFolder& folder) {
  Cells cells = folder.record().summary;
  if (!cells.contains("remarks")) {  // Release 0.2 recorded only the sentences.
    for (const char* column : {"reasons", "warnings"}) {
      add_text(cells["remarks"], report::without_folders(cells[column], request.inputs), "\n");
    }
  }
  if (folder.was_changed()) {
    add_notes(cells, "warnings", {make_note("files_changed")});
  }
  return cells;
}

enum class IfFinished : std::uint8_t { keep, redo };

/// There is no job if the row was kept, or is a series.
std::pair<Outcome, std::optional<FinishedJob>> finish_row(const Batch& batch, const Row& row,
                                                          IfFinished if_finished, Runner& runner,
                                                          const Monitor& monitor) {
  const RowFolder folder(batch, row);
  bool is_same = false;
  try {
    const Request request = request_for(row, batch.request_of);
    RowRecord wanted = request.record();
    is_same = if_finished == IfFinished::keep && is_same_run(folder.record(), wanted);
    const bool is_kept = is_same && folder.is_complete(request.files);
    RowRun run;
    if (is_kept) {
      jobs::clear_after_kill(folder.path());
      run.cells = kept_cells(request, folder);
    } else {
      const jobs::JobKind& kind = *row.kind().job;
      jobs::Outputs outputs{{}, folder.path(), request.files};
      if (is_same) {  // Its JSON vouches for both the files that stay and the new ones.
        outputs.kept = folder.record().fingerprints;
        if (folder.record().files.contains(kind.record())) {
          outputs.row_files->insert(kind.record());
        }
      }
      jobs::JobFrame frame(kind, outputs, runner.devices(), monitor);
      run = request.run(frame, runner, &folder);
      wanted.summary = run.cells;
      run.cells = folder.commit(frame, wanted, is_same);
    }
    // These depend on what is asked now, and so are in no record.
    const std::string verdict = run.cells["verdict"];
    const bool flagged = request.strict ? verdict != "confident" : verdict == "no_match";
    run.cells["flagged"] = flagged ? "yes" : "";
    run.cells["kept"] = is_kept ? "yes" : "";
    run.cells["report"] = exists(folder.path() / "report.html") ? "yes" : "";
    run.cells["fixed_key"] = wanted.group;
    return {completed(batch, row, {run.cells}), std::move(run.pair)};
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    if (!is_same) {
      folder.retire();
    }
    throw;
  }
}

}  // namespace

Outcome failure(const Batch& batch, const Row& row, const std::string& error) {
  const jobs::Paths inputs = files_of(row, batch.request_of);
  const std::string shared = report::without_identifiers(error, inputs);
  const Cells cells = {{"verdict", "failed"},
                       {"error", shared},
                       {"remarks", report::without_folders(shared, inputs)}};
  return completed(batch, row, {cells, error});
}

Outcome run_row(const Batch& batch, const Row& row, Runner& runner, const Monitor& monitor) {
  try {
    return finish_row(batch, row, IfFinished::keep, runner, monitor).first;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::bad_alloc&) {
    return failure(batch, row, "out of memory");
  } catch (const std::exception& error) {
    return failure(batch, row, error.what());
  }
}

std::pair<Outcome, FinishedJob> redo_row(const Batch& batch, const Row& row, Runner& runner,
                                         const Monitor& monitor) {
  auto [outcome, job] = finish_row(batch, row, IfFinished::redo, runner, monitor);
  return {std::move(outcome), std::move(job).value()};
}

void run_rows(const Batch& batch, std::span<const Row> rows, Runner& runner, const Monitor& monitor,
              const std::function<void(std::size_t, const Outcome&)>& take) {
  std::stop_source stop;
  const std::stop_callback relay(monitor.stop, [&] { stop.request_stop(); });
  std::atomic<double> finished = 0;
  auto work = std::async(std::launch::async, [&] {
    runner.for_each(rows.size(), [&](std::size_t place) {
      if (stop.stop_requested()) {
        throw Cancelled();
      }
      take(place, run_row(batch, rows[place], runner, {{}, stop.get_token()}));
      finished += 1;
    });
  });
  try {
    for (bool ended = rows.empty() || !monitor.progress; !ended;) {
      ended = work.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
      monitor.progress("rows", finished / static_cast<double>(rows.size()));
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
  work.get();
}

}  // namespace ninefold::cohort
