// From a folder or one file to the files of one series.
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <map>
#include <utility>

#include "pipeline/io/itk/dicom.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io::itk_side {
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
    refuse_damaged(file.path, "it is a DICOM file that is truncated or corrupt");
  }
  refuse(file.path, "{}", file.problem);
}

std::size_t slice_count(const Series& series) {
  std::size_t count = 0;
  for (const DicomFile& file : series) {
    count += file.slices.size();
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
    text += std::format("\n  {:>4}  {}, {} slices, UID {}", file.series_number, file.description,
                        slice_count(series), file.series_uid);
  }
  return text;
}

/// The series with images, by number.
std::vector<Series> group_series(const std::vector<DicomFile>& files) {
  std::map<std::pair<std::string, double>, Series> by_identity;
  for (const DicomFile& file : files) {
    if (!file.slices.empty()) {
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
  if (all.empty()) {  // A damaged file, or else the largest, says most about why.
    refuse_file(*std::ranges::max_element(files, {}, [](const DicomFile& file) {
      return std::pair(file.damaged, file.pixel_count);
    }));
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

}  // namespace

std::optional<ImageSource> open_dicom(const fs::path& path, const ReadOptions& options) {
  std::vector<DicomFile> files;
  if (fs::is_directory(path)) {
    files = inspect_folder(path, true);
  } else if (const auto named = inspect_dicom(path)) {
    if (named->slices.empty()) {
      refuse_file(*named);
    }
    if (named->slices.size() == 1 || named->mosaic) {
      files = inspect_folder(path.has_parent_path() ? path.parent_path() : ".", false);
      std::erase_if(files, [&](const DicomFile& file) {
        return !file.damaged &&
               (file.series_uid != named->series_uid || file.series_number != named->series_number);
      });
    }
    if (files.empty()) {
      files = {*named};
    }
  }
  if (files.empty()) {
    return std::nullopt;
  }
  Series series = choose_series(files, path, options);
  const std::string uid = series.front().series_uid;
  std::vector<Note> left_out;
  for (const DicomFile& file : files) {
    if (file.damaged && (file.series_uid.empty() || file.series_uid == uid)) {
      refuse_file(file);
    }
    if (file.slices.empty() && file.pixel_count > 0 && file.series_uid == uid) {
      left_out.push_back(
          warning("slices_left_out", file.path, "it is left out of its series: " + file.problem));
    }
  }
  ImageSource source = stack_dicom(std::move(series), path);
  std::ranges::move(left_out, std::back_inserter(source.header.warnings));
  return source;
}

}  // namespace ninefold::io::itk_side
