#pragma once

#include <functional>
#include <string>

#include "pipeline/report/record.h"
#include "pipeline/report/series/record.h"

// A page may be mailed, and a folder is often named after a patient.
namespace ninefold::report {

/// What a page calls a path: its file's name, or FOLDER if it is one.
std::string page_name(const std::string& path);

/// Our word for a DICOM modality. It is empty for any other text, which could say anything.
std::string modality_word(std::string_view code);

/// Each gives every path that it holds, in its notes too, another name.
using Rename = std::function<std::string(const std::string&)>;
std::vector<Note> renamed(std::vector<Note> notes, const Rename& rename);
Record renamed(Record record, const Rename& rename);
SeriesRecord renamed(SeriesRecord record, const Rename& rename);

/// With page names, and with the word UID for one that chose a series.
Record for_page(Record record);

}  // namespace ninefold::report
