#include "pipeline/io/transform/frame_transforms.h"

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/io/transform/transform_formats.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

constexpr std::size_t kListStartBytes = 1 << 16;
constexpr std::size_t kMaxListBytes = 32'000'000;  // Over twice NIfTI's 32767 frames.

/// The lines that name a transform's type. Blanks and zero bytes are dropped, so that the start of
/// a file shows them in UTF-16 too.
std::vector<std::string> type_lines(std::string start) {
  std::erase_if(start,
                [](char letter) { return letter == '\0' || letter == ' ' || letter == '\t'; });
  std::vector<std::string> lines;
  for (const std::string_view line : split(start, "\r\n")) {
    if (std::string lower = lower_case(line); lower.starts_with("transform:")) {
      lines.push_back(std::move(lower));
    }
  }
  return lines;
}

bool is_afni_table(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.starts_with("afni:") || (lower.ends_with(".1d") && transform_path(name) == name);
}

}  // namespace

std::vector<Affine> read_frame_transforms(std::string_view name) {
  const std::filesystem::path path = transform_path(name);
  if (names_result(name)) {
    return {};
  }
  const std::vector<std::string> types = type_lines(read_start(path, kListStartBytes));
  if (types.size() < 2 || types.front().starts_with("transform:composite")) {
    return {};
  }
  if (std::filesystem::file_size(path) > kMaxListBytes) {
    refuse(path, "it is over the limit of {} MB for a list of transforms. Split the series",
           kMaxListBytes / 1'000'000);
  }
  std::vector<Affine> matrices;
  for (const ItkRecord& record :
       parse_itk_text(clean_text(read_start(path, kMaxListBytes), path), path)) {
    require_invertible(matrices.emplace_back(itk_matrix({record}, path)), path);
  }
  return matrices;
}

void refuse_frame_transforms(std::string_view name) {
  if (const std::size_t count = read_frame_transforms(name).size(); count > 0) {
    refuse(transform_path(name),
           "it lists {} transforms that are not a composite, one for each frame of a series, where "
           "a single one is needed. Only `ninefold apply` takes it, to resample that series",
           count);
  }
}

std::optional<std::filesystem::path> matrix_folder(std::string_view name) {
  const bool is_folder = lower_case(name).starts_with("fsl:") && name.ends_with('/');
  return is_folder ? std::optional(transform_path(name)) : std::nullopt;
}

std::filesystem::path matrix_in(const std::filesystem::path& folder, std::size_t frame) {
  return folder / formatted("MAT_{:04}", frame);
}

void check_frame_transforms_name(std::string_view name, const ImagePair& images) {
  if (matrix_folder(name) || is_afni_table(name)) {
    check_transform_name(name, images);
    return;
  }
  const std::string lower = lower_case(name);
  const bool is_text = lower.ends_with(".tfm") || lower.ends_with(".txt");
  if (!is_text || lower.ends_with(".niftyreg.txt") ||
      (transform_path(name) != name && !lower.starts_with("itk:"))) {
    refuse(name,
           "this format cannot hold a transform for each frame. End the name with .tfm for ITK or "
           ".aff12.1D for AFNI, or give fsl:NAME/ for MCFLIRT's folder");
  }
}

void write_frame_transforms(std::string_view name, std::span<const Affine> moving_from_fixed,
                            const ImagePair& images, OutputSet& set) {
  const std::filesystem::path path = transform_path(name);
  if (matrix_folder(name)) {
    if (std::filesystem::exists(matrix_in(path, moving_from_fixed.size()))) {
      refuse(path, "it holds the matrices of a longer series. Empty it, or name another folder");
    }
    std::size_t frame = 0;
    for (const Affine& matrix : moving_from_fixed) {
      write_file(matrix_in(path, frame++),
                 matrix_file_text(TransformFormat::fsl, matrix, images, path), &set);
    }
  } else if (is_afni_table(name)) {
    std::string text;
    for (const Affine& matrix : moving_from_fixed) {
      text += matrix_file_text(TransformFormat::afni, matrix, images, path);
    }
    write_file(path, text, &set);
  } else {
    std::vector<ItkRecord> records;
    for (const Affine& matrix : moving_from_fixed) {
      records.push_back(itk_record(matrix));
    }
    write_file(path, itk_record_text(records), &set);
  }
}

}  // namespace ninefold::io
