#include "pipeline/scan/outline.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "pipeline/scan/jitter.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

VolumeView view_of(const Image& image) {
  return {image.voxels().data(), narrow(image.grid().size)};
}

/// The commonest value on the faces of the field of view, if it fills a third of a face.
std::optional<Surround> surround_of(const VolumeView& volume, const Window& window) {
  // Tissue can be as even as those ripples, so a value that is not dark must be exact.
  const auto near = [&](float value) {
    return Surround{value, windowed(value, window) > kForeground ? 0 : 0.002F / window.gain};
  };
  constexpr int kSamples = 1800;
  const Vector3 last = widen(volume.size) - Vector3::Ones();
  std::vector<float> values;
  for (int i = 0; i < kSamples; ++i) {
    Vector3 at = jitter(i);
    at[i % 3] = i % 2;
    const float value = nearest(volume, narrow_point(at.cwiseProduct(last)));
    values.push_back(std::isfinite(value) ? value : HUGE_VALF);
  }
  std::ranges::sort(values);
  const auto count = [&](float value) {
    const float tolerance = near(value).tolerance;
    return std::ranges::upper_bound(values, value + tolerance) -
           std::ranges::lower_bound(values, value - tolerance);
  };
  const float commonest = std::ranges::max(values, {}, count);
  return count(commonest) >= kSamples / 18 ? std::optional(near(commonest)) : std::nullopt;
}

/// One byte a cell, with a rim of one cell all round.
struct Marks {
  Int3 size;
  std::vector<std::uint8_t> cells = std::vector<std::uint8_t>(cell_count(size + Int3{2, 2, 2}));
  std::array<std::int64_t, 3> strides{1, size.x + 2, std::int64_t{size.x + 2} * (size.y + 2)};

  /// Calls `visit(cell, index)` within the rim, in the order of an image's voxels.
  void each(const auto& visit) const {
    for (int z = 0; z < size.z; ++z) {
      for (int y = 0; y < size.y; ++y) {
        for (int x = 0; x < size.x; ++x) {
          visit(Int3{x, y, z}, x + 1 + (y + 1) * strides[1] + (z + 1) * strides[2]);
        }
      }
    }
  }
};

/// The blank cells that are joined to the rim. Tissue may hold the surround's value too.
Marks joined_to_rim(const Marks& blank) {
  Marks joined = blank;
  std::ranges::fill(joined.cells, 1);
  blank.each([&](Int3, std::int64_t i) { joined.cells[i] = 0; });
  const auto [x, y, z] = blank.strides;
  const std::uint8_t* open = blank.cells.data();
  std::uint8_t* cells = joined.cells.data();
  for (std::uint8_t grew = 1; grew != 0;) {
    grew = 0;
    for (const std::int64_t way : {1, -1}) {
      const std::int64_t first = way > 0 ? z : std::ssize(joined.cells) - 1 - z;
      for (std::int64_t i = first, left = std::ssize(joined.cells) - 2 * z; left > 0;
           i += way, --left) {
        if (open[i] > cells[i] &&
            (cells[i - way * x] | cells[i - way * y] | cells[i - way * z]) != 0) {
          cells[i] = grew = 1;
        }
      }
    }
  }
  std::ranges::transform(joined.cells, blank.cells, joined.cells.begin(),
                         std::bit_and());  // No rim.
  return joined;
}

Marks dilated(const Marks& marks) {
  Marks wider{marks.size};
  const auto [x, y, z] = marks.strides;
  const std::uint8_t* in = marks.cells.data();
  std::uint8_t* out = wider.cells.data();
  marks.each([=](Int3, std::int64_t i) {
    out[i] = in[i] | in[i - x] | in[i + x] | in[i - y] | in[i + y] | in[i - z] | in[i + z];
  });
  return wider;
}

}  // namespace

float value_at(const Scan& scan, const Affine& index_from_world, const Vector3& point_mm) {
  const VolumeView volume = view_of(scan.image);
  const Float3 at = narrow_point(index_from_world * point_mm);
  return covers(volume.size, at) && admits(host_mask(scan, scan.image.grid()), at)
             ? nearest(volume, at)
             : NAN;
}

std::optional<Outline> find_outline(const Scan& scan, const Anatomy& anatomy) {
  constexpr int kLines = 400;
  constexpr int kFadeSteps = 3;  // A cut that was smoothed or resampled fades over a few.
  constexpr double kLeastShare = 0.05;
  const VolumeView volume = view_of(scan.image);
  const std::optional<Surround> surround = surround_of(volume, anatomy.window);
  if (!surround) {
    return std::nullopt;
  }
  const Grid& grid = scan.image.grid();
  const Affine index_from_world = grid.world_from_index.inverse();
  const Vector3 centre = index_from_world * anatomy.centre_mm;
  const MaskView mask = host_mask(scan, grid);
  const bool is_bright = surround->is_bright(anatomy.window);  // The window is then its own.
  Outline outline{.surround = *surround, .points_mm = {}};
  for (int line = 0; line < kLines; ++line) {
    const Vector3 towards =
        index_from_world.linear() * (2 * jitter(line) - Vector3::Ones()).normalized();
    // A voxel, or a fortieth of the radius.
    const Vector3 step = std::max(anatomy.radius_mm / 40, 1 / towards.norm()) * towards;
    int tissue = -1;
    int filled = -1;
    int count = 0;
    for (; covers(volume.size, narrow_point(centre + count * step)); ++count) {
      const Float3 at = narrow_point(centre + count * step);
      if (const float value = nearest(volume, at); !surround->holds(value)) {
        filled = count;
        const bool is_tissue = is_bright || windowed(value, anatomy.window) > kForeground;
        tissue = is_tissue && admits(mask, at) ? count : tissue;
      }
    }
    if (tissue >= 0 && filled - tissue <= kFadeSteps && filled + 2 < count) {
      outline.points_mm.push_back(grid.world_from_index * Vector3(centre + (filled + 0.5) * step));
    }
  }
  outline.share = static_cast<double>(outline.points_mm.size()) / kLines;
  return outline.share >= kLeastShare ? std::optional(std::move(outline)) : std::nullopt;
}

Scan within(const Scan& scan, const Outline& outline, double pitch_mm, double margin_mm) {
  constexpr double kMostCells = 1e6;
  const Grid& grid = scan.image.grid();
  const VolumeView volume = view_of(scan.image);
  const Vector3 extent = widen(volume.size).cwiseProduct(grid.spacing_mm());
  pitch_mm = std::max(pitch_mm, std::cbrt(extent.prod() / kMostCells));
  const Vector3 counts = (extent / pitch_mm).array().ceil().min(widen(volume.size).array());
  const Vector3 stride = widen(volume.size).cwiseQuotient(counts);
  const Affine index_from_cell = affine_from(stride.asDiagonal(), (stride.array() - 1) / 2);
  const Grid lattice{{std::llround(counts.x()), std::llround(counts.y()), std::llround(counts.z())},
                     grid.world_from_index * index_from_cell};
  const Int3 size = narrow(lattice.size);
  const Affine3f to_index = narrow(index_from_cell);
  const MaskView given = host_mask(scan, lattice);

  Marks blank{size};
  blank.each([&](Int3 cell, std::int64_t i) {
    blank.cells[i] = outline.surround.holds(nearest(volume, to_index * to_float(cell))) ? 1 : 0;
  });
  Marks outside = joined_to_rim(blank);
  for (auto left = std::max(std::lround(margin_mm / lattice.spacing_mm().minCoeff()), 1L); left > 0;
       --left) {
    outside = dilated(outside);
  }
  std::vector<float> cells;
  cells.reserve(cell_count(size));
  outside.each([&](Int3 cell, std::int64_t i) {
    cells.push_back(outside.cells[i] == 0 && admits(given, to_float(cell)) ? 1 : 0);
  });
  return {scan.image, Image(lattice, std::move(cells)), scan.is_handedness_guessed};
}

}  // namespace ninefold
