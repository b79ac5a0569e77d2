#include "pipeline/realign/tracker.h"

#include <algorithm>

#include "pipeline/realign/frame_verdict.h"
#include "pipeline/registration.h"
#include "transforms/pose.h"

namespace ninefold::series {

struct Tracker::Attempts {
  const PreparedFrame* frame = nullptr;
  Tracked best;
  std::vector<Affine> tried;

  [[nodiscard]] bool is_settled() const {
    return frame->levels.empty() || (best.fit && is_beyond_doubt(*best.fit) && !best.is_outdone);
  }
};

/// The nearest first.
std::vector<Affine> Tracker::neighbours(std::int64_t index) const {
  const auto after = found_.lower_bound(index);
  if (after == found_.begin()) {
    return {after->second};
  }
  const auto before = std::prev(after);
  if (after == found_.end()) {
    return {before->second};
  }
  return after->first - index < index - before->first ? std::vector{after->second, before->second}
                                                      : std::vector{before->second, after->second};
}

std::optional<Affine> Tracker::untried_start(const Attempts& attempts) const {
  const Ladder& ladder = average_->ladder();
  // The frame's own pose, if it has one, hides the next frame's from the first list.
  for (const std::int64_t index : {attempts.frame->index, attempts.frame->index + 1}) {
    for (const Affine& pose : neighbours(index)) {
      if (std::ranges::all_of(attempts.tried, [&](const Affine& earlier) {
            return rms_distance(pose, earlier, ladder.centre_mm, ladder.covariance_mm2) >
                   ladder.levels.back().pitch_mm / 2;
          })) {
        return pose;
      }
    }
  }
  return std::nullopt;
}

void Tracker::compare(std::vector<Attempts>& all) const {
  std::vector<Tracked> frames = recent_;
  std::ranges::transform(all, std::back_inserter(frames), &Attempts::best);
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    all[i].best.is_outdone = is_outdone(frames, std::ssize(recent_) + i);
  }
}

/// For those that are still in doubt. Each keeps its best fit.
void Tracker::try_last_start(std::vector<Attempts*> each, Reach reach) {
  run_->check_stop();
  std::erase_if(each, [](const Attempts* attempts) { return attempts->is_settled(); });
  std::vector<Start> starts(each.size());
  std::ranges::transform(each, starts.begin(), [](const Attempts* attempts) {
    return Start{attempts->frame, attempts->tried.back(), attempts->tried.front().linear()};
  });
  const std::vector<Fit> fits = fit(run_->backend(), *average_, freedom_, starts, reach);
  for (std::size_t i = 0; i < fits.size(); ++i) {
    std::optional<Fit>& best = each[i]->best.fit;
    if (!best || merit(fits[i]) > merit(*best)) {
      best = fits[i];
    }
    if (is_match(*best)) {
      found_[each[i]->frame->index] = best->frame_from_average;
    }
  }
}

/// False if no frame in doubt has a start left to try.
bool Tracker::try_neighbours(std::vector<Attempts>& all) {
  std::vector<Attempts*> each;
  std::vector<Attempts*> known;  // From an earlier average, and so nearly there.
  std::vector<Attempts*> others;
  for (Attempts& attempts : all) {
    if (const auto start = attempts.is_settled() ? std::nullopt : untried_start(attempts)) {
      const bool is_known = attempts.tried.empty() && found_.contains(attempts.frame->index);
      (is_known ? known : others).push_back(&attempts);
      each.push_back(&attempts);
      attempts.tried.push_back(*start);
    }
  }
  try_last_start(known, Reach::near);
  try_last_start(each, Reach::far);
  // Where contrast has changed, the blurred levels can lead away from a start that was right.
  try_last_start(others, Reach::near);
  return !each.empty();
}

void Tracker::search(Attempts& attempts) {
  Backend& backend = run_->backend();
  Options options;
  options.model.dof = 6;
  options.model.mirror = Mirror::off;
  options.search.effort = Effort::fast;
  try {
    prepared_ = prepared_ ? prepared_ : prepare(backend, average_->scan(backend));
    const auto frame =
        prepare(backend, {attempts.frame->picture.image, average_->ladder().measured});
    attempts.tried.push_back(
        register_scans(backend, *prepared_, *frame, options, run_->quiet()).moving_from_fixed);
  } catch (const InputError&) {
    return;  // The frame shows too little to search for, so its fit stands, to be judged.
  }
  attempts.best.was_searched = true;
  try_last_start({&attempts}, Reach::near);
}

/// Fits the frame again without this shading of its own.
void Tracker::unshade(Attempts& attempts, const Vector3& shading) {
  const Ladder& ladder = average_->ladder();
  const PreparedFrame& frame = *attempts.frame;
  std::optional<Fit>& best = attempts.best.fit;
  const Affine pose = best.value_or(Fit{}).frame_from_average;
  const PreparedFrame even =
      frame_on(run_->backend(), ladder, frame.index,
               without_shading(frame.picture, shading, pose * ladder.centre_mm));
  if (const Start start{&even, pose}; !even.levels.empty()) {
    const Fit again = fit(run_->backend(), *average_, freedom_, {&start, 1}, Reach::far).front();
    if (merit(again) > merit(best.value_or(Fit{})) && is_match(again)) {
      best = again;
      found_[frame.index] = again.frame_from_average;
    }
  }
}

void Tracker::heed_tones(std::vector<Attempts>& all) {
  std::vector<Tone> tones(all.size());
  run_->backend().host().each(std::ssize(all), [&](std::int64_t i) {
    if (const std::optional<Fit>& fit = all[i].best.fit) {
      tones[i] = gauge_.measure(all[i].frame->picture, fit->frame_from_average);
    }
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].best.contrast = tones[i].contrast;
    if (const std::optional<Vector3>& shading = tones[i].shading) {
      unshade(all[i], *shading);
    }
  }
}

std::vector<Tracked> Tracker::track(std::span<const PreparedFrame> frames, Search searching) {
  constexpr int kPatience = 6;  // After so many failures in a row, only every such frame is tried.
  std::vector<Attempts> all;
  for (const PreparedFrame& frame : frames) {
    all.push_back({&frame, {.fit = {}, .brightness = frame.picture.brightness}, {}});
  }
  const auto spread = [&] {
    compare(all);
    while (try_neighbours(all)) {
      compare(all);
    }
  };
  spread();
  for (Attempts& attempts : all) {
    // A search would land anywhere along a direction that the frames cannot tell.
    if (searching == Search::never || !freedom_.blind.empty() || attempts.frame->levels.empty()) {
      continue;
    }
    if (!attempts.is_settled() &&
        (failed_searches_ < kPatience || failed_searches_ % kPatience == 0)) {
      search(attempts);
      spread();
    }
    const Tracked& best = attempts.best;
    failed_searches_ =
        best.fit && is_match(*best.fit) && !best.is_outdone ? 0 : failed_searches_ + 1;
  }
  heed_tones(all);
  compare(all);
  recent_.resize(all.size());
  std::ranges::transform(all, recent_.begin(), &Attempts::best);
  return recent_;
}

}  // namespace ninefold::series
