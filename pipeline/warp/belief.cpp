#include "pipeline/warp/belief.h"

#include <algorithm>
#include <cmath>

namespace ninefold {
namespace {

/// A gain is believed from `least` on, and in full from `full`, so that no small change flips it.
float believed(double gain, double least, double full) {
  return static_cast<float>(std::clamp((gain - least) / (full - least), 0.0, 1.0));
}

/// Of the information that a change adds to the windows of each neighbourhood. Where there is
/// little to compare, the rest of the scan speaks for it.
Eigen::ArrayXf believed(const Agreement& before, const Agreement& after, double least,
                        double full) {
  static constexpr float kLittle = 0.05F;
  const auto mean = [](const Agreement& one) -> Eigen::ArrayXf {
    return (one.information + kLittle * static_cast<float>(one.mean_information)) /
           (one.detail + kLittle);
  };
  return (mean(after) - mean(before)).unaryExpr([&](float gain) {
    return believed(gain, least, full);
  });
}

/// Each takes the highest of the 27 around it, since a deformation fades out beyond where it shows.
Eigen::ArrayXf widened(Eigen::ArrayXf beliefs, Int3 size) {
  std::int64_t step = 1;
  for (const int count : {size.x, size.y, size.z}) {
    const Eigen::ArrayXf before = beliefs;
    for (std::int64_t i = step; i < beliefs.size(); ++i) {
      if (i / step % count > 0) {
        beliefs[i] = std::max(beliefs[i], before[i - step]);
        beliefs[i - step] = std::max(beliefs[i - step], before[i]);
      }
    }
    step *= count;
  }
  return beliefs;
}

}  // namespace

// Two people gained from 0.11. Two MRs of a still head gained up to 0.04, a PET and its CT about
// 0.1, and a bent body from 0.18.
float is_deformed(const WarpTask& task, const Agreement& none, const Agreement& stiff) {
  const double gain = stiff.mean_information - none.mean_information;
  return task.is_one_individual ? believed(gain, 0.09, 0.16) : believed(gain, 0.05, 0.09);
}

Eigen::ArrayXf where_deformed(const WarpTask& task, const Agreement& none, const Agreement& stiff) {
  const float whole = is_deformed(task, none, stiff);
  if (whole == 1) {
    return Eigen::ArrayXf::Ones(none.detail.size());
  }
  return widened(believed(none, stiff, 0.15, 0.3), none.lattice.size).max(whole);
}

// As a share of all the information, the soft field's gain is too large after a long way that the
// stiff one had not quite finished, and as a share of what warping gains it is too small. Against
// their geometric mean, one bent body gave up to 0.09, and two people from 0.13.
float is_soft(const WarpTask& task, const Agreement& none, const Agreement& stiff,
              const Agreement& soft) {
  if (task.is_one_individual) {
    return 0;
  }
  const double all = soft.mean_information;
  const double scale = std::sqrt(std::max(all * (all - none.mean_information), 1e-9));
  return is_deformed(task, none, stiff) *
         believed((all - stiff.mean_information) / scale, 0.07, 0.125);
}

Eigen::ArrayXf where_soft(const Agreement& stiff, const Agreement& soft) {
  return believed(stiff, soft, -0.04, 0.26);
}

Eigen::ArrayXf where_detailed(const Agreement& finished, const Agreement& soft) {
  return widened(believed(finished, soft, 0.75, 1.2), soft.lattice.size);
}

}  // namespace ninefold
