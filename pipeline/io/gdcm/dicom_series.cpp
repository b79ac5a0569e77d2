// From a folder or one file to the files of one series.
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/gdcm/dicom.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

constexpr std::size_t kMaxFolderEntries = 500'000;

using Series = std::vector<DicomFile>;

/// In the order of their names. Hidden files, such as macOS's "._" twins, are left out.
std::vector<DicomFile> inspect_folder(const fs::path& folder, bool nested) {
  std::vector<fs::path> paths;
  std::size_t seen = 0;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    if (++seen > kMaxFolderEntries) {
      refuse(folder, "it holds more than {} files, which is the limit. Name the series' own folder",
             kMaxFolderEntries);
    }
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || !nested) {
      entry.disable_recursion_pending();
    }
    if (std::error_code error; !hidden && entry->is_regular_file(error)) {
      paths.push_back(entry->path());
    }
  }
  std::ranges::sort(paths);
  std::vector<std::optional<DicomFile>> found(paths.size());
  tbb::parallel_for(std::size_t{0}, paths.size(),
                    [&](std::size_t i) { found[i] = inspect_dicom(paths[i]); });
  std::vector<DicomFile> files;
  for (auto& file : found) {
    if (file) {
      files.push_back(*std::move(file));
    }
  }
  return files;
}

[[noreturn]] void refuse_file(const DicomFile& file) {
  if (file.damaged) {
    require_readable(file.path);
    refuse_damaged(file.path, "it is a DICOM file that is truncated or corrupt");
  }
  refuse(file.path, "{}", file.problem);
}

std::int64_t slice_count(const Series& series) {
  std::int64_t count = 0;
  for (const DicomFile& file : series) {
    count += file.planes;
  }
  return count;
}

bool is_scan(const Series& series) {
  return slice_count(series) > 1 && !std::ranges::all_of(series, &DicomFile::ancillary);
}

std::string listing(const std::vector<Series>& all) {
  std::string text;
  for (const Series& series : all) {
    const DicomFile& file = series.front();
    const bool readable = std::ranges::any_of(series, &DicomFile::is_readable);
    text += formatted("\n  {:>4}  {}, {} slices{}, UID {}", file.series_number, file.description,
                      slice_count(series), readable ? "" : " that cannot be read", file.series_uid);
  }
  return text;
}

bool is_nameless(const DicomFile& file) { return file.damaged && file.series_uid.empty(); }

/// The series with images, readable or not, by number.
std::vector<Series> group_series(const std::vector<DicomFile>& files) {
  std::map<std::pair<std::string, double>, Series> by_identity;
  for (const DicomFile& file : files) {
    // A file that was cut before its series' number would otherwise start a series of its own.
    const bool unnumbered = file.damaged && file.series_number.empty();
    if (file.planes > 0 && !is_nameless(file) && !unnumbered) {
      by_identity[{file.series_uid, to_number(file.series_number).value_or(0)}].push_back(file);
    }
  }
  std::vector<Series> all;
  all.reserve(by_identity.size());
  for (auto& [identity, series] : by_identity) {
    all.push_back(std::move(series));
  }
  std::ranges::stable_sort(all, {}, [](const Series& series) {
    return to_number(series.front().series_number).value_or(0);
  });
  return all;
}

bool is_named(const DicomFile& file, const std::string& choice) {
  const auto number = to_number(choice);
  return file.series_uid == choice || (number && number == to_number(file.series_number));
}

Series choose_series(const std::vector<DicomFile>& files, const fs::path& folder,
                     const ReadOptions& options) {
  const std::vector<Series> all = group_series(files);
  if (all.empty()) {  // A damaged file says most about why.
    refuse_file(*std::ranges::max_element(files, {}, &DicomFile::damaged));
  }
  std::vector<Series> fitting;
  std::ranges::copy_if(all, std::back_inserter(fitting), [&](const Series& series) {
    return options.series ? is_named(series.front(), *options.series) : is_scan(series);
  });
  if (fitting.empty() && options.series) {
    refuse(folder, "it has no series {}. Give {}series one of these numbers or UIDs:{}",
           *options.series, options.option_prefix, listing(all));
  }
  const std::vector<Series>& choices = fitting.empty() ? all : fitting;
  if (choices.size() > 1) {
    refuse(folder, "it holds {} series. Choose one with {}series NUMBER or UID:{}", choices.size(),
           options.option_prefix, listing(choices));
  }
  return choices.front();
}

/// The folder and the letters of the name, which the files of one export share.
std::string name_pattern(const fs::path& path) {
  std::string letters = lower_case(path.filename().string());
  std::erase_if(letters, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return path.parent_path() / letters;
}

/// What they still share if their names are random.
std::string name_outline(const fs::path& path) {
  return path.parent_path() /
         formatted("{}{}", path.filename().string().size(), path.extension().string());
}

/// A damaged file may have lost its series' identity. It is then taken for a slice of `series` if
/// it is stored as those are, and otherwise for a stray.
void refuse_lost_slices(const std::vector<DicomFile>& files, const Series& series) {
  std::set<std::string> patterns;
  std::set<std::string> outlines;
  for (const DicomFile& file : series) {
    patterns.insert(name_pattern(file.path));
    outlines.insert(name_outline(file.path));
  }
  const bool random_names = 2 * patterns.size() > series.size();
  for (const DicomFile& file : files) {
    const bool alike = patterns.contains(name_pattern(file.path)) ||
                       (random_names && outlines.contains(name_outline(file.path)));
    if (file.damaged && (is_nameless(file) ? alike : file.series_uid == series[0].series_uid)) {
      refuse_file(file);
    }
  }
}

/// Scanners put a screenshot or a few into a series. Colours alone still give a grid.
std::optional<Note> leave_out_unreadable(Series& series, const fs::path& path) {
  constexpr std::int64_t kMostOddSlices = 3;
  const auto odd = std::ranges::stable_partition(series, &DicomFile::is_readable);
  if (odd.empty() || (odd.size() == series.size() && std::ranges::none_of(series, [](auto& file) {
                        return file.slices.empty();
                      }))) {
    return std::nullopt;
  }
  const Series left_out(odd.begin(), odd.end());
  series.erase(odd.begin(), odd.end());
  const bool pictures = std::ranges::all_of(left_out, &DicomFile::ancillary);
  const std::int64_t lost = slice_count(left_out);
  if (series.empty() || (!pictures && (lost > kMostOddSlices || lost > std::ssize(left_out)))) {
    refuse_file(*std::ranges::max_element(left_out, {}, &DicomFile::pixel_count));
  }
  return file_note("slices_left_out/unreadable", path,
                   {{"count", std::ssize(left_out)}, {"cause", left_out.front().problem}});
}

/// The named file's series, from among the files beside it.
std::vector<DicomFile> series_beside(const DicomFile& named) {
  if (named.slices.empty()) {
    refuse_file(named);
  }
  // The doses of one series are not the frames of one image.
  if (named.planes > 1 && (named.ancillary || named.series_uid.empty()) && !named.mosaic &&
      named.is_readable()) {
    return {named};
  }
  auto files = inspect_folder(named.path.has_parent_path() ? named.path.parent_path() : ".", false);
  std::erase_if(files, [&](const DicomFile& file) {
    return !is_nameless(file) && (file.series_uid != named.series_uid ||
                                  (file.series_number != named.series_number && !file.damaged));
  });
  return std::ranges::all_of(files, is_nameless) ? std::vector{named} : files;
}

}  // namespace

std::optional<ImageSource> open_dicom(const fs::path& path, const ReadOptions& options) {
  std::vector<DicomFile> files;
  if (fs::is_directory(path)) {
    files = inspect_folder(path, true);
    if (std::ranges::all_of(files, [](const DicomFile& file) { return file.maybe_foreign; })) {
      return std::nullopt;
    }
  } else if (const auto named = inspect_dicom(path)) {
    files = series_beside(*named);
  } else {
    return std::nullopt;
  }
  Series series = choose_series(files, path, options);
  refuse_lost_slices(files, series);
  const std::optional<Note> left_out = leave_out_unreadable(series, path);
  ImageSource source = stack_dicom(std::move(series), path);
  if (left_out) {
    source.header.warnings.push_back(*left_out);
  }
  return source;
}

}  // namespace ninefold::io::gdcm_side
