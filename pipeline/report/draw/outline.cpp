#include "pipeline/report/draw/outline.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace ninefold::report {
namespace {

// An edge's strength is the height of the step that would give its gradient.
constexpr float kFaintestStep = 0.1F;
// More lines than this hide the picture under them.
constexpr double kMostInk = 0.05;

/// Filters a row by an even kernel, of which `weights` is the half from its middle on. `at(offset)`
/// is the row of the pixels that lie so far off.
template <typename At>
void filter_row(std::span<const float> weights, const At& at, float* out, int count) {
  std::fill_n(out, count, 0.0F);
  for (int tap = 0; tap < std::ssize(weights); ++tap) {
    const float weight = weights[tap];
    const float* before = at(-tap);
    const float* after = at(tap);
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      out[i] += weight * (before[i] + after[i]);
    }
  }
}

/// NaN spreads, which keeps lines away from the scan's border.
Raster<float> blur(const Raster<float>& in, double sigma) {
  const int radius = static_cast<int>(std::ceil(2 * sigma));
  std::vector<float> weights;
  for (int tap = 0; tap <= radius; ++tap) {
    weights.push_back(static_cast<float>(std::exp(-tap * tap / (2 * sigma * sigma))));
  }
  weights[0] /= 2;  // The middle pixel lies on both sides.
  const float total = 2 * std::accumulate(weights.begin(), weights.end(), 0.0F);
  std::ranges::for_each(weights, [&](float& weight) { weight /= total; });
  Raster<float> out(in.width, in.height);
  std::vector<float> row(in.width + 2 * radius);
  for (int y = 0; y < in.height; ++y) {
    const auto down = [&](int by) { return &in(0, std::clamp(y + by, 0, in.height - 1)); };
    filter_row(weights, down, &row[radius], in.width);
    std::fill_n(row.begin(), radius, row[radius]);
    std::fill_n(row.rbegin(), radius, row.rbegin()[radius]);
    filter_row(weights, [&](int by) { return &row[radius + by]; }, &out(0, y), in.width);
  }
  return out;
}

/// Each pixel's strength where it is the greatest across its edge, and 0 elsewhere.
Raster<float> ridges(const Raster<float>& smooth, double sigma) {
  const std::ptrdiff_t width = smooth.width;
  const auto step_per_gradient = static_cast<float>(sigma * std::sqrt(std::numbers::pi / 2));
  Raster<float> strength(smooth.width, smooth.height, NAN);
  for (int y = 1; y < smooth.height - 1; ++y) {
    const float* row = &smooth(0, y);
    float* out = &strength(0, y);
#pragma omp simd
    for (std::ptrdiff_t x = 1; x < width - 1; ++x) {
      const float gx = row[x + 1] - row[x - 1];
      const float gy = row[x + width] - row[x - width];
      out[x] = step_per_gradient * std::sqrt(gx * gx + gy * gy);
    }
  }
  Raster<float> ridge(smooth.width, smooth.height);
  for (int y = 1; y < smooth.height - 1; ++y) {
    const float* row = &smooth(0, y);
    const float* own = &strength(0, y);
    float* out = &ridge(0, y);
#pragma omp simd
    for (std::ptrdiff_t x = 1; x < width - 1; ++x) {
      const float gx = row[x + 1] - row[x - 1];
      const float gy = row[x + width] - row[x - width];
      const bool is_level = 2 * std::abs(gy) < std::abs(gx);
      const bool is_upright = 2 * std::abs(gx) < std::abs(gy);
      const auto beside = [&](std::ptrdiff_t side) {
        const float level = own[x + side];
        const float upright = own[x + side * width];
        const float falling = own[x + side * (width + 1)];
        const float rising = own[x + side * (width - 1)];
        const float slanted = gx * gy > 0 ? falling : rising;
        const float other = is_upright ? upright : slanted;
        return is_level ? level : other;
      };
      const float after = beside(1);
      const float before = beside(-1);
      const bool is_forward = (is_level ? gx : gy) > 0;
      const float here = own[x];
      const float over = here > (is_forward ? after : before) ? here : 0;
      const float peak = here >= (is_forward ? before : after) ? over : 0;
      out[x] = peak > kFaintestStep / 2 ? peak : 0;
    }
  }
  return ridge;
}

/// The pixels that lie on a ridge.
std::vector<int> places_of(const Raster<float>& ridge) {
  std::vector<int> places(ridge.pixels.size() + 1);
  std::size_t count = 0;
  for (int n = 0; n < std::ssize(ridge.pixels); ++n) {
    places[count] = n;
    count += ridge.pixels[n] > 0 ? 1 : 0;
  }
  places.resize(count);
  return places;
}

/// The strength at which a line may start.
float threshold(const Raster<float>& ridge, std::span<const int> places) {
  const auto seeds =
      static_cast<std::ptrdiff_t>(kMostInk / 2 * static_cast<double>(ridge.pixels.size()));
  if (std::ssize(places) <= seeds) {
    return kFaintestStep;
  }
  std::vector<float> strengths(places.size());
  std::ranges::transform(places, strengths.begin(), [&](int n) { return ridge.pixels[n]; });
  std::ranges::nth_element(strengths, strengths.begin() + seeds, std::greater());
  return std::max(strengths[seeds], kFaintestStep);
}

}  // namespace

GreyRaster outline(const Raster<float>& shades, double sigma_pixels) {
  const Raster<float> ridge = ridges(blur(shades, sigma_pixels), sigma_pixels);
  std::vector<int> pending = places_of(ridge);
  const float start = threshold(ridge, pending);
  std::erase_if(pending, [&](int n) { return ridge.pixels[n] < start; });
  GreyRaster lines(shades.width, shades.height);
  std::ranges::for_each(pending, [&](int n) { lines.pixels[n] = 255; });
  // A line goes on through weaker pixels. No ridge lies on the border, so neighbours exist.
  const int width = lines.width;
  while (!pending.empty()) {
    const int here = pending.back();
    pending.pop_back();
    for (const int step : {-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1}) {
      const int next = here + step;
      if ((lines.pixels[next] == 0 ? ridge.pixels[next] : 0) >= 0.6F * start) {
        lines.pixels[next] = 200;
        pending.push_back(next);
      }
    }
  }
  return lines;
}

}  // namespace ninefold::report
