#pragma once

#include "ninefold/options.h"
#include "ninefold/series.h"

namespace ninefold {

class Backend;

namespace series {
/// Whether it has weighted frames, and they are to be corrected.
bool has_eddy_currents(const Series& series);
}  // namespace series

/// Throws InputError for under two frames, or a reference frame that the series does not have. It
/// needs no voxels, so a caller can refuse before reading any.
void validate(std::int64_t frame_count, const Reference& reference);

/// Estimates each frame's rigid motion. Its stages are "reference" and "frames".
Realignment realign(Backend& backend, const Series& series, const Reference& reference,
                    const Monitor& monitor = {});

}  // namespace ninefold
