#pragma once

#include "transforms/portable.h"

namespace ninefold {

/// Running sums of one variable. To spare float's precision, subtract a typical value first.
struct Moments {
  float count = 0;
  float sum = 0;
  float squares = 0;

  NINEFOLD_SHARED void add(float weight, float value) {
    count += weight;
    sum += weight * value;
    squares += weight * value * value;
  }
  /// The variance times the count.
  [[nodiscard]] NINEFOLD_SHARED float scatter() const {
    return count > 0 ? squares - sum * sum / count : 0;
  }
  [[nodiscard]] NINEFOLD_SHARED bool is_flat() const { return scatter() <= 1e-5F * count; }
};

}  // namespace ninefold
