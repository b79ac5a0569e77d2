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

inline constexpr std::array kScaleRange{0.75, 1.33};

/// Which transforms may be the answer. Scales count from those of the starting pose.
struct Model {
  std::optional<int> dof;  ///< 3, 6, 7, 9 or 12. By default 9, or 6 for `same_subject`.
  /// Both scans show one individual, so anatomy that differs is a reason for doubt.
  bool same_subject = false;
  ScaleAxes scale_axes = ScaleAxes::fixed;
  /// An end that is not given is that of `kScaleRange`, and moves out if the answer reaches it.
  std::optional<double> min_scale;
  std::optional<double> max_scale;
  std::array<bool, 3> lock_scale{};
  std::optional<Mirror> mirror;  ///< By default `check`, or `off` if no planned grid is refined.
  /// The starting pose, moving from fixed. The identity is the headers' pose.
  Affine start = Affine::Identity();
  std::optional<double> max_rotation_deg;    ///< The angle from the starting rotation.
  std::optional<double> max_translation_mm;  ///< How far the fixed grid's centre may move.
  /// rx, ry, rz, tx, ty and tz: those that keep the starting pose's values.
  std::array<bool, 6> lock{};
  /// In place of `Scan::region`: a box along the world's axes, in LPS mm.
  std::optional<Eigen::AlignedBox3d> region_box_mm;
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

/// A smooth, invertible warp that follows the linear answer.
struct WarpOptions {
  /// 0, 1 or 2: the warp moves points only along this voxel axis of the moving scan.
  std::optional<int> along;
  /// Above 0, and the larger the smoother. By default it is chosen from the scans.
  std::optional<double> stiffness;
};

struct Options {
  Model model;
  Search search;
  std::optional<WarpOptions> warp = std::nullopt;

  // What is in force, whether it was given or not.
  [[nodiscard]] int dof() const { return model.dof.value_or(model.same_subject ? 6 : 9); }
  [[nodiscard]] std::array<double, 2> scale_range() const {
    return {model.min_scale.value_or(kScaleRange[0]), model.max_scale.value_or(kScaleRange[1])};
  }
  [[nodiscard]] Mirror mirror() const {
    const bool is_global = !search.local && !search.grid && search.refine;
    return model.mirror.value_or(is_global ? Mirror::check : Mirror::off);
  }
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
