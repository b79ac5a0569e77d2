#include "pipeline/io/transform/result_file.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "pipeline/io/base/fingerprint.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/io/transform/transform_formats.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kResultFile = "result.json";
// It goes on in the comment that numbers the transform, since some readers count the comments.
constexpr std::string_view kFirstTransform = "#Transform 0";
constexpr std::string_view kLinearPart = " is only the linear part of a warp";

fs::path json_of(const fs::path& result) {
  std::error_code absent;
  return fs::is_directory(result, absent) ? result / kResultFile : result;
}

bool has_warp(const nlohmann::json& result) {
  return result.contains("warp") && !result.at("warp").is_null();
}

std::string listed(const nlohmann::json& result, const fs::path& file) {
  return result.contains("files") ? result.at("files").value(file.filename().string(), "") : "";
}

nlohmann::json parse_result(const fs::path& record) {
  constexpr std::size_t kMaxResultBytes = 64'000'000;
  auto result = nlohmann::json::parse(clean_text(read_start(record, kMaxResultBytes), record));
  if (!result.contains("moving_from_fixed_lps")) {
    refuse(record, "it is no result of `ninefold register`. Name a transform's own file");
  }
  if (result.at("format") != 1) {
    refuse(record, "it is not of format 1, which this release reads. Update Ninefold");
  }
  return result;
}

Affine matrix_of_rows(const nlohmann::json& rows) {
  Affine matrix = Affine::Identity();
  for (int row = 0; row < 3; ++row) {
    const auto numbers = rows.at(row).get<std::array<double, 4>>();
    matrix.matrix().row(row) = Eigen::RowVector4d(numbers.data());
  }
  return matrix;
}

Mapping stored_warp(const nlohmann::json& result, const fs::path& record) {
  const fs::path forward = record.parent_path() / kWarpFile;
  const fs::path inverse = record.parent_path() / kInverseWarpFile;
  if (!matches(listed(result, forward), forward)) {
    refuse(record,
           "this result has a warp, and {} is not beside it as `-o` wrote it. Give the field and "
           "the matrix as two transforms, in that order",
           kWarpFile);
  }
  const auto read = [](const fs::path& path) {
    return read_field("itk:" + path.string(), {}).mapping();
  };
  // The stored inverse of a warp that folds is wrong, and solving for one refuses it.
  const bool folds = result.at("warp").at("min_jacobian").get<double>() <= 0;
  return !folds && matches(listed(result, inverse), inverse)
             ? read(forward).undone_by([=] { return read(inverse); })
             : read(forward);
}

}  // namespace

bool names_result(std::string_view name) {
  std::error_code absent;
  return transform_path(name) == name &&
         (lower_case(name).ends_with(".json") || fs::is_directory(name, absent));
}

TransformFile read_result(const fs::path& path) try {
  const fs::path record = json_of(path);
  if (record != path && !fs::exists(record)) {
    refuse(path, "it is a folder with no {}. Name a transform's own file", kResultFile);
  }
  const nlohmann::json result = parse_result(record);
  const fs::path folder = record.parent_path();
  if (const fs::path matrix = folder / "transform.tfm"; record != path && fs::exists(matrix) &&
                                                        !listed(result, matrix).empty() &&
                                                        !matches(listed(result, matrix), matrix)) {
    refuse(matrix, "it has changed since {} was written. Name the one that you mean", kResultFile);
  }
  TransformFile file{.format = TransformFormat::result, .images = {}, .parts = {record}};
  file.moving_from_fixed = matrix_of_rows(result.at("moving_from_fixed_lps"));
  require_invertible(file.moving_from_fixed, record);
  if (has_warp(result)) {
    file.warp = file.moving_from_fixed * stored_warp(result, record);
    file.parts.insert(file.parts.end(), {folder / kWarpFile, folder / kInverseWarpFile});
  }
  return file;
} catch (const nlohmann::json::exception&) {
  refuse_damaged(json_of(path), "it is not the whole JSON of a result");
}

Grid recorded_grid(const fs::path& result, bool of_moving) try {
  const nlohmann::json scan =
      parse_result(json_of(result)).at("inputs").at(of_moving ? "moving" : "fixed");
  Grid grid{scan.at("size").get<Size3>(), matrix_of_rows(scan.at("lps_from_index"))};
  require_invertible(grid.world_from_index, json_of(result));
  if (std::ranges::min(grid.size) < 1) {
    refuse_damaged(json_of(result), "a scan's size is not positive");
  }
  return grid;
} catch (const nlohmann::json::exception&) {
  refuse_damaged(json_of(result), "it is not the whole JSON of a result");
}

// Results of release 0.2 list no fingerprints, and vouch for the usual names.
std::optional<std::string> recorded_verdict(const fs::path& transform) try {
  const bool is_result = names_result(transform.string());
  const nlohmann::json result =
      is_result ? parse_result(json_of(transform))
                : nlohmann::json::parse(std::ifstream(transform.parent_path() / kResultFile));
  const bool is_vouched = result.contains("files")
                              ? matches(listed(result, transform), transform)
                              : transform.filename().string().starts_with("transform");
  if (!is_result && !is_vouched) {
    return std::nullopt;
  }
  return result.at("verdict").get<std::string>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

void write_linear_part(std::string_view name, const Affine& moving_from_fixed,
                       const ImagePair& images, OutputSet* set) {
  if (check_transform_name(name) != TransformFormat::itk_text) {
    write_transform(name, moving_from_fixed, images, set);
    return;
  }
  require_invertible(moving_from_fixed, transform_path(name));
  std::string text = itk_record_text({itk_record(moving_from_fixed)});
  text.insert(text.find(kFirstTransform) + kFirstTransform.size(), kLinearPart);
  write_file(transform_path(name), text, set);
}

bool is_linear_part(std::string_view name) {
  const fs::path path = transform_path(name);
  std::error_code absent;
  return fs::is_regular_file(path, absent) &&
         read_start(path, 256).find(kLinearPart) != std::string::npos;
}

}  // namespace ninefold::io
