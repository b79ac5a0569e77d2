#include "pipeline/jobs/series/motion_table.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "pipeline/apply/gradients.h"
#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/scan/finite.h"
#include "transforms/formatted.h"
#include "transforms/rotation.h"

namespace ninefold::jobs {
namespace {

using Six = Eigen::Vector<double, 6>;

constexpr std::string_view kMotionColumns =
    "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z\tframewise_displacement\n";

/// Roll, pitch and yaw in degrees, and then dS, dL and dP. They undo the motion, about the grid's
/// centre, and AFNI takes an oblique grid for square.
Six afni_parameters(const Affine& moving_from_fixed, const Grid& grid) {
  const Matrix3 axes = grid.axes() * io::nearest_world_axes(grid).transpose();
  const Affine undo = moving_from_fixed.inverse();
  const Matrix3 turn = axes.transpose() * undo.linear() * axes;  // Ry(yaw) Rx(pitch) Rz(roll).
  const Vector3 shift = axes.transpose() * (undo * grid.centre_mm() - grid.centre_mm());
  const Vector3 angles(std::atan2(turn(1, 0), turn(1, 1)),
                       std::asin(std::clamp(-turn(1, 2), -1.0, 1.0)),
                       std::atan2(turn(0, 2), turn(2, 2)));
  return (Six() << angles / kRadiansPerDegree, shift.z(), shift.x(), shift.y()).finished();
}

/// With no negative zero.
std::string decimals(double number) {
  return formatted("{:.8f}", (std::round(number * 1e8) / 1e8) + 0.0);
}

std::string cells_of(const Six& numbers, char separator) {
  std::string cells;
  for (const double number : numbers) {
    cells.append(cells.empty() ? 0 : 1, separator).append(decimals(number));
  }
  return cells;
}

/// Every value must be finite.
Mass finite_mass(std::span<const float> values, const Grid& grid) {
  const int width = static_cast<int>(grid.size[0]);
  float lowest = std::numeric_limits<float>::max();
  double sum = 0;
  Vector3 moment = Vector3::Zero();
  for (std::int64_t number = 0; number < grid.size[1] * grid.size[2]; ++number) {
    const float* row = &values[number * width];
    float row_sum = 0;
    float row_moment = 0;
#pragma omp simd reduction(+ : row_sum, row_moment) reduction(min : lowest)
    for (int x = 0; x < width; ++x) {
      row_sum += row[x];
      row_moment += row[x] * static_cast<float>(x);
      lowest = row[x] < lowest ? row[x] : lowest;
    }
    const auto [z, y] = std::div(number, grid.size[1]);
    sum += row_sum;
    moment +=
        Vector3(row_moment, row_sum * static_cast<double>(y), row_sum * static_cast<double>(z));
  }
  // The lowest value's own moment about the middle is zero.
  const Vector3 middle = grid.world_from_index.inverse() * grid.centre_mm();
  const double total = sum - (lowest * static_cast<double>(values.size()));
  const double mean = sum / static_cast<double>(values.size());
  if (!(total > 1e-5 * std::abs(sum)) || !moment.allFinite()) {
    return {0, grid.centre_mm(), mean};
  }
  return {total, grid.world_from_index * Vector3(middle + (moment - sum * middle) / total), mean};
}

}  // namespace

Mass mass_of(const Image& frame) {
  const Mass mass = finite_mass(frame.voxels(), frame.grid());
  if (mass.total > 0 || are_finite(frame.voxels())) {
    return mass;
  }
  return finite_mass(io::with_clean_background(frame).voxels(), frame.grid());
}

std::vector<report::MotionRow> motion_rows(const Realignment& result, const io::ImageHeader& series,
                                           const Vector3& centre_mm, double head_radius_mm) {
  const Matrix3 axes = lps_from_fsl(series);
  std::vector<report::MotionRow> rows;
  for (const FrameMotion& frame : result.frames) {
    // FSL's matrix undoes the motion, and its angles turn the other way than ours.
    const Affine pose = frame.head_from_fixed();
    report::MotionRow row{
        .translation_mm = axes.transpose() * (pose.inverse() * centre_mm - centre_mm),
        .rotation_rad =
            kRadiansPerDegree * euler_from_rotation(axes.transpose() * pose.linear() * axes),
        .displacement_mm = {}};
    if (!rows.empty()) {
      const Vector3 turn =
          (row.rotation_rad - rows.back().rotation_rad).unaryExpr([](double angle) {
            return std::remainder(angle, 2 * std::numbers::pi);
          });
      row.displacement_mm = (row.translation_mm - rows.back().translation_mm).lpNorm<1>() +
                            (head_radius_mm * turn.lpNorm<1>());
    }
    rows.push_back(row);
  }
  return rows;
}

double head_radius_for(const Realignment& result) {
  // An adult's brain has an RMS radius of about 55 mm, and a newborn's of 35.
  constexpr double kSmallestHumanMm = 30;
  return result.radius_mm < kSmallestHumanMm ? result.radius_mm : report::kHumanRadiusMm;
}

void check_motion_name(const std::filesystem::path& name) {
  if (io::lower_case(name.string()).ends_with("aff12.1d")) {
    io::refuse(name,
               "AFNI takes a file of this name for matrices, and the motion table has six "
               "parameters. Give it to --out-transform, or end the name with .1D alone");
  }
}

std::string motion_text(const std::filesystem::path& name, const report::SeriesRecord& record) {
  const std::string ending = io::lower_case(name.extension().string());
  std::string text(ending == ".par" || ending == ".1d" ? "" : kMotionColumns);
  for (std::size_t i = 0; i < record.motion.size(); ++i) {
    const auto& [shift, angles, displacement] = record.motion[i];
    if (ending == ".1d") {
      text +=
          cells_of(afni_parameters(record.result.frames[i].head_from_fixed(), record.grid), ' ');
    } else if (ending == ".par") {
      text += cells_of((Six() << angles, shift).finished(), ' ');
    } else {
      text += cells_of((Six() << shift, angles).finished(), '\t') + '\t' +
              (displacement ? decimals(*displacement) : "n/a");
    }
    text += '\n';
  }
  if (ending == ".csv") {
    std::ranges::replace(text, '\t', ',');
  }
  return text;
}

}  // namespace ninefold::jobs
