#include <cmath>
#include <format>

#include "pipeline/registration.h"
#include "pipeline/search/explicit_search.h"

namespace ninefold {
namespace {

void require(bool condition, const std::string& problem) {
  if (!condition) {
    throw InputError(problem);
  }
}

void validate_model(const Model& model) {
  constexpr double kWidest = 10;
  require(model.dof == 6 || model.dof == 7 || model.dof == 9 || model.dof == 12,
          std::format("--dof must be 6, 7, 9 or 12, not {}", model.dof));
  require(model.min_scale >= 1 / kWidest && model.min_scale <= model.max_scale &&
              model.max_scale <= kWidest,
          std::format("--scale-range {}:{} must run from low to high within 0.1:10. For a larger "
                      "difference, correct the voxel size or give --init",
                      model.min_scale, model.max_scale));
  require(model.max_rotation_deg.value_or(0) >= 0, "--max-rotation cannot be negative");
  require(model.max_translation_mm.value_or(0) >= 0, "--max-translation cannot be negative");
  const Matrix3 linear = model.start.linear();
  require(model.start.matrix().allFinite() &&
              std::abs(linear.colwise().normalized().determinant()) > 1e-6,
          "--init must be a finite, invertible transform");
}

}  // namespace

void validate(const Options& options) {
  validate_model(options.model);
  const Search& search = options.search;
  require(search.pick >= 0, "--pick counts the rivals from 1");
  if (search.local) {
    require(!search.grid, "--local only refines the starting pose, so it cannot go with --grid");
    require(search.refine,
            "--local only refines the starting pose, so it cannot go with --no-refine");
    require(!search.keep_fitness, "--local scores no grid, so there is no fitness volume to write");
    require(search.pick == 0, "--local finds no rivals, so it cannot go with --pick");
    require(options.model.mirror == Mirror::off,
            "--local searches no reflections, so it cannot go with --mirror");
  }
  if (search.grid) {
    validate_grid(*search.grid, options);
  } else {
    require(
        search.refine || search.metric == Metric::automatic || search.metric == Metric::orientation,
        "with --no-refine, --metric applies only to an explicit --grid");
  }
}

}  // namespace ninefold
