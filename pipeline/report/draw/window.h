#pragma once

#include <span>
#include <vector>

#include "ninefold/image.h"

namespace ninefold::report {

/// How a scan's values become shades of grey.
struct Window {
  float black = 0;
  float white = 1;
  float foreground = 0;  ///< Anatomy lies above this value.
  bool is_hounsfield = false;
  /// A power that brings typical tissue to mid-grey, even beside hot spots. It is tabled by the
  /// level's root, since it may be steep near black. Empty for none.
  std::vector<float> curve = {};

  /// From 0 to 1. NaN stays NaN.
  void shade(std::span<float> values) const;
  [[nodiscard]] float shade(float value) const {
    shade({&value, 1});
    return value;
  }
};

/// A soft-tissue window for CT. Anything else is stretched over its own foreground.
Window window_for(const Image& image);

}  // namespace ninefold::report
