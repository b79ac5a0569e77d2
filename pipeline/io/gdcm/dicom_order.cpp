#include "pipeline/io/gdcm/dicom_order.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "pipeline/io/base/refuse.h"

namespace ninefold::io::gdcm_side {
namespace {

using Places = std::vector<std::span<StackedSlice>>;

/// Magnitudes come first, since frame 0 is the one that is registered.
double component_rank(const FrameTags& tags) {
  const std::string stated =
      tags.holder(tag::frame_type_group, tag::complex_component).text(tag::complex_component);
  const std::string image_type = stated + '\\' + tags.top.text(tag::image_type);
  for (const std::string_view word : split(image_type, "\\ ")) {
    const std::array ranks = {"M MAGNITUDE", "R REAL", "I IMAGINARY", "P PHASE"};
    const auto found =
        std::ranges::find_if(ranks, [&](const char* words) { return is_one_of(word, words); });
    if (found != ranks.end()) {
      return static_cast<double>(found - ranks.begin());
    }
  }
  return 0;
}

/// The same order as the dates and times have, with no zone. Each is 0 if it is absent.
std::array<double, 2> acquisition_moment(const FrameTags& tags) {
  constexpr std::size_t kDateLetters = 8;
  std::string text = tags.own.first(tag::content_group).text(tag::frame_date_time);
  if (text.size() <= kDateLetters) {
    return {tags.top.number(tag::acquisition_date, 0), tags.top.number(tag::acquisition_time, 0)};
  }
  text = text.substr(0, text.find_first_of("+-", kDateLetters));
  return {to_number(text.substr(0, kDateLetters)).value_or(0),
          to_number(text.substr(kDateLetters)).value_or(0)};
}

std::array<double, 4> diffusion_of(const FrameTags& tags) {
  const Tags& top = tags.top;
  const Tags holder = tags.holder(tag::diffusion_group, tag::b_value);
  const Tags direction = holder.has(tag::gradient_group) ? holder.first(tag::gradient_group) : top;
  std::array<double, 4> diffusion = {
      holder.has(tag::b_value) ? holder.binary<double>(tag::b_value)
                               : top.binary<float>(top.place_of(tag::philips_b_value)),
      direction.binary<double>(tag::gradient, 0), direction.binary<double>(tag::gradient, 1),
      direction.binary<double>(tag::gradient, 2)};
  std::ranges::replace_if(diffusion, [](double value) { return !std::isfinite(value); }, 0);
  return diffusion;
}

bool same_diffusion(const StackedSlice& a, const StackedSlice& b) {
  constexpr double kTolerance = 0.02;
  const Eigen::Vector4d one(a.slice.key.diffusion.data());
  const Eigen::Vector4d other(b.slice.key.diffusion.data());
  return std::abs(one[0] - other[0]) <= kTolerance * std::abs(one[0]) &&
         (one - other).tail<3>().isZero(kTolerance);
}

[[noreturn]] void refuse_order(const fs::path& path, std::string_view cause) {
  refuse(path,
         "its slice positions are repeated, and it is unclear which slices form a volume: {}. "
         "Export the series again with all its files and private tags, or convert it with dcm2niix",
         cause);
}

/// A label that tells a position's slices apart must be the same throughout each volume.
void require_matching_labels(const Places& places, const fs::path& path) {
  const std::span<StackedSlice> first = places.front();
  for (std::size_t i = 0; i < FrameKey().labels.size(); ++i) {
    const auto label = [i](const StackedSlice& stacked) { return stacked.slice.key.labels.at(i); };
    const auto divides = [&](std::span<StackedSlice> place) {
      return std::ranges::adjacent_find(place, std::not_equal_to(), label) != place.end();
    };
    const auto matches = [&](std::span<StackedSlice> place) {
      return std::ranges::equal(place, first, {}, label, label);
    };
    if (std::ranges::any_of(places, divides) && !std::ranges::all_of(places, matches)) {
      refuse_order(path, "the positions do not all have the same time points or gradients");
    }
  }
}

/// Where the numbering mixes b-values or gradients, they decide. The volumes then take the order
/// that they have on average.
void regroup_by_diffusion(const Places& places, const fs::path& path) {
  const std::vector<StackedSlice> volumes(places.front().begin(), places.front().end());
  const auto volume_of = [&](const StackedSlice& stacked) {
    return static_cast<std::size_t>(
        std::ranges::find_if(volumes, [&](auto& v) { return same_diffusion(v, stacked); }) -
        volumes.begin());
  };
  std::vector<std::size_t> rank_sums(volumes.size());
  for (const std::span<StackedSlice> place : places) {
    std::vector<bool> seen(volumes.size());
    for (std::size_t rank = 0; rank < place.size(); ++rank) {
      const std::size_t volume = volume_of(place[rank]);
      if (volume == volumes.size() || seen[volume]) {
        refuse_order(path,
                     "their numbers mix b-values or gradients, which do not settle it either");
      }
      seen[volume] = true;
      rank_sums[volume] += rank;
    }
  }
  for (const std::span<StackedSlice> place : places) {
    std::ranges::sort(place, {}, [&](const StackedSlice& stacked) {
      const std::size_t volume = volume_of(stacked);
      return std::pair(rank_sums[volume], volume);
    });
  }
}

/// Where only instance numbers tell two volumes apart, they must follow a plan: either one step
/// leads from each slice to its successor, or one volume is numbered before the other.
void require_regular_numbers(const Places& places, std::size_t frame, const fs::path& path) {
  const auto earlier = [&](std::span<StackedSlice> at) { return at[frame - 1].slice.key.instance; };
  const auto later = [&](std::span<StackedSlice> at) { return at[frame].slice.key.instance; };
  const auto step = [&](std::span<StackedSlice> at) { return later(at) - earlier(at); };
  bool numbers_decide = false;
  for (const std::span<StackedSlice> place : places) {
    const StackedSlice& a = place[frame - 1];
    const StackedSlice& b = place[frame];
    if (a.file != b.file && a.slice.key.labels == b.slice.key.labels &&
        a.slice.key.times == b.slice.key.times && same_diffusion(a, b)) {
      if (step(place) == 0) {
        refuse_order(path, "no time, echo or number tells them apart");
      }
      numbers_decide = true;
    }
  }
  const bool even = std::ranges::adjacent_find(places, std::not_equal_to(), step) == places.end();
  const bool apart =
      earlier(std::ranges::max(places, {}, earlier)) < later(std::ranges::min(places, {}, later));
  if (numbers_decide && !even && !apart) {
    refuse_order(path, "only their instance numbers differ, and those follow no plan");
  }
}

}  // namespace

// The slices at one position are ordered by the first of these that differs:
// 1. magnitude, real, imaginary, phase;
// 2. nuclear medicine's frame vectors, and the temporal position;
// 3. Philips' diffusion order, b-value and gradient numbers, spin label and phase number;
// 4. PET's image index and reference time, the acquisition number, the echo, the acquisition time,
//    the trigger time, the inversion time and the dimension indices;
// 5. the instance number, and the place in a multi-frame file.
FrameKey frame_key(const FrameTags& tags, std::size_t frame) {
  const Tags& top = tags.top;
  const Tags content = tags.own.first(tag::content_group);
  const Tags single = tags.single();
  const auto philips = [&](const tag::Private& which) {
    return single.number(single.place_of(which), 0);
  };
  const auto nuclear = [&](tag::Code vector) {
    return static_cast<double>(top.binary<std::uint16_t>(vector, frame));
  };
  const auto time_point = static_cast<double>(content.count(tag::temporal_index));
  const std::string spin_label = single.text(single.place_of(tag::philips_spin_label));
  const auto [date, time] = acquisition_moment(tags);

  FrameKey key;
  key.labels = {component_rank(tags),
                nuclear(tag::energy_vector),
                nuclear(tag::detector_vector),
                nuclear(tag::phase_vector),
                nuclear(tag::rotation_vector),
                nuclear(tag::interval_vector),
                nuclear(tag::time_slot_vector),
                single.number(tag::temporal_position, time_point + nuclear(tag::time_slice_vector)),
                philips(tag::philips_diffusion_order),
                philips(tag::philips_b_number),
                philips(tag::philips_gradient_number),
                spin_label.starts_with('L') ? 1.0 : 0.0,
                philips(tag::philips_phase)};
  key.times = {static_cast<double>(top.count(tag::image_index)),
               top.number(tag::reference_time, 0),
               top.number(tag::acquisition_number, 0),
               single.number(tag::echo_number, 0),
               top.number(tag::echo_time,
                          tags.own.first(tag::echo_group).binary<double>(tag::effective_echo_time)),
               date,
               time,
               top.number(tag::trigger_time,
                          tags.own.first(tag::cardiac_group).binary<double>(tag::trigger_delay)),
               top.number(tag::inversion_time, 0)};
  for (std::size_t i = 0; i < content.bytes(tag::dimension_indices).size() / 4; ++i) {
    key.times.push_back(content.binary<std::uint32_t>(tag::dimension_indices, i));
  }
  std::ranges::replace_if(key.times, [](double value) { return !std::isfinite(value); }, 0);
  key.instance = top.number(tag::instance_number, 0);
  key.diffusion = diffusion_of(tags);
  return key;
}

void order_frames(const Places& places, const fs::path& path) {
  if (places.size() < 2 || places.front().size() < 2) {
    return;
  }
  for (const std::span<StackedSlice> place : places) {
    std::ranges::sort(place, {}, [](const StackedSlice& stacked) {
      const FrameKey& key = stacked.slice.key;
      return std::tie(key.labels, key.times, key.instance, stacked.slice.first_pixel, key.diffusion,
                      stacked.file);
    });
  }
  if (!std::ranges::all_of(places, [&](std::span<StackedSlice> place) {
        return std::ranges::equal(places.front(), place, same_diffusion);
      })) {
    regroup_by_diffusion(places, path);
  }
  require_matching_labels(places, path);
  for (std::size_t frame = 1; frame < places.front().size(); ++frame) {
    require_regular_numbers(places, frame, path);
  }
}

}  // namespace ninefold::io::gdcm_side
