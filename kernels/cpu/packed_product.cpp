#include "kernels/cpu/packed_product.h"

#include <map>

namespace ninefold::cpu {
namespace {

using Orbit = std::array<std::int64_t, kHalfTurns>;

/// The samples that each is taken to by the half turns, once for every such set.
std::vector<Orbit> orbits_of(const ProductJob& job) {
  std::map<std::array<float, 3>, std::int64_t> samples;
  for (std::int64_t i = 0; i < job.sample_count; ++i) {
    samples[{job.samples[i].x, job.samples[i].y, job.samples[i].z}] = i;
  }
  std::vector<Orbit> orbits;
  for (std::int64_t i = 0; i < job.sample_count; ++i) {
    const auto [x, y, z] = job.samples[i];
    const Orbit orbit = job.has_half_turns ? Orbit{i, samples.at({x, -y, -z}),
                                                   samples.at({-x, y, -z}), samples.at({-x, -y, z})}
                                           : Orbit{i, i, i, i};
    if (std::ranges::min(orbit) == i) {
      orbits.push_back(orbit);
    }
  }
  return orbits;
}

}  // namespace

PackedProduct::PackedProduct(const ProductJob& job, std::int64_t width)
    : parts(job.has_half_turns ? kHalfTurns : 1),
      lattice_from_other(feature_turn(job.has_half_turns ? job.lattice_from_other : Linear3f{})),
      panel_width(width) {
  for (const Orbit& orbit : orbits_of(job)) {
    for (int part = 0; part < parts; ++part) {
      samples.push_back(job.samples[orbit[part]]);
      sample_offsets.push_back(job.sample_offsets[orbit[part]]);
    }
    // Transforming there and back multiplies by the number of parts.
    const auto repeats = std::count(orbit.begin(), orbit.begin() + parts, orbit[0]);
    weights.resize(samples.size(), 1 / static_cast<float>(repeats * parts));
  }
  groups = divide_up(std::ssize(samples), 4L * parts);
  samples.resize(4 * groups * parts);
  weights.resize(samples.size());
  sample_offsets.resize(samples.size(), job.sample_offsets[0]);
}

}  // namespace ninefold::cpu
