#pragma once

#include <optional>
#include <span>

#include "ninefold/result.h"
#include "pipeline/io/csv.h"

namespace ninefold::cohort {

/// Looks at the columns that are not among `known`. Throws InputError for one that seems meant to
/// be read, since every row would run without it, and returns a warning of the others.
std::optional<Note> check_other_columns(const io::CsvTable& table,
                                        std::span<const std::string_view> known);

}  // namespace ninefold::cohort
