#include "pipeline/report/draw/window.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "pipeline/scan/quantiles.h"

namespace ninefold::report {
namespace {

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

float Window::shade(float value) const {
  const float level = std::clamp((value - black) / (white - black), 0.0F, 1.0F);
  return gamma != 1 && level > 0 ? std::pow(level, gamma) : level;
}

Window window_for(const Image& image) {
  const std::vector<float> sample = sorted_sample(image.voxels());
  if (sample.empty()) {
    return {};
  }
  if (looks_like_ct(sample)) {
    return {.black = -200, .white = 300, .gamma = 1, .foreground = -400, .is_hounsfield = true};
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
    return {black, brightest > black ? brightest : black + 1 + std::abs(black), 1, black};
  }
  Window window{black, quantile(tissue, 0.995), 1, foreground};
  const float median = std::min(window.shade(quantile(tissue, 0.5)), 0.99F);
  window.gamma =
      std::clamp(std::log(std::clamp(median, 0.4F, 0.55F)) / std::log(median), 0.35F, 2.0F);
  return window;
}

}  // namespace ninefold::report
