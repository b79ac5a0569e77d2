#include "pipeline/io/base/voxels.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/io/base/buffers.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

constexpr std::int64_t kGrain = 1 << 17;  // Voxels for one thread.
constexpr std::array<std::string_view, 10> kTypeNames = {
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"};

/// The lowest limit from this process's control group up to the root, as a scheduler sets it.
double control_group_limit() {
  double lowest = std::numeric_limits<double>::infinity();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) {
      continue;
    }
    std::string group = line.substr(line.find('/')) + '/';
    while (!group.empty()) {
      group.resize(group.rfind('/'));
      std::ifstream file(unified ? "/sys/fs/cgroup" + group + "/memory.max"
                                 : "/sys/fs/cgroup/memory" + group + "/memory.limit_in_bytes");
      if (double bytes = 0; file >> bytes) {
        lowest = std::min(lowest, bytes);
      }
    }
  }
  return lowest;
}

template <typename T>
T narrow(double value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    constexpr T kLowest = std::numeric_limits<T>::lowest();
    constexpr T kHighest = std::numeric_limits<T>::max();
    if (value >= static_cast<double>(kHighest)) {
      return kHighest;
    }
    if (value > static_cast<double>(kLowest)) {
      return static_cast<T>(value + std::copysign(0.49999999999999994, value));
    }
    return std::isnan(value) ? T{} : kLowest;
  }
}

/// Between floats and short integers, as nearly every scan is read and written.
template <typename From, typename To>
void convert_in_lanes(std::span<From> from, std::span<To> to) {
#pragma omp simd
  for (std::size_t i = 0; i < from.size(); ++i) {
    if constexpr (std::is_floating_point_v<To>) {
      to[i] = from[i];
    } else {
      const float number = std::isnan(from[i]) ? 0 : from[i];
      const float value =
          std::clamp<float>(number, std::numeric_limits<To>::min(), std::numeric_limits<To>::max());
      to[i] = static_cast<To>(static_cast<int>(value + std::copysign(0.49999997F, value)));
    }
  }
}

template <typename From, typename To>
void convert_values(std::span<From> from, const Rescale& rescale, std::span<To> to) {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    if (rescale.is_identity()) {  // Not through a double, which would round 64-bit labels.
      std::ranges::transform(from, to.begin(), [](From value) {
        const To limit =
            value > 0 ? std::numeric_limits<To>::max() : std::numeric_limits<To>::min();
        return std::in_range<To>(value) ? static_cast<To>(value) : limit;
      });
      return;
    }
  }
  if constexpr (std::is_same_v<From, float> ? sizeof(To) <= 2
                                            : sizeof(From) <= 2 && std::is_same_v<To, float>) {
    if (rescale.is_identity()) {
      convert_in_lanes(from, to);
      return;
    }
  }
  std::ranges::transform(from, to.begin(), [rescale](From value) {
    return narrow<To>((rescale.slope * static_cast<double>(value)) + rescale.intercept);
  });
}

void convert_piece(const Voxels& from, const Rescale& rescale, const Voxels& to) {
  if (from.type() == to.type() && rescale.is_identity()) {
    std::memcpy(to.bytes().data(), from.bytes().data(), from.bytes().size());
    return;
  }
  visit_type(from.type(), [&]<typename From>(From) {
    visit_type(to.type(),
               [&]<typename To>(To) { convert_values(from.as<From>(), rescale, to.as<To>()); });
  });
}

Extremes extremes_of_piece(std::span<const float> values) {
  float lowest = HUGE_VALF;
  float highest = -HUGE_VALF;
  int not_finite = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest) reduction(+ : not_finite)
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const bool is_finite = std::abs(values[i]) < HUGE_VALF;
    const float low = is_finite ? values[i] : HUGE_VALF;
    const float high = is_finite ? values[i] : -HUGE_VALF;
    lowest = low < lowest ? low : lowest;
    highest = high > highest ? high : highest;
    not_finite += is_finite ? 0 : 1;
  }
  return {lowest, highest, not_finite};
}

}  // namespace

std::string_view type_name(VoxelType type) { return kTypeNames.at(static_cast<std::size_t>(type)); }

VoxelType parse_voxel_type(std::string_view name) {
  std::string choices;
  for (std::size_t i = 0; i < kTypeNames.size(); ++i) {
    if (kTypeNames.at(i) == name) {
      return static_cast<VoxelType>(i);
    }
    choices += formatted("{}{}", i == 0 ? "" : ", ", kTypeNames.at(i));
  }
  throw InputError(formatted("'{}' is not a voxel type; choose from {}", name, choices));
}

std::size_t type_bytes(VoxelType type) {
  return visit_type(type, [](auto zero) { return sizeof zero; });
}

double memory_limit() {
  static const double machine = std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      control_group_limit());
  double limit = machine;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit set{}; getrlimit(resource, &set) == 0) {
      limit = std::min(limit, static_cast<double>(set.rlim_cur));
    }
  }
  return limit;
}

void require_memory(double bytes, std::string_view subject) {
  constexpr double kAlwaysAllowed = 1 << 22;  // The program itself takes more.
  if (const double limit = bytes > kAlwaysAllowed ? memory_limit() : bytes; bytes > limit) {
    throw InputError(
        formatted("{} needs {:.1f} GB of memory, and this process may use {:.1f} GB. Use a "
                  "larger machine or allocation, or a cropped or coarser image",
                  subject, bytes / 1e9, limit / 1e9));
  }
}

Voxels::Voxels(VoxelType type, std::int64_t count) : type_(type), count_(count) {
  require_memory(static_cast<double>(count) * static_cast<double>(type_bytes(type)), "the image");
  memory_ = allocate_buffer(static_cast<std::size_t>(count) * type_bytes(type));
}

Voxels::Voxels(VoxelType type, std::int64_t count, std::shared_ptr<std::byte> memory)
    : type_(type), count_(count), memory_(std::move(memory)) {}

Voxels Voxels::slice(std::int64_t first, std::int64_t count) const {
  const auto rest = bytes().subspan(static_cast<std::size_t>(first) * type_bytes(type_));
  return {type_, count, {memory_, rest.data()}};
}

void convert(const Voxels& from, const Rescale& rescale, const Voxels& to) {
  tbb::parallel_for(std::int64_t{0}, from.count(), kGrain, [&](std::int64_t first) {
    const std::int64_t count = std::min(kGrain, from.count() - first);
    convert_piece(from.slice(first, count), rescale, to.slice(first, count));
  });
}

Voxels as_floats(const Voxels& stored, const Rescale& rescale) {
  if (stored.type() == VoxelType::float32 && rescale.is_identity()) {
    return stored;
  }
  Voxels floats(VoxelType::float32, stored.count());
  convert(stored, rescale, floats);
  return floats;
}

Extremes extremes_of(const Voxels& stored, const Rescale& rescale) {
  const auto joined = [](const Extremes& one, const Extremes& other) {
    return Extremes{std::min(one.lowest, other.lowest), std::max(one.highest, other.highest),
                    one.not_finite + other.not_finite};
  };
  return tbb::parallel_deterministic_reduce(
      tbb::blocked_range<std::int64_t>(0, stored.count(), kGrain), Extremes{},
      [&](const auto& some, const Extremes& before) {
        const Voxels piece = as_floats(stored.slice(some.begin(), std::ssize(some)), rescale);
        return joined(before, extremes_of_piece(piece.as<float>()));
      },
      joined);
}

void swap_bytes(const Voxels& voxels) {
  visit_type(voxels.type(), [&]<typename T>(T) {
    for (auto& value : voxels.as<std::array<std::byte, sizeof(T)>>()) {
      std::ranges::reverse(value);
    }
  });
}

}  // namespace ninefold::io
