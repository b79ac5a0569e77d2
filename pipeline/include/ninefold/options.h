#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>

#include "ninefold/geometry.h"

namespace ninefold {

enum class Effort : std::uint8_t { fast, normal, thorough };
enum class Metric : std::uint8_t { automatic, orientation, ncc, cr, nmi };
enum class Mirror : std::uint8_t { off, check, allow };

/// Which transforms may be the answer. Scales count from those of the starting pose.
struct Model {
  int dof = 9;  ///< 6, 7, 9 or 12.
  ScaleAxes scale_axes = ScaleAxes::fixed;
  double min_scale = 0.75;
  double max_scale = 1.33;
  std::array<bool, 3> lock_scale{};
  Mirror mirror = Mirror::off;
  /// The starting pose, moving from fixed. The identity is the headers' pose.
  Affine start = Affine::Identity();
  std::optional<double> max_rotation_deg;    ///< The angle from the starting rotation.
  std::optional<double> max_translation_mm;  ///< How far the fixed grid's centre may move.
};

/// `count` even steps from `first` to `last`.
struct GridAxis {
  double first = 0;
  double last = 0;
  std::int64_t count = 1;
};

/// Offsets from the starting pose: angles and translations add to its own, and scales multiply.
struct ExplicitGrid {
  std::array<GridAxis, 3> rotation_deg{};
  std::array<GridAxis, 3> translation_mm{};
  std::array<GridAxis, 3> scale{{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}}};
};

/// How the answer is looked for.
struct Search {
  Effort effort = Effort::normal;
  bool local = false;  ///< Only refine the starting pose.
  std::optional<ExplicitGrid> grid;
  /// The score of the last refinement, and of an explicit grid.
  Metric metric = Metric::automatic;
  bool refine = true;
  int pick = 0;                 ///< Take the Nth rival, counted from 1, as the answer.
  bool keep_landscape = false;  ///< Fill `Result::landscape`.
  bool keep_fitness = false;    ///< Fill `Result::fitness`.
};

struct Options {
  Model model;
  Search search;
};

/// Lets a caller watch and stop a run.
struct Monitor {
  /// Called on the calling thread with the stage's name and the share of that stage that is done.
  std::function<void(std::string_view stage, double fraction)> progress;
  /// A request ends the run with `Cancelled`.
  std::stop_token stop;
};

/// Where the work runs.
struct Device {
  enum class Kind : std::uint8_t { automatic, cpu, cuda };
  Kind kind = Kind::automatic;
  int index = 0;               ///< Which GPU.
  std::optional<int> threads;  ///< By default, the cores that the process has been given.
};

}  // namespace ninefold
