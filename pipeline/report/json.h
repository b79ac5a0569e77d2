#pragma once

#include <nlohmann/json.hpp>

#include "pipeline/report/record.h"

// What result.json and the page's data share. It is slow to compile: keep it out of other headers.
namespace ninefold::report {

using Json = nlohmann::ordered_json;

Json describe(const Record& record);

/// A file name need not be UTF-8, and JSON must be: stray bytes become U+FFFD.
inline std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ninefold::report
