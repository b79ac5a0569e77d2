#include "pipeline/report/outline.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

namespace ninefold::report {
namespace {

// An edge's strength is the height of the step that would give its gradient.
constexpr float kFaintestStep = 0.1F;
// More lines than this hide the picture under them.
constexpr double kMostInk = 0.05;

/// Blurs the columns and transposes, so that two calls blur both ways.
Raster<float> blur_and_turn(const Raster<float>& in, const std::vector<float>& weights) {
  const int radius = static_cast<int>(weights.size()) / 2;
  Raster<float> out(in.height, in.width);
  std::vector<float> sums(in.width);
  for (int y = 0; y < in.height; ++y) {
    std::ranges::fill(sums, 0);
    for (int tap = -radius; tap <= radius; ++tap) {
      const float* row = &in(0, std::clamp(y + tap, 0, in.height - 1));
      std::ranges::transform(sums, std::span(row, in.width), sums.begin(),
                             [w = weights[tap + radius]](float a, float b) { return a + w * b; });
    }
    for (int x = 0; x < in.width; ++x) {
      out(y, x) = sums[x];
    }
  }
  return out;
}

/// NaN spreads, which keeps lines away from the scan's border.
Raster<float> blur(const Raster<float>& in, double sigma) {
  const int radius = static_cast<int>(std::ceil(2 * sigma));
  std::vector<float> weights;
  for (int tap = -radius; tap <= radius; ++tap) {
    weights.push_back(static_cast<float>(std::exp(-tap * tap / (2 * sigma * sigma))));
  }
  const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
  std::ranges::for_each(weights, [&](float& weight) { weight /= total; });
  return blur_and_turn(blur_and_turn(in, weights), weights);
}

/// Each pixel's strength where it is the greatest across its edge, and 0 elsewhere.
Raster<float> ridges(const Raster<float>& smooth, double sigma) {
  const auto gradient = [&](int x, int y) {
    return std::pair(smooth(x + 1, y) - smooth(x - 1, y), smooth(x, y + 1) - smooth(x, y - 1));
  };
  const auto step_per_gradient = static_cast<float>(sigma * std::sqrt(std::numbers::pi / 2));
  Raster<float> strength(smooth.width, smooth.height, NAN);
  for (int y = 1; y < smooth.height - 1; ++y) {
    for (int x = 1; x < smooth.width - 1; ++x) {
      const auto [gx, gy] = gradient(x, y);
      strength(x, y) = step_per_gradient * std::sqrt(gx * gx + gy * gy);
    }
  }
  Raster<float> ridge(smooth.width, smooth.height);
  for (int y = 1; y < smooth.height - 1; ++y) {
    for (int x = 1; x < smooth.width - 1; ++x) {
      const float here = strength(x, y);
      if (here > kFaintestStep / 2) {
        const auto [gx, gy] = gradient(x, y);
        const float longer = std::max(std::abs(gx), std::abs(gy));
        const auto dx = static_cast<int>(std::lround(gx / longer));
        const auto dy = static_cast<int>(std::lround(gy / longer));
        if (here > strength(x + dx, y + dy) && here >= strength(x - dx, y - dy)) {
          ridge(x, y) = here;
        }
      }
    }
  }
  return ridge;
}

/// The strength at which a line may start.
float threshold(const Raster<float>& ridge) {
  std::vector<float> strengths;
  std::ranges::copy_if(ridge.pixels, std::back_inserter(strengths), [](float s) { return s > 0; });
  const auto seeds =
      static_cast<std::ptrdiff_t>(kMostInk / 2 * static_cast<double>(ridge.pixels.size()));
  if (std::ssize(strengths) <= seeds) {
    return kFaintestStep;
  }
  std::ranges::nth_element(strengths, strengths.begin() + seeds, std::greater());
  return std::max(strengths[seeds], kFaintestStep);
}

}  // namespace

GreyRaster outline(const Raster<float>& shades, double sigma_pixels) {
  const Raster<float> ridge = ridges(blur(shades, sigma_pixels), sigma_pixels);
  const float start = threshold(ridge);
  GreyRaster lines(shades.width, shades.height);
  std::vector<std::pair<int, int>> pending;
  const auto draw_from = [&](int x, int y, float least) {
    if (ridge(x, y) >= least && lines(x, y) == 0) {
      lines(x, y) = ridge(x, y) >= start ? 255 : 200;
      pending.emplace_back(x, y);
    }
  };
  for (int y = 0; y < lines.height; ++y) {
    for (int x = 0; x < lines.width; ++x) {
      draw_from(x, y, start);
    }
  }
  // A line goes on through weaker pixels. No ridge lies on the border, so neighbours exist.
  while (!pending.empty()) {
    const auto [x, y] = pending.back();
    pending.pop_back();
    for (int neighbour = 0; neighbour < 9; ++neighbour) {
      draw_from(x + neighbour % 3 - 1, y + neighbour / 3 - 1, 0.6F * start);
    }
  }
  return lines;
}

}  // namespace ninefold::report
