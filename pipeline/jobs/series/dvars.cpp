#include "pipeline/jobs/series/dvars.h"

#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/median.h"

namespace ninefold::jobs {
namespace {

constexpr std::size_t kKeptValues = 1'000'000;
constexpr std::size_t kLeastKeptVoxels = 1000;

double mean_above(std::span<const float> values, double floor) {
  double sum = 0;
  double count = 0;
  for (const float value : values) {
    if (value > floor && std::isfinite(value)) {
      sum += value;
      ++count;
    }
  }
  return sum / count;
}

/// The standard deviation of a voxel's changes, from its quartiles and its lag-one correlation.
double expected_change(std::vector<float>& course) {
  constexpr double kQuartilesApart = 1.349;
  const double mean =
      std::accumulate(course.begin(), course.end(), 0.0) / static_cast<double>(course.size());
  double power = 0;
  double lagged = 0;
  for (std::size_t i = 0; i < course.size(); ++i) {
    power += (course[i] - mean) * (course[i] - mean);
    lagged += i > 0 ? (course[i] - mean) * (course[i - 1] - mean) : 0;
  }
  const auto quartile = [&](std::int64_t which) {
    const auto at = course.begin() + (std::ssize(course) - 1) * which / 4;
    std::ranges::nth_element(course, at);
    return *at;
  };
  const double upper = quartile(3);
  return power > 0 ? std::sqrt(2 * (1 - lagged / power)) * (upper - quartile(1)) / kQuartilesApart
                   : 0;
}

}  // namespace

std::vector<std::int64_t> bright_voxels(std::span<const float> frame) {
  const double least = mean_above(frame, mean_above(frame, -HUGE_VAL) / 8) / 2;
  std::vector<std::int64_t> voxels;
  for (std::int64_t i = 0; i < std::ssize(frame); ++i) {
    if (frame[i] > least) {
      voxels.push_back(i);
    }
  }
  return voxels;
}

Dvars::Dvars(std::vector<std::int64_t> voxels, std::int64_t frames)
    : voxels_(std::move(voxels)),
      stride_(1 + voxels_.size() / std::max(kKeptValues / frames, kLeastKeptVoxels)),
      last_(voxels_.size(), NAN) {
  kept_.reserve((voxels_.size() / stride_ + 1) * frames);
}

void Dvars::add(std::span<const float> frame) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; i < voxels_.size(); ++i) {
    const float value = frame[voxels_[i]];
    if (const double change = double{value} - last_[i]; std::isfinite(change)) {
      sum += change * change;
      ++count;
    }
    last_[i] = value;
  }
  changes_.push_back(count > 0 ? std::sqrt(sum / count) : NAN);
  for (std::size_t i = 0; i < last_.size(); i += stride_) {
    kept_.push_back(last_[i]);
  }
}

Dvars::Curves Dvars::curves() const {
  const std::size_t width = kept_.size() / changes_.size();
  std::vector<double> each(width);
  double level = 0;
  const auto find_level = [&] {
    std::vector<float> all = kept_;
    std::erase_if(all, [](float value) { return !std::isfinite(value); });
    level = all.empty() ? 0 : std::abs(median(all));
  };
  const auto expect = [&](std::size_t voxel) {
    std::vector<float> course;
    course.reserve(changes_.size());
    for (std::size_t i = voxel; i < kept_.size(); i += width) {
      if (std::isfinite(kept_[i])) {
        course.push_back(kept_[i]);
      }
    }
    each[voxel] = course.empty() ? 0 : expected_change(course);
  };
  tbb::parallel_invoke(find_level, [&] { tbb::parallel_for(std::size_t{0}, width, expect); });
  std::erase_if(each, [](double own) { return !(own > 0); });
  const double expected = std::accumulate(each.begin(), each.end(), 0.0);
  const auto varying = static_cast<double>(each.size());
  Curves curves;
  for (const double change : changes_) {
    curves.plain.push_back(level > 0 ? 1000 * change / level : NAN);
    curves.standard.push_back(expected > 0 ? change * varying / expected : NAN);
  }
  return curves;
}

}  // namespace ninefold::jobs
