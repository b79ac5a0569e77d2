#pragma once

#include "ninefold/image.h"

namespace ninefold::report {

/// How a scan's values become shades of grey.
struct Window {
  float black = 0;
  float white = 1;
  float gamma = 1;       ///< Brings typical tissue to mid-grey, even beside hot spots.
  float foreground = 0;  ///< Anatomy lies above this value.
  bool is_hounsfield = false;

  /// From 0 to 1. NaN stays NaN.
  [[nodiscard]] float shade(float value) const;
};

/// A soft-tissue window for CT. Anything else is stretched over its own foreground.
Window window_for(const Image& image);

}  // namespace ninefold::report
