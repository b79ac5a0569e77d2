#pragma once

#include <memory>

#include "ninefold/image.h"
#include "ninefold/options.h"
#include "ninefold/result.h"

namespace ninefold {

class Backend;
class PreparedScan;

/// Throws InputError for options that contradict each other or a grid that is past the limits.
/// It needs no image, so a caller can refuse before reading any.
void validate(const Options& options);

/// Measures a scan and puts it on the back end. The scan can be registered any number of times
/// on that back end. Throws InputError for a constant image or a mask that covers none of it; the
/// caller adds the file's name.
std::shared_ptr<const PreparedScan> prepare(Backend& backend, const Scan& scan);

Result register_scans(Backend& backend, const PreparedScan& fixed, const PreparedScan& moving,
                      const Options& options, const Monitor& monitor = {});

}  // namespace ninefold
