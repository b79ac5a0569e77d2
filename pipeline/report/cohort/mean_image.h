#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "pipeline/report/draw/slice_cutter.h"

// The mean of many registered scans, in three planes. Each registration leaves a small picture, so
// that no scan need be read again.
namespace ninefold::report {

/// A PNG file of the fixed scan's middle slices, above the same slices of the moving scan in this
/// pose. Where they lie depends on the fixed scan alone.
std::string middle_slices_png(const SliceCutter& cutter, const Mapping& pose);

/// Its sums are whole numbers, so their order does not matter.
class MeanImage {
 public:
  /// Takes a file of `middle_slices_png`. One that is damaged, or of another size, is left out.
  /// Several threads may call it.
  void add(std::string_view png);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] const GreyRaster& fixed() const { return fixed_; }
  /// At each pixel, over the scans that reach it.
  [[nodiscard]] GreyRaster mean() const;
  /// The standard deviation, brightened.
  [[nodiscard]] GreyRaster spread() const;

 private:
  struct Sums {
    std::int64_t count = 0;
    std::int64_t shades = 0;
    std::int64_t squares = 0;
  };

  std::mutex mutex_;
  int count_ = 0;
  GreyRaster fixed_;  ///< The first scan settles the size.
  Raster<Sums> sums_;
};

}  // namespace ninefold::report
