#include "pipeline/jobs/series/series_input.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/image/kept_frames.h"
#include "pipeline/io/image/read_ahead.h"
#include "pipeline/report/json.h"
#include "transforms/corners.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {
namespace {

void require_same_grid(const OpenedInput& first, const OpenedInput& other) {
  constexpr double kHeaderRounding = 0.01;  // In voxels.
  const Grid& grid = first.header().grid;
  const Grid& own = other.header().grid;
  const auto sizes = [](const Grid& of) {
    return formatted("{} x {} x {}", of.size[0], of.size[1], of.size[2]);
  };
  const double gap_mm = largest_gap_mm(grid, own.world_from_index);
  if (own.size != grid.size || gap_mm > kHeaderRounding * grid.spacing_mm().minCoeff()) {
    io::refuse(
        other.name(),
        "it is not on the same grid as {}: {}. The frames of a series share one grid. "
        "Resample it with `ninefold apply`, or align separate scans with `ninefold template`",
        first.name().string(),
        own.size == grid.size ? formatted("its voxels lie up to {:.3g} mm from those", gap_mm)
                              : formatted("it has {} voxels, not {}", sizes(own), sizes(grid)));
  }
}

/// Of the last part, and those before it.
void require_one_patient(std::span<const OpenedInput> parts) {
  for (const OpenedInput& earlier : parts.first(parts.back().header().dicom ? parts.size() : 0)) {
    if (io::different_patient(earlier.header().dicom, parts.back().header().dicom)) {
      io::refuse(
          parts.back().name(),
          "it names another patient than {}, and a series is of one. If they are one all the "
          "same, convert both to NIfTI first",
          earlier.name().string());
    }
  }
}

/// What the BIDS sidecar of an image's stem says. A file that is absent or not JSON says nothing.
struct BidsFacts {
  std::optional<int> phase_axis;  ///< Of the voxels, from 0.
  std::optional<double> echo_time_s;
};

BidsFacts bids_facts(const std::filesystem::path& image) {
  std::filesystem::path name = image;
  if (name.extension() == ".gz") {
    name.replace_extension();
  }
  std::error_code absent;
  if (name.extension() != ".nii" || !is_regular_file(name.replace_extension(".json"), absent)) {
    return {};
  }
  const report::Json json = report::Json::parse(std::ifstream(name), nullptr, false);
  BidsFacts facts;
  // dcm2niix writes the first where it cannot tell the polarity.
  for (const char* key : {"PhaseEncodingAxis", "PhaseEncodingDirection"}) {
    if (const auto found = json.find(key); found != json.end() && found->is_string()) {
      if (const char axis = *found->get<std::string>().c_str(); axis >= 'i' && axis <= 'k') {
        facts.phase_axis = axis - 'i';
      }
    }
  }
  if (const auto found = json.find("EchoTime"); found != json.end() && found->is_number()) {
    facts.echo_time_s = found->get<double>();
  }
  return facts;
}

/// Its echo times, or else the echo that BIDS or dcm2niix have put in its name.
std::vector<double> echoes_of(const OpenedInput& part) {
  if (const io::Identity& dicom = part.header().dicom) {
    return dicom->echo_times_ms;
  }
  if (const auto time_s = bids_facts(part.name()).echo_time_s) {
    return {1000 * *time_s};
  }
  const std::string name = part.name().filename().string();
  for (const std::string_view mark : {"_echo-", "_e"}) {
    for (auto at = name.find(mark); at != std::string::npos; at = name.find(mark, at + 1)) {
      const std::size_t first = at + mark.size();
      const std::size_t end = name.find_first_not_of("0123456789", first);
      if (end > first && end - first < (mark == "_e" ? 2 : 3) &&
          (name[end] == '_' || name[end] == '.')) {
        return {std::stod(name.substr(first, end - first))};
      }
    }
  }
  return {};
}

/// Echoes that were acquired side by side have as many frames each. One volume of each echo is a
/// series, and so are diffusion shells, or visits, with echo times of their own.
void refuse_echoes(std::span<const OpenedInput> parts) {
  constexpr double kSameEcho = 1.05;
  std::map<double, double> frames;  // Of each echo.
  const OpenedInput* second = nullptr;
  for (const OpenedInput& part : parts) {
    if (!part.header().annotations.diffusion.empty() || table_beside(part.name(), "bvec")) {
      return;
    }
    const std::vector<double> echoes = echoes_of(part);
    for (const double echo : echoes) {
      const auto near = frames.lower_bound(echo / kSameEcho);
      frames[near != frames.end() && near->first <= echo * kSameEcho ? near->first : echo] +=
          static_cast<double>(part.header().frames) / static_cast<double>(echoes.size());
    }
    second = second == nullptr && frames.size() > 1 ? &part : second;
  }
  const auto is_one_of_equals = [&](const auto& echo) {
    return echo.second > 1 && std::abs(echo.second - frames.begin()->second) < 1;
  };
  if (second != nullptr && std::ranges::all_of(frames, is_one_of_equals)) {
    io::refuse(second->name(),
               "it brings another echo into the series, and echoes do not follow one another in "
               "time. With a file for each echo, as dcm2niix writes them, realign the first, and "
               "move each other one with `ninefold apply ECHO -t transforms.tfm`");
  }
}

/// As a shell lists vol1, vol10, vol2.
std::optional<Note> order_warning(std::span<const OpenedInput> parts) {
  const auto by_number = [](const OpenedInput& one, const OpenedInput& other) {
    return strverscmp(one.name().c_str(), other.name().c_str()) < 0;
  };
  const auto odd = std::ranges::is_sorted_until(parts, by_number);
  const auto text = [](const OpenedInput& part) { return part.name().string(); };
  if (odd == parts.end() || !std::ranges::is_sorted(parts, {}, text)) {
    return std::nullopt;
  }
  return file_note("frame_order", odd->name(), {{"earlier", odd[-1].name().filename().string()}});
}

}  // namespace

SeriesInput::SeriesInput(std::span<const ImageFile> images) {
  if (images.empty()) {
    throw InputError("the series has no frames");
  }
  // A pattern may name both halves of a pair of files, or each file of one DICOM series.
  std::set<std::filesystem::path> companions;
  const auto whole = [](const auto& path) { return absolute(path).lexically_normal(); };
  for (const ImageFile& image : images) {
    if (!image.memory && companions.contains(whole(image.path))) {
      continue;
    }
    const OpenedInput& part = parts_.emplace_back(image);
    require_same_grid(parts_.front(), part);
    require_one_patient(parts_);
    add(part);
    for (const auto& file : part.header().files) {
      if (whole(file) != whole(image.path)) {
        companions.insert(whole(file));
      }
    }
  }
  refuse_echoes(parts_);
  if (const auto note = order_warning(parts_)) {
    header_.warnings.push_back(*note);
  }
}

void SeriesInput::add(const OpenedInput& part) {
  const io::ImageHeader& own = part.header();
  if (starts_.empty()) {
    starts_.push_back(0);
    header_ = own;
    return;
  }
  starts_.push_back(header_.frames);
  header_.frames += own.frames;
  header_.files.insert(header_.files.end(), own.files.begin(), own.files.end());
  header_.dicom = nullptr;
  // A single DICOM volume states only its own repetition time or duration.
  if (own.frame_step_s != header_.frame_step_s || (own.dicom && own.frames == 1)) {
    header_.annotations.has_frame_step = false;
  }
  if (own.type != header_.type || own.rescale != header_.rescale) {
    header_.type = io::VoxelType::float32;
    header_.rescale = {};
  }
  for (const Note& warning : own.warnings) {
    if (std::ranges::count(header_.warnings, warning.code, &Note::code) == 0) {
      header_.warnings.push_back(warning);
    }
  }
}

io::FrameSource SeriesInput::frames() const {
  const bool inflates = std::ranges::any_of(parts_, [](const OpenedInput& part) {
    return part.is_deflated() && part.header().frames > 1;
  });
  // All else waits for the inflating, so its thread does nothing besides.
  const io::FrameSource read = io::read_ahead(joined_frames(), header_);
  return inflates ? io::read_ahead(io::kept_frames(read, header_), header_) : read;
}

io::FrameSource SeriesInput::joined_frames() const {
  return [this, open = parts_.size(), source = io::FrameSource()](std::int64_t index) mutable {
    const std::size_t part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    if (part != open) {
      source = parts_[part].frames();
      open = part;
    }
    const io::ImageHeader& own = parts_[part].header();
    io::Voxels stored = source(index - starts_[part]);
    return own.type == header_.type && own.rescale == header_.rescale
               ? stored
               : io::as_floats(stored, own.rescale);
  };
}

std::optional<int> SeriesInput::phase_axis() const {
  if (const auto axis = bids_facts(parts_.front().name()).phase_axis) {
    return axis;
  }
  const unsigned from_one =
      (static_cast<unsigned char>(header_.annotations.slices.axes) >> 2U) & 3U;
  return from_one > 0 ? std::optional<int>(from_one - 1) : std::nullopt;
}

Gradients SeriesInput::gradients(const GradientFiles& named) const {
  if (parts_.size() == 1) {
    return read_gradients(header_, named);
  }
  io::ImageHeader unnamed = header_;
  unnamed.files.clear();
  unnamed.annotations.diffusion = {};
  Gradients all = read_gradients(unnamed, named);
  if (named.bvec && named.bval) {
    return all;
  }
  const auto join = [&](auto& list, const auto& more, std::size_t part) {
    const bool follows = std::ssize(list) == starts_[part];
    if (more.empty() ? !list.empty() : !follows) {
      io::refuse(parts_[part].name(),
                 "of it and the images before it, only some have a gradient table. Give one for "
                 "all the frames with --bvec and --bval");
    }
    list.insert(list.end(), more.begin(), more.end());
  };
  std::vector<Gradients> each;
  each.reserve(parts_.size());
  for (const OpenedInput& part : parts_) {
    each.push_back(read_gradients(part.header()));
  }
  const bool is_diffusion = !std::ranges::all_of(each, &Gradients::empty);
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    const io::ImageHeader& header = parts_[part].header();
    const bool is_due = is_diffusion || !header.annotations.diffusion.problem.empty();
    const Gradients own = each[part].empty() && is_due ? stated_gradients(header) : each[part];
    if (!named.bvec) {
      join(all.directions_lps, own.directions_lps, part);
    }
    if (!named.bval) {
      join(all.b_values, own.b_values, part);
    }
    all.files.insert(all.files.end(), own.files.begin(), own.files.end());
  }
  return all;
}

}  // namespace ninefold::jobs
