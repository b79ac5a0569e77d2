#include "pipeline/report/draw/window.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "pipeline/scan/quantiles.h"

namespace ninefold::report {
namespace {

constexpr int kCurveSteps = 4096;

/// At random places, since a stride can fall into step with the rows.
std::vector<float> sorted_sample(std::span<const float> voxels) {
  std::vector<float> sample(20000);
  std::mt19937_64 random(1);
  std::ranges::generate(sample, [&] { return voxels[random() % voxels.size()]; });
  std::erase_if(sample, [](float value) { return !std::isfinite(value); });
  radix_sort(sample);
  return sample;
}

float quantile(std::span<const float> sorted, double share) {
  return sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1))];
}

double share_between(std::span<const float> sorted, float low, float high) {
  return static_cast<double>(std::ranges::upper_bound(sorted, high) -
                             std::ranges::lower_bound(sorted, low)) /
         static_cast<double>(sorted.size());
}

/// Hounsfield units crowd around air and around water, with little between the two.
bool looks_like_ct(std::span<const float> sorted) {
  const double soft_tissue = share_between(sorted, -150, 150);
  return share_between(sorted, -1100, -850) > 0.005 && soft_tissue > 0.02 &&
         soft_tissue > 2 * share_between(sorted, -600, -300) && quantile(sorted, 0.95) < 2000;
}

}  // namespace

void Window::shade(std::span<float> values) const {
  const float low = black;
  const float range = white - black;
#pragma omp simd
  for (std::int64_t n = 0; n < std::ssize(values); ++n) {
    const float level = (values[n] - low) / range;
    const float lit = level < 0 ? 0 : level;
    values[n] = lit > 1 ? 1 : lit;
  }
  if (const float* table = curve.data(); !curve.empty()) {
#pragma omp simd
    for (std::int64_t n = 0; n < std::ssize(values); ++n) {
      const float level = values[n];
      const float bent = table[static_cast<int>(std::sqrt(level > 0 ? level : 0) * kCurveSteps)];
      values[n] = level > 0 ? bent : level;
    }
  }
}

Window window_for(const Image& image) {
  const std::vector<float> sample = sorted_sample(image.voxels());
  if (sample.empty()) {
    return {};
  }
  if (looks_like_ct(sample)) {
    return {.black = -200, .white = 300, .foreground = -400, .is_hounsfield = true};
  }
  const float black = quantile(sample, 0.02);
  const float ceiling = quantile(sample, 0.99);
  double sum = 0;
  for (const float value : sample) {
    sum += std::clamp(value, black, ceiling) - black;
  }
  const auto foreground = static_cast<float>(black + sum / static_cast<double>(sample.size()) / 2);
  const std::span tissue(std::ranges::upper_bound(sample, foreground), sample.end());
  if (tissue.empty()) {
    const float brightest = *std::ranges::max_element(image.voxels());
    return {black, brightest > black ? brightest : black + 1 + std::abs(black), black};
  }
  Window window{black, quantile(tissue, 0.995), foreground};
  const float median = std::min(window.shade(quantile(tissue, 0.5)), 0.99F);
  const float gamma =
      std::clamp(std::log(std::clamp(median, 0.4F, 0.55F)) / std::log(median), 0.35F, 2.0F);
  for (int step = 0; step <= kCurveSteps; ++step) {
    const float root = std::min((static_cast<float>(step) + 0.5F) / kCurveSteps, 1.0F);
    window.curve.push_back(std::pow(root, 2 * gamma));
  }
  return window;
}

}  // namespace ninefold::report
