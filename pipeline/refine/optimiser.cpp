#include "pipeline/refine/optimiser.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "transforms/linear_algebra.h"

namespace ninefold {
namespace {

constexpr int kRoundsOfGrace = 5;
// A launch costs about as much as this many climbs' steps, and the driver takes launches one at a
// time.
constexpr int kGroupClimbs = 12;
constexpr int kMostGroups = 6;

/// One candidate's state between rounds.
class Climber {
 public:
  Climber(const PoseSpace& space, const Climb& limits, Candidate& candidate)
      : space_(&space),
        limits_(limits),
        best_(&candidate),
        trial_(candidate.pose),
        placed_(trial_at(space, candidate.pose)),
        radius_mm_(limits.first_step * limits.longest_step_mm) {}

  [[nodiscard]] const Trial& trial() const { return placed_; }

  /// Takes the trial's score and prepares the next. Returns false when there is none.
  bool advance(const PlacedScore& score, const StepMatrix& free) {
    const ScalePrior& prior = limits_.prior;
    const Vector3 off = free.block<3, 3>(6, 6) * (trial_.log_scale.array() - prior.centre).matrix();
    const Vector3 uneven = off.array() - off.mean();
    const double belief =
        std::exp(-prior.common * off.mean() * off.mean() - prior.uneven * uneven.squaredNorm());
    const double value = belief * score.value;
    Step gradient = belief * space_->gradient(trial_, score);
    gradient.segment<3>(6) -=
        2 * value * (Vector3::Constant(prior.common * off.mean() / 3) + prior.uneven * uneven);
    gradient = free.lazyProduct(gradient).eval();
    if (step_.isZero(0)) {
      begin(free, gradient);
    } else {
      learn(gradient_ - gradient);
    }
    if (step_.isZero(0) || value >= best_->score) {
      radius_mm_ = std::min(std::max(radius_mm_, 2 * length_mm(step_)), limits_.longest_step_mm);
      *best_ = {trial_, value};
      gradient_ = gradient;
    } else {
      radius_mm_ = 0.4 * length_mm(step_);
    }
    return propose();
  }

 private:
  [[nodiscard]] double length_mm(const Step& step) const {
    return std::sqrt(step.dot(movement_.lazyProduct(step)));
  }

  /// Until the curvature is known, take the direction that gains most for the distance moved.
  void begin(const StepMatrix& free, const Step& gradient) {
    movement_ = space_->movement(trial_);
    const StepMatrix fenced =
        free.lazyProduct(movement_).eval().lazyProduct(free) + (StepMatrix::Identity() - free);
    inverse_curvature_ = solve(fenced, free);
    const double length = length_mm(inverse_curvature_.lazyProduct(gradient));
    inverse_curvature_ *= length > 0 ? radius_mm_ / length : 0;
  }

  /// A rejected step teaches as much about the curvature as an accepted one.
  void learn(const Step& fall) {
    const double along = step_.dot(fall);
    if (along <= 0) {
      inverse_curvature_ *= 2;
      return;
    }
    if (!scaled_) {
      inverse_curvature_ *= along / fall.dot(inverse_curvature_.lazyProduct(fall));
      scaled_ = true;
    }
    const Step bent = inverse_curvature_.lazyProduct(fall);
    const Step half = ((1 + fall.dot(bent) / along) / 2 * step_ - bent) / along;
    inverse_curvature_ += half.lazyProduct(step_.transpose()) + step_.lazyProduct(half.transpose());
  }

  bool propose() {
    // Scales that press against a bound are eliminated, and the step is the best for the rest.
    StepMatrix inverse = inverse_curvature_;
    for (int axis = 0; axis < 3; ++axis) {
      const int i = 6 + axis;
      const double push = inverse.col(i).dot(gradient_);
      const double scale = best_->pose.log_scale[axis];
      const Freedom& freedom = space_->freedom;
      const bool blocked =
          push > 0 ? scale >= freedom.max_log_scale : scale <= freedom.min_log_scale;
      if (blocked && inverse(i, i) > 1e-9 * inverse_curvature_(i, i)) {
        const Step column = inverse.col(i);
        inverse -= column.lazyProduct(column.transpose()) / column[i];
      }
    }
    step_ = inverse.lazyProduct(gradient_);
    const double length = length_mm(step_);
    if (!(std::min(length, radius_mm_) > limits_.tolerance_mm)) {
      return false;
    }
    step_ *= std::min(1.0, radius_mm_ / length);
    trial_ = space_->moved(best_->pose, step_);
    placed_.placement = space_->place(trial_);
    step_.segment<3>(6) = trial_.log_scale - best_->pose.log_scale;
    return true;
  }

  const PoseSpace* space_;
  Climb limits_;
  Candidate* best_;
  Pose trial_;
  Trial placed_;
  StepMatrix movement_ = StepMatrix::Zero();
  StepMatrix inverse_curvature_ = StepMatrix::Zero();
  Step gradient_ = Step::Zero();
  Step step_ = Step::Zero();  ///< From the best pose to the trial.
  double radius_mm_;
  bool scaled_ = false;
};

}  // namespace

void climb(const Run& run, const PoseSpace& space, const Objective& objective, const Climb& limits,
           std::vector<Candidate>& candidates) {
  const StepMatrix free = space.free_steps();
  std::vector<std::optional<Climber>> climbers(candidates.size());
  std::vector<std::uint8_t> is_done(candidates.size());
  const auto take_rounds = [&](Range group, Range rounds, double least_score) {
    std::vector<std::int64_t> active;
    std::vector<Trial> trials;
    for (std::int64_t round = rounds.begin; round < rounds.end; ++round) {
      active.clear();
      trials.clear();
      for (std::int64_t i = group.begin; i < group.end; ++i) {
        if (round == 0) {
          climbers[i].emplace(space, limits, candidates[i]);
        }
        if (is_done[i] == 0 && !(candidates[i].score < least_score)) {
          active.push_back(i);
          trials.push_back(climbers[i]->trial());
        }
      }
      if (active.empty()) {
        return;
      }
      run.check_stop();
      const std::vector<PlacedScore> scores = objective(trials);
      for (std::size_t k = 0; k < active.size(); ++k) {
        if (!climbers[active[k]]->advance(scores[k], free)) {
          is_done[active[k]] = 1;
        }
      }
    }
  };
  // No climb depends on another within these rounds, so each group goes at its own pace.
  const auto in_groups = [&](Range rounds, double least_score) {
    const HostThreads& host = run.backend().host();
    const std::int64_t total = std::ssize(candidates);
    const std::int64_t groups =
        std::min<std::int64_t>({divide_up(total, kGroupClimbs), host.count(), kMostGroups});
    host.each(groups, [&](std::int64_t i) {
      take_rounds({total * i / groups, total * (i + 1) / groups}, rounds, least_score);
    });
  };
  const int end = limits.rounds + 1;
  const int grace = limits.hopeful_score > 0 ? std::min(kRoundsOfGrace, end) : end;
  in_groups({0, grace}, -HUGE_VAL);
  if (grace < end && !candidates.empty()) {
    const double best = std::ranges::max_element(candidates, {}, &Candidate::score)->score;
    in_groups({grace, end}, std::min(limits.hopeful_score * best, best));
  }
}

}  // namespace ninefold
