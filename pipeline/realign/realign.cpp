#include "pipeline/realign/realign.h"

#include <algorithm>
#include <numeric>

#include "pipeline/notes.h"
#include "pipeline/realign/eddy.h"
#include "pipeline/realign/frame_verdict.h"
#include "pipeline/realign/gaps.h"
#include "pipeline/realign/target.h"
#include "pipeline/scan/valid_grid.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace series {
namespace {

constexpr double kHeldBytes = 128e6;  // Of frames, at a time.
constexpr double kSampleFrames = 24;  // More make the average no better.
constexpr double kBatchFrames = 24;
/// Where most poses are less certain than this, in voxels, or score less, it pays to work harder.
constexpr double kEasyUncertainty = 0.025;
constexpr double kEasyScore = 0.75;

/// As many frames as may be held, between these limits.
std::int64_t frames_within(const Series& series, double least, double most) {
  const double fitting =
      kHeldBytes / sizeof(float) / static_cast<double>(series.grid.voxel_count());
  return std::min(series.count, static_cast<std::int64_t>(std::clamp(fitting, least, most)));
}

std::vector<Image> read(Run& run, const Series& series, std::span<const std::int64_t> indices) {
  std::vector<Image> images;
  for (const std::int64_t index : indices) {
    run.check_stop();
    const Image image = series.frame(index);
    if (image.grid().size != series.grid.size) {
      throw InputError(formatted("frame {} is not the size of the series' grid", index));
    }
    images.emplace_back(series.grid, std::shared_ptr<const float>(std::make_shared<Image>(image),
                                                                  image.voxels().data()));
  }
  return images;
}

std::vector<Picture> pictures_of(Backend& backend, std::vector<Image> images,
                                 const std::optional<Gaps>& gaps) {
  std::vector<Picture> pictures;
  pictures.reserve(images.size());
  for (Image& image : images) {
    pictures.push_back({std::move(image), {}});
  }
  backend.host().each(std::ssize(pictures), [&](std::int64_t i) {
    Picture& picture = pictures[i] = picture_of(pictures[i].image);
    if (gaps) {
      picture.image = gaps->filled(picture.image);
    }
  });
  return pictures;
}

std::vector<PreparedFrame> frames_on(Backend& backend, const Ladder& ladder,
                                     std::span<const std::int64_t> indices,
                                     std::vector<Picture> pictures) {
  std::vector<PreparedFrame> frames;
  frames.reserve(pictures.size());
  for (const Picture& picture : pictures) {
    frames.push_back({0, picture, {}});
  }
  backend.host().each(std::ssize(frames), [&](std::int64_t i) {
    frames[i] = frame_on(backend, ladder, indices[i], std::move(pictures[i]));
  });
  return frames;
}

/// The frames that a first pass has placed, their average, and how they can move.
struct Model {
  Average average;
  Tracker::Poses found;
  Freedom freedom = {};
  Eddy eddy = Eddy::off;
};

/// By the two frames that fit best, but for the one that they were fitted to.
std::vector<Step> blind_steps_of(Run& run, const Average& average,
                                 std::span<const PreparedFrame> sample,
                                 std::span<const Tracked> tracked, const PreparedFrame& first) {
  std::vector<std::pair<double, Start>> ranked;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (const auto& fit = tracked[i].fit; fit && &sample[i] != &first) {
      ranked.push_back({-merit(*fit), {&sample[i], fit->frame_from_average}});
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Start>::first);
  std::vector<Start> best;
  for (std::size_t i = 0; i < std::min<std::size_t>(ranked.size(), 2); ++i) {
    best.push_back(ranked[i].second);
  }
  return blind_steps(run.backend(), average, best);
}

/// Starts from one frame, and averages those that match it. Unless that was easy, it does so again
/// from their average.
Model build_model(Run& run, const Ladder& ladder, std::span<const PreparedFrame> sample,
                  const PreparedFrame& first) {
  Model model{Average(run.backend(), ladder, std::vector<Average::Member>{{&first}}, 1),
              {{first.index, Affine::Identity()}}};
  std::vector<Average::Member> members;
  const double easy_mm = kEasyUncertainty * ladder.levels.front().pitch_mm;
  for (int round = 0; round < 2; ++round) {
    const bool is_lost = round > 0 && 2 * members.size() <= sample.size();
    const auto track = [&](bool searches) {
      return Tracker(run, model.average, model.freedom, model.found)
          .track(sample, searches ? Tracker::Search::in_doubt : Tracker::Search::never);
    };
    std::vector<Tracked> tracked = track(is_lost);
    if (round == 0 && !blind_steps_of(run, model.average, sample, tracked, first).empty()) {
      // A frame at a wrong pose is blind too, so a search has its say first.
      model.freedom.blind = blind_steps_of(run, model.average, sample, track(true), first);
      tracked = track(true);
    }
    const std::vector<FrameMotion> judged = judge_frames(tracked, ladder);
    members.clear();
    std::size_t easy = 0;
    for (std::size_t i = 0; i < sample.size(); ++i) {
      const FrameMotion& frame = judged[i];
      if ((frame.verdict == Verdict::confident && !tracked[i].is_outdone) || &sample[i] == &first) {
        members.push_back({&sample[i], frame.moving_from_fixed});
        model.found[sample[i].index] = frame.moving_from_fixed;
        easy += frame.uncertainty_mm < easy_mm && frame.score > kEasyScore ? 1 : 0;
      }
    }
    const bool is_easy = 2 * easy > sample.size();
    model.average = Average(run.backend(), ladder, members, is_easy ? 1 : 2);
    run.tick((round + 1.0) / 2);
    if (is_easy) {
      break;
    }
  }
  return model;
}

/// Frees the strains, and averages the frames again without theirs.
void undistort(Run& run, const Series& series, std::span<const PreparedFrame> sample,
               Model& model) {
  constexpr std::size_t kTried = 8;
  const Ladder& ladder = model.average.ladder();
  std::vector<Vector3> gradients;
  std::vector<Start> weighted;
  for (const PreparedFrame& frame : sample) {
    if (!gradients.emplace_back(series.gradients[frame.index]).isZero(0) &&
        model.found.contains(frame.index) && weighted.size() < kTried) {
      weighted.push_back({&frame, model.found[frame.index]});
    }
  }
  model.eddy = series.eddy == Eddy::automatic
                   ? likeliest_phase_axis(run.backend(), model.average, model.freedom, weighted)
                   : series.eddy;
  const Vector3 phase = model.freedom.phase.emplace(phase_direction(series.grid, model.eddy));
  const std::vector<Tracked> tracked =
      Tracker(run, model.average, model.freedom, model.found).track(sample, Tracker::Search::never);
  std::vector<FrameMotion> judged = judge_frames(tracked, ladder);
  separate_eddy_currents(tracked, gradients, ladder, phase, judged);
  std::vector<Average::Member> members;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (judged[i].verdict == Verdict::confident && !tracked[i].is_outdone) {
      members.push_back({&sample[i], model.found[sample[i].index] = judged[i].moving_from_fixed});
    }
  }
  if (!members.empty()) {
    model.average = Average(run.backend(), ladder, members, model.average.lattices());
  }
}

/// Spread through the series. `wanted` takes the place of the nearest.
std::vector<std::int64_t> sample_of(const Series& series, std::optional<std::int64_t> wanted) {
  std::vector<std::int64_t> indices(frames_within(series, 6, kSampleFrames));
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    indices[i] = (2 * i + 1) * series.count / (2 * std::ssize(indices));
  }
  if (wanted) {
    *std::ranges::min_element(indices, {}, [&](std::int64_t i) { return std::abs(i - *wanted); }) =
        *wanted;
  }
  return indices;
}

/// Along a blind direction, a frame may have moved at least as far as was tried.
void admit_blindness(const Ladder& ladder, std::span<FrameMotion> frames) {
  for (FrameMotion& frame : frames) {
    if (frame.uncertainty_mm) {
      frame.uncertainty_mm = std::hypot(*frame.uncertainty_mm, probe_mm(ladder));
    }
    if (frame.verdict == Verdict::confident) {
      frame.verdict = Verdict::ambiguous;
      frame.reasons = {make_note("imprecise")};
    }
  }
}

std::optional<std::int64_t> first_unweighted(const Series& series,
                                             std::span<const FrameMotion> frames) {
  for (std::int64_t i = 0; i < series.count; ++i) {
    if (series.gradients[i].isZero(0) && frames[i].verdict == Verdict::confident) {
      return i;
    }
  }
  return std::nullopt;
}

/// The frame that a mask is drawn on, if that is known ahead.
std::optional<std::int64_t> frame_of_mask(const Series& series, const Reference& reference) {
  if (!reference.mask) {
    return std::nullopt;
  }
  if (const auto* index = std::get_if<std::int64_t>(&reference.target)) {
    return *index;
  }
  const auto unweighted =
      std::ranges::find_if(series.gradients, [](const Vector3& own) { return own.isZero(0); });
  return std::holds_alternative<Reference::Typical>(reference.target) &&
                 has_eddy_currents(series) && unweighted != series.gradients.end()
             ? std::optional(unweighted - series.gradients.begin())
             : std::nullopt;
}

Realignment realign_frames(Run& run, const Series& series, const Reference& reference) {
  Backend& backend = run.backend();
  run.begin("reference");
  // The average takes its pose from its first frame, so that is the one that a mask is drawn on.
  const std::optional<std::int64_t> named = frame_of_mask(series, reference);
  std::vector<std::int64_t> indices = sample_of(series, named);
  std::vector<Image> images = read(run, series, indices);
  const std::optional<Gaps> gaps = Gaps::in(images);
  std::vector<Picture> pictures = pictures_of(backend, std::move(images), gaps);
  std::optional<std::size_t> typical = most_typical(pictures);
  if (!typical) {
    throw InputError("the frames are blank: there is nothing to align");
  }
  for (std::size_t i = 0; named && i < indices.size(); ++i) {
    typical = indices[i] == *named && pictures[i].window ? i : *typical;
  }
  Ladder ladder =
      ladder_for(backend, pictures[*typical], gaps ? std::optional(gaps->measured()) : std::nullopt,
                 mask_on(pictures[*typical], reference, run));
  ladder.skips_dim_tissue = has_eddy_currents(series) && !reference.mask;
  Realignment made;
  made.grid = series.grid;
  made.reference_frame = indices[*typical];
  made.radius_mm = reference.mask
                       ? measure_anatomy({pictures[*typical].image, ladder.measured}).radius_mm
                       : ladder.radius_mm;
  std::vector<PreparedFrame> frames = frames_on(backend, ladder, indices, std::move(pictures));
  Model model = build_model(run, ladder, frames, frames[*typical]);
  if (has_eddy_currents(series)) {
    undistort(run, series, frames, model);
  }

  run.begin("frames");
  Tracker tracker(run, model.average, model.freedom, model.found);
  std::vector<Tracked> tracked;
  const std::int64_t batch = frames_within(series, 2, kBatchFrames);
  for (std::int64_t first = 0; first < series.count; first += batch) {
    frames.clear();
    indices.resize(std::min(batch, series.count - first));
    std::iota(indices.begin(), indices.end(), first);
    frames =
        frames_on(backend, ladder, indices, pictures_of(backend, read(run, series, indices), gaps));
    std::ranges::copy(tracker.track(frames, Tracker::Search::in_doubt),
                      std::back_inserter(tracked));
    run.tick(static_cast<double>(tracked.size()) / static_cast<double>(series.count));
  }
  made.frames = judge_frames(tracked, ladder);
  if (const auto& phase = model.freedom.phase) {
    separate_eddy_currents(tracked, series.gradients, ladder, *phase, made.frames);
    made.eddy = model.eddy;
    made.reference_frame = first_unweighted(series, made.frames).value_or(*made.reference_frame);
  }
  if (!model.freedom.blind.empty()) {
    admit_blindness(ladder, made.frames);
  }
  count_from(reference, run, model.average, made);
  judge_series(made);
  return made;
}

void check_gradients(const Series& series) {
  const std::vector<Vector3>& gradients = series.gradients;
  if (!gradients.empty() &&
      (std::ssize(gradients) != series.count ||
       !std::ranges::all_of(gradients, [](const Vector3& own) { return own.allFinite(); }))) {
    throw InputError(formatted(
        "the series needs a finite gradient for each of its {} frames, or none", series.count));
  }
  if (series.eddy > Eddy::off && !has_eddy_currents(series)) {
    throw InputError(
        "--eddy needs a gradient table with diffusion-weighted frames, and this series has none. "
        "Name one with --bvec and --bval, or leave --eddy out");
  }
}

}  // namespace

bool has_eddy_currents(const Series& series) {
  return series.eddy != Eddy::off &&
         std::ranges::any_of(series.gradients, [](const Vector3& own) { return !own.isZero(0); });
}

}  // namespace series

void validate(std::int64_t frame_count, const Reference& reference) {
  if (frame_count < 2) {
    throw InputError("a series needs two frames or more. To align two scans, use register");
  }
  const auto* index = std::get_if<std::int64_t>(&reference.target);
  if (index != nullptr && (*index < 0 || *index >= frame_count)) {
    throw InputError(
        formatted("--reference must be a frame from 0 to {}, not {}", frame_count - 1, *index));
  }
}

Realignment realign(Backend& backend, const Series& series, const Reference& reference,
                    const Monitor& monitor) {
  validate(series.count, reference);
  if (const Size3 size = checked(series.grid).size; std::ranges::min(size) < kBlockEdge) {
    throw InputError(formatted("frames of {} x {} x {} are too thin: each axis needs {} voxels",
                               size[0], size[1], size[2], kBlockEdge));
  }
  series::check_gradients(series);
  Series scaled = series;  // So that the strongest gradient is 1.
  double strongest = DBL_MIN;
  for (const Vector3& gradient : series.gradients) {
    strongest = std::max(strongest, gradient.norm());
  }
  for (Vector3& gradient : scaled.gradients) {
    gradient /= strongest;
  }
  Run run(backend, monitor);
  Realignment made = series::realign_frames(run, scaled, reference);
  made.device = backend.name();
  made.seconds = run.finish();
  return made;
}

}  // namespace ninefold
