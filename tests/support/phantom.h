#pragma once

// Scans of made-up anatomy, drawn from a formula at any pose, so that the true transform is exact.

#include <functional>

#include "pipeline/registration.h"
#include "tests/support/backends.h"
#include "transforms/narrow.h"
#include "transforms/pose.h"
#include "transforms/rotation.h"

namespace ninefold::testing {

using Anatomy3 = std::function<double(const Vector3&)>;

/// 1 inside an ellipsoid and 0 outside, with an edge a few millimetres wide.
inline double blob(const Vector3& at, const Vector3& radii) {
  const double depth = (1 - at.cwiseQuotient(radii).norm()) * radii.minCoeff();
  const double t = std::clamp(0.5 + depth / 6, 0.0, 1.0);
  return t * t * (3 - 2 * t);
}

/// A lopsided body about 120 mm long, full of organs.
inline Anatomy3 body(unsigned seed) {
  return [v = random_values(280, seed, -1, 1)](const Vector3& at) {
    const double outline =
        std::max(blob(at, {60, 46, 38}), blob(at - Vector3(35, 30, 15), {22, 25, 18}));
    double value = 0.45;
    for (std::size_t i = 0; i < v.size() && outline > 0; i += 7) {
      const Vector3 centre(50 * v[i], 38 * v[i + 1], 30 * v[i + 2]);
      const Vector3 radii = 11 * Vector3::Ones() + 6 * Vector3(v[i + 3], v[i + 4], v[i + 5]);
      value += std::copysign(0.15, v[i + 6]) * blob(at - centre, radii);
    }
    return outline * std::max(value, 0.1);
  };
}

/// Oblique, with three different voxel sizes, and centred on `centre_mm`.
inline Grid grid_around(const Vector3& centre_mm, const Size3& size, const Vector3& tilt_deg,
                        const Vector3& spacing_mm = {3, 2.8, 3.3}) {
  Grid grid{size,
            affine_from(rotation_from_euler(tilt_deg) * spacing_mm.asDiagonal(), Vector3::Zero())};
  grid.world_from_index.translation() = centre_mm - grid.centre_mm();
  return grid;
}

inline Image draw(const Anatomy3& anatomy, const Grid& grid,
                  const Affine& world_from_anatomy = Affine::Identity()) {
  const Affine map = world_from_anatomy.inverse() * grid.world_from_index;
  std::vector<float> voxels = random_values(grid.voxel_count(), grid.size[0], 0, 0.01F);
  for (std::int64_t i = 0; i < grid.voxel_count(); ++i) {
    voxels[i] += static_cast<float>(anatomy(map * widen(cell_at(i, narrow(grid.size)))));
  }
  return {grid, std::move(voxels)};
}

/// Registers drawings of one body.
class Phantoms : public OnBackend {
 protected:
  Phantoms() { options_.search.effort = Effort::fast; }

  [[nodiscard]] Affine pose(const Parameters& parameters) const {
    return compose(parameters, frame_of(fixed_.grid(), moving_grid(Affine::Identity()),
                                        options_.model.scale_axes));
  }
  static Grid moving_grid(const Affine& truth) {
    return grid_around(truth.translation(), {55, 59, 49}, {-20, 8, 40}, {3.1, -2.9, 3.4});
  }
  [[nodiscard]] Image moved(const Affine& truth) const {
    return draw(body_, moving_grid(truth), truth);
  }

  Result run(const Scan& fixed, const Scan& moving, const Monitor& monitor = {}) {
    return register_scans(backend(), *prepare(backend(), fixed), *prepare(backend(), moving),
                          options_, monitor);
  }
  Result run(const Image& moving) { return run({fixed_}, {moving}); }

  /// RMS over the body.
  static double error_mm(const Affine& found, const Affine& truth) {
    return rms_distance(truth.inverse() * found, Affine::Identity(), Vector3::Zero(),
                        Vector3(720, 420, 290).asDiagonal());
  }
  static double error_mm(const Result& result, const Affine& truth) {
    return error_mm(result.moving_from_fixed, truth);
  }
  static bool has(const std::vector<Note>& notes, std::string_view code) {
    return std::ranges::count(notes, code, &Note::code) == 1;
  }

  Options options_;
  const Anatomy3 body_ = body(1);
  const Image fixed_ = draw(body_, grid_around({2, 3, -1}, {49, 47, 35}, {5, -7, 11}));
  const Parameters far_{{130, -50, 75}, {140, -90, 60}, {1.12, 0.9, 1.05}, {0, 0, 0}};
  const Parameters near_{{4, -3, 5}, {3, -4, 2}, {1.03, 0.98, 1.01}, {0, 0, 0}};
  static constexpr double kPreciseMm = 0.15;  ///< A twentieth of a voxel.
};

}  // namespace ninefold::testing
