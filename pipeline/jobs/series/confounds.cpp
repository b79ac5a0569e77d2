#include "pipeline/jobs/series/confounds.h"

#include <algorithm>
#include <cmath>

#include "pipeline/io/base/text.h"
#include "transforms/formatted.h"
#include "transforms/pose.h"

namespace ninefold::jobs {
namespace {

using Values = Eigen::ArrayXd;

struct Confound {
  std::string name;
  Values values;
};

void add_with_expansions(std::vector<Confound>& columns, const std::string& name,
                         const Values& values) {
  const Eigen::Index rest = values.size() - 1;
  Values change(values.size());
  change << NAN, values.tail(rest) - values.head(rest);
  columns.insert(columns.end(), {{name, values},
                                 {name + "_derivative1", change},
                                 {name + "_power2", values.square()},
                                 {name + "_derivative1_power2", change.square()}});
}

/// Jenkinson's: the RMS move from the frame before, of a ball about the middle of the grid.
Values rms_deviations(const report::SeriesRecord& record) {
  constexpr double kBallMm = 80;
  const double radius_mm = kBallMm * record.head_radius_mm / report::kHumanRadiusMm;
  const std::vector<FrameMotion>& frames = record.result.frames;
  Values moves = Values::Constant(std::ssize(frames), NAN);
  for (Eigen::Index i = 1; i < moves.size(); ++i) {
    moves[i] = rms_distance(frames[i].head_from_fixed().inverse() * frames[i - 1].head_from_fixed(),
                            Affine::Identity(), record.result.grid.centre_mm(),
                            radius_mm * radius_mm / 5 * Matrix3::Identity());
  }
  return moves;
}

double middle_of(Values values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// Nipype's rule: the first frames, as long as their mean is an outlier among the first fifty.
Eigen::Index unsteady_frames(std::span<const Mass> masses) {
  constexpr double kMostDeviations = 3.5 / 0.6745;
  Values means(std::min<Eigen::Index>(std::ssize(masses), 50));
  std::ranges::transform(masses.first(means.size()), means.begin(), &Mass::mean);
  const Values gaps = (means - middle_of(means)).abs();
  const double most = kMostDeviations * middle_of(gaps);
  return std::ranges::find_if(gaps, [&](double gap) { return !(gap > most); }) - gaps.begin();
}

}  // namespace

std::string confounds_text(const std::filesystem::path& name, const report::SeriesRecord& record,
                           std::span<const Mass> masses) {
  constexpr double kMostStandardDvars = 1.5;  // fMRIPrep's.
  const Eigen::Index count = std::ssize(record.motion);
  const auto each = [&](const auto& value_of) {
    Values values(count);
    std::ranges::transform(record.motion, values.begin(), value_of);
    return values;
  };
  using Row = const report::MotionRow&;
  const Values displacements = each([](Row row) { return row.displacement_mm.value_or(NAN); });
  std::vector<Confound> columns{{"std_dvars", Values::Map(record.std_dvars.data(), count)},
                                {"dvars", Values::Map(record.dvars.data(), count)},
                                {"framewise_displacement", displacements},
                                {"rmsd", rms_deviations(record)}};
  for (int axis = 0; axis < 3; ++axis) {
    add_with_expansions(columns, std::string("trans_") + "xyz"[axis],
                        each([&](Row row) { return row.translation_mm[axis]; }));
  }
  for (int axis = 0; axis < 3; ++axis) {
    add_with_expansions(columns, std::string("rot_") + "xyz"[axis],
                        each([&](Row row) { return row.rotation_rad[axis]; }));
  }

  // Each of these columns marks one frame. In a diffusion series, brightness changes by design.
  std::vector<std::pair<std::string, Eigen::Index>> marks;
  const bool is_steady = !record.has_gradients;
  for (Eigen::Index i = 0, end = is_steady ? unsteady_frames(masses) : 0; i < end; ++i) {
    marks.emplace_back(formatted("non_steady_state_outlier{:02}", i), i);
  }
  for (Eigen::Index i = 0, number = 0; i < count; ++i) {
    if (displacements[i] > record.large_displacement_mm() ||
        (is_steady && record.std_dvars[i] > kMostStandardDvars) ||
        record.result.frames[i].verdict != Verdict::confident) {
      marks.emplace_back(formatted("motion_outlier{:02}", number++), i);
    }
  }

  const char separator = io::lower_case(name.extension().string()) == ".csv" ? ',' : '\t';
  std::string text;
  for (Eigen::Index row = -1; row < count; ++row) {
    for (const auto& [title, values] : columns) {
      if (row < 0) {
        text += title;
      } else {
        text += std::isfinite(values[row]) ? formatted("{:.9g}", values[row] + 0.0) : "n/a";
      }
      text += separator;
    }
    for (const auto& [title, frame] : marks) {
      text += row < 0 ? title : std::to_string(row == frame ? 1 : 0);
      text += separator;
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace ninefold::jobs
