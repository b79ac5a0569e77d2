#pragma once

#include "pipeline/report/draw/slice_cutter.h"
#include "pipeline/report/json.h"

namespace ninefold::report {

/// The slices that viewer.js shows: of any region from close by, and of the whole anatomy.
Json viewer_data(const Record& record, const SliceCutter& cutter);

}  // namespace ninefold::report
