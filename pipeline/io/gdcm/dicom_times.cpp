#include "pipeline/io/gdcm/dicom_times.h"

#include <chrono>
#include <cmath>

namespace ninefold::io::gdcm_side {
namespace {

/// From YYYYMMDD and HHMMSS.FFFFFF, of which the end may be left out.
double seconds_at(std::string date, std::string time) {
  std::erase(date, '.');
  std::erase(time, ':');
  const auto part = [](std::string_view text, std::size_t at, std::size_t count) {
    return std::clamp(to_number(text.substr(std::min(at, text.size()), count)).value_or(0), 0.0,
                      9999.0);
  };
  const auto day =
      std::chrono::year(int(part(date, 0, 4))) / int(part(date, 4, 2)) / int(part(date, 6, 2));
  const double days = day.ok() ? double(std::chrono::sys_days(day).time_since_epoch().count()) : 0;
  return (((((days * 24) + part(time, 0, 2)) * 60) + part(time, 2, 2)) * 60) + part(time, 4, 9);
}

}  // namespace

SliceTimes slice_times(const FrameTags& tags) {
  const Tags& top = tags.top;
  const Tags content = tags.own.first(tag::content_group);
  std::string moment = content.text(tag::frame_date_time);
  moment = moment.substr(0, moment.find_first_of("+-"));
  const bool counts_events = is_one_of(top.text(tag::modality), "PT NM");
  const double duration_ms =
      top.number(tag::frame_duration, content.binary<double>(tag::enhanced_duration));
  const double trigger_ms = top.number(
      tag::trigger_time, tags.own.first(tag::cardiac_group).binary<double>(tag::trigger_delay));
  return {.start_s = moment.size() > 8 ? seconds_at(moment.substr(0, 8), moment.substr(8))
                                       : seconds_at(top.text(tag::acquisition_date),
                                                    top.text(tag::acquisition_time)),
          .duration_s = counts_events ? duration_ms / 1e3 : 0,
          .trigger_s = trigger_ms / 1e3,
          .reference_s = top.number(tag::reference_time, 0) / 1e3};
}

std::optional<double> frame_step_s(std::span<const SliceTimes> frames, double stated_s) {
  constexpr double kEvenWithinSteps = 0.05;
  const SliceTimes& first = frames.front();
  if (std::ranges::any_of(frames, [&](const SliceTimes& frame) {
        return std::abs(frame.duration_s - first.duration_s) > kEvenWithinSteps * first.duration_s;
      })) {
    return std::nullopt;
  }
  for (const auto clock :
       {&SliceTimes::start_s, &SliceTimes::trigger_s, &SliceTimes::reference_s}) {
    const auto lie_apart = [&](double step_s, double within_s) {
      return std::ranges::all_of(frames, [&](const SliceTimes& frame) {
        return std::abs(frame.*clock - first.*clock - (step_s * double(&frame - &first))) <=
               within_s;
      });
    };
    if (lie_apart(0, 0)) {
      continue;
    }
    const bool is_rounded =
        std::ranges::all_of(frames, [](double s) { return s == std::floor(s); }, clock);
    const double mean_s = (frames.back().*clock - first.*clock) / double(frames.size() - 1);
    if (stated_s > 0.5 * mean_s &&
        lie_apart(stated_s, std::max(kEvenWithinSteps * stated_s, is_rounded ? 0.99 : 0))) {
      return stated_s;
    }
    return lie_apart(mean_s, kEvenWithinSteps * mean_s) ? std::optional(mean_s) : std::nullopt;
  }
  return stated_s;
}

}  // namespace ninefold::io::gdcm_side
