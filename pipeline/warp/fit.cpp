#include "pipeline/warp/fit.h"

#include <algorithm>
#include <cmath>

#include "pipeline/warp/belief.h"
#include "pipeline/warp/descent.h"

namespace ninefold {
namespace {

// The numbers were chosen together, on the pairs of docs/performance.md, for overlap and landmarks
// against roughness and time. Pitches are in that of the shaping level.
constexpr double kCoarsePitch = 2.3;
constexpr double kMiddlePitch = 1.74;
// A stiff field has evidence from many directions at each node, and can trust its curvature.
constexpr Descent kStiffCoarse{6, 3.7, 0.89, 0.99, 0.96, 2.2, 0.2};
constexpr Descent kStiffMiddle{7, 3.3, 0.89, 0.99, 0.96, 2.2, 0.2};
constexpr Descent kStiffFinish{8, 6.1, 0.5, 1.66, 0.97, 2.2, 0};
constexpr Descent kSoftMiddle{18, 2, 0.66, 0.99, 0.19, 2.6, 0.52};
constexpr Descent kSoftFinish{6, 1.76, 0.49, 0.96, 0.17, 2.1, 0.19};
constexpr double kFineSteps = 3;
constexpr double kMostFiner = 2.5;
constexpr double kWariness = 0.75;
constexpr double kStiffest = kStiffFinish.nodes / kSoftFinish.nodes;

/// Of the finer scan and of the coarser.
std::pair<double, double> voxels_mm(const WarpTask& task) {
  return std::minmax({task.fixed->voxel_mm(), task.moving->voxel_mm() / task.moving_per_fixed()});
}

/// Each node takes the cells' shifts, by how near and how sure they are.
Stack start_from(Backend& backend, const WarpTask& task, std::span<const LocalShift> cells) {
  constexpr double kSigma = 0.55;  // In radii.
  constexpr double kDoubt = 0.05;  // The weight of no shift.
  constexpr double kGain = 1.2;    // Makes up for some of what the blend flattens.
  const Lattice nodes = task.box.thinned(task.radius_mm / 3);
  const Affine world_from_node = nodes.placed(task.fixed->grid()).world_from_index;
  const Matrix3 allowed =
      task.along.isZero() ? Matrix3::Identity() : Matrix3(task.along * task.along.transpose());
  const Matrix3 shift_from_world = allowed * world_from_shift(task.fixed->grid()).inverse();
  std::vector<float> shifts(3 * cell_count(nodes.size));
  const auto blend_cells = [&](std::int64_t i) {
    const Vector3 at = world_from_node * widen(cell_at(i, nodes.size));
    Vector3 sum = Vector3::Zero();
    double total = kDoubt;
    for (const LocalShift& cell : cells) {
      const double apart = (cell.centre_mm - at).norm() / (kSigma * task.radius_mm);
      const double weight = cell.weight * std::exp(-apart * apart / 2);
      sum += weight * cell.shift_mm;
      total += weight;
    }
    Layers{shifts.data(), nodes.size}.set(i, narrow_point(shift_from_world * sum * kGain / total));
  };
  backend.host().each(cell_count(nodes.size), blend_cells, 64);
  return Stack::upload(backend, nodes, std::move(shifts));
}

/// On the nodes of `to`.
Stack mixed(Backend& backend, const Stack& from, const Stack& to, const Lattice& places,
            const Eigen::ArrayXf& shares) {
  const Stack own = Stack::upload(backend, places, {shares.begin(), shares.end()});
  const Stack out = Stack::allocate(backend, to.lattice, 3);
  const Regridder smooth(places, to.lattice, 0.6 * places.pitch_mm, 1);
  backend.sweep(MixJob{out.layers(), spread(backend, from, to.lattice).layers(), to.layers(),
                       smooth(backend, own.values.data()).values.data()});
  return out;
}

/// The descents of one fit.
class Fitter {
 public:
  /// All nodes lie further apart for a stiffness that is given.
  Fitter(Run& run, const WarpTask& task, double given)
      : run_(&run),
        given_(given),
        coarse_(run.backend(), task, kCoarsePitch * shaping_pitch_mm(task)),
        middle_(run.backend(), task, kMiddlePitch * shaping_pitch_mm(task)),
        shaping_(run.backend(), task, shaping_pitch_mm(task)) {
    if (const double coarser_mm = voxels_mm(task).second; coarser_mm < shaping_.pitch_mm) {
      fine_.emplace(run.backend(), task, std::max(coarser_mm, shaping_.pitch_mm / kMostFiner));
    }
  }

  [[nodiscard]] const WarpTask& task() const { return *shaping_.task; }
  [[nodiscard]] Viewer judge() const { return {run_->backend(), shaping_, kSoftFinish.window}; }
  [[nodiscard]] double finest_mm() const { return fine_ ? fine_->pitch_mm : shaping_.pitch_mm; }

  [[nodiscard]] Stack stiff(const Stack& start, double wariness) const {
    const double stiffer = std::max(given_ / kStiffest, 1.0);
    const Stack rough = descend(*run_, coarse_, stiffened(kStiffCoarse, stiffer), start, wariness);
    return descend(*run_, middle_, stiffened(kStiffMiddle, stiffer), rough, wariness);
  }

  [[nodiscard]] Stack soft(const Stack& stiff, double wariness) const {
    return given_ < kStiffest
               ? descend(*run_, middle_, stiffened(kSoftMiddle, given_), stiff, wariness)
               : stiff;
  }

  [[nodiscard]] Stack finished(const Stack& start, double stiffness, double wariness) const {
    const double share = std::clamp(std::log(stiffness) / std::log(kStiffest), 0.0, 1.0);
    Descent plan = between(kSoftFinish, kStiffFinish, share);
    plan.nodes = stiffness * kSoftFinish.nodes;
    Stack field = descend(*run_, shaping_, plan, start, wariness);
    if (fine_) {  // A stiff field only becomes more exact, and a soft one also more detailed.
      plan.steps = kFineSteps;
      plan.nodes *= std::pow(shaping_.pitch_mm / fine_->pitch_mm, (1 + share) / 2);
      field = descend(*run_, *fine_, plan, field, wariness);
    }
    return field;
  }

 private:
  static Descent stiffened(Descent plan, double factor) {
    plan.nodes *= factor;
    return plan;
  }

  Run* run_;
  double given_;
  WarpLevel coarse_;
  WarpLevel middle_;
  WarpLevel shaping_;
  std::optional<WarpLevel> fine_;  ///< If both scans have the detail for it.
};

/// A field, and what the detail that it has not seen says of it.
struct Draft {
  Stack field;
  Agreement seen;
};

struct Drafts {
  Draft none;
  Draft stiff;
  Draft soft;
  double wariness = 0;
};

Drafts drafts_from(Run& run, const Fitter& fitter, const Stack& start) {
  constexpr double kLongWay = 2.5;  // Two brains' information rises up to twofold.
  constexpr double kWorthAPass = 1.03;
  constexpr int kMostPasses = 4;
  Viewer judge = fitter.judge();
  const auto judged = [&](const Stack& field) { return Draft{field, judge.agreement(field)}; };
  Drafts drafts{
      judged(no_shifts(run.backend(), start.lattice)), judged(fitter.stiff(start, 0)), {}};
  // An edge that only one scan shows, such as an EPI's bright fluid, may have led it astray.
  if (is_deformed(fitter.task(), drafts.none.seen, drafts.stiff.seen) < 1) {
    Draft wary = judged(fitter.stiff(start, kWariness));
    if (wary.seen.mean_information > drafts.stiff.seen.mean_information) {
      drafts.stiff = std::move(wary);
      drafts.wariness = kWariness;
    }
  }
  // A field that has come a long way has not arrived.
  double before = kLongWay * drafts.none.seen.mean_information;
  for (int pass = 0; pass < kMostPasses && drafts.stiff.seen.mean_information > before; ++pass) {
    before = kWorthAPass * drafts.stiff.seen.mean_information;
    Draft further = judged(fitter.stiff(drafts.stiff.field, drafts.wariness));
    if (further.seen.mean_information > drafts.stiff.seen.mean_information) {
      drafts.stiff = std::move(further);
    }
  }
  run.tick(0.2);
  drafts.soft = judged(fitter.soft(drafts.stiff.field, drafts.wariness));
  run.tick(0.4);
  return drafts;
}

Fitted as_far_as_believed(Backend& backend, const Fitter& fitter, const Drafts& drafts) {
  const auto& [none, stiff, soft, wariness] = drafts;
  const Lattice& places = none.seen.lattice;
  const float softness = is_soft(fitter.task(), none.seen, stiff.seen, soft.seen);
  const double stiffness = std::pow(kStiffest, 1 - softness);
  const Eigen::ArrayXf deformed = where_deformed(fitter.task(), none.seen, stiff.seen);
  Stack field = none.field;
  if (deformed.maxCoeff() > 0) {
    field = mixed(backend, stiff.field, soft.field, places,
                  softness * where_soft(stiff.seen, soft.seen));
    field = fitter.finished(field, stiffness, wariness);
    field = deformed.minCoeff() < 1 ? mixed(backend, none.field, field, places, deformed) : field;
  }
  if (softness < 1) {
    constexpr double kSmall = 0.07;  // In radii: about a lesion.
    const Stack detailed = fitter.finished(field, 1, wariness);
    Viewer judge = fitter.judge();
    const Agreement before = judge.agreement(field, kSmall);
    const Eigen::ArrayXf shares = where_detailed(before, judge.agreement(detailed, kSmall));
    field = shares.maxCoeff() > 0 ? mixed(backend, field, detailed, before.lattice, shares) : field;
  }
  return {field, stiffness, fitter.finest_mm()};
}

}  // namespace

double shaping_pitch_mm(const WarpTask& task) {
  constexpr double kStepsPerRadius = 42;
  constexpr double kNear = 1.3;
  // An EPI's own voxels would leave windows too wide to tell the brain's edge from the scalp's.
  constexpr double kMostOversampled = 0.5;
  const auto [finer_mm, coarser_mm] = voxels_mm(task);
  const double wanted_mm =
      std::max({task.radius_mm / kStepsPerRadius, finer_mm, kMostOversampled * coarser_mm});
  const bool is_near = std::abs(std::log(wanted_mm / coarser_mm)) < std::log(kNear);
  return is_near ? coarser_mm : wanted_mm;
}

Fitted fit_field(Run& run, const WarpTask& task, std::span<const LocalShift> cells,
                 std::optional<double> stiffness) {
  const Fitter fitter(run, task, stiffness.value_or(1));
  const Drafts drafts = drafts_from(run, fitter, start_from(run.backend(), task, cells));
  if (!stiffness) {
    return as_far_as_believed(run.backend(), fitter, drafts);
  }
  return {fitter.finished(drafts.soft.field, *stiffness, drafts.wariness), *stiffness,
          fitter.finest_mm()};
}

}  // namespace ninefold
