#include "pipeline/io/transform/transform_formats.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <span>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/modules.h"
#include "pipeline/io/transform/field_file.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using RowMajor3 = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

/// The lines that hold something, without their comments or a Markdown fence.
std::vector<std::string_view> content_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(text, "\n")) {
    if (const auto content = trim(line.substr(0, line.find('#')));
        !content.empty() && !content.starts_with("```")) {
      lines.push_back(content);
    }
  }
  return lines;
}

/// The key in lower case, and the value. A line without `mark` is all key.
std::pair<std::string, std::string_view> key_and_value(std::string_view line, char mark) {
  const std::size_t at = line.find(mark);
  return {lower_case(trim(line.substr(0, at))),
          at == std::string_view::npos ? std::string_view() : trim(line.substr(at + 1))};
}

/// With the digits that read back as the same number, and no negative zero.
template <typename Numbers>
std::string join_numbers(const Numbers& numbers) {
  std::string text;
  for (const double number : numbers) {
    text += formatted("{}{}", text.empty() ? "" : " ", number + 0.0);
  }
  return text;
}

Affine matrix_from_rows(const std::vector<double>& numbers, const fs::path& path) {
  if (numbers.size() != 12 && numbers.size() != 16) {
    refuse(path,
           "it holds {} numbers, where one matrix of 16 or 12 is needed. It may be "
           "truncated, or hold one matrix for each frame",
           numbers.size());
  }
  if (numbers.size() == 16 &&
      !(Eigen::Vector4d(&numbers[12]) - Eigen::Vector4d::UnitW()).isZero(1e-5)) {
    refuse(path, "the matrix's last row is not 0 0 0 1, so it is transposed or not affine");
  }
  Affine matrix = Affine::Identity();
  matrix.affine() = Eigen::Matrix<double, 3, 4, Eigen::RowMajor>(numbers.data());
  return matrix;
}

std::ptrdiff_t digit_count(std::string_view number) {
  return std::ranges::count_if(number.substr(0, number.find_first_of("eE")),
                               [](char letter) { return letter >= '0' && letter <= '9'; });
}

/// Text may end without a line end, but not in a number that has far fewer digits than the two of
/// its kind before it, which are `stride` words apart.
void refuse_cut_number(std::string_view text, std::size_t stride, const fs::path& path) {
  constexpr std::ptrdiff_t kUsualSpread = 3;
  const std::vector<std::string_view> words = split(text);
  if (words.size() <= 2 * stride || !text.ends_with(words.back()) || words.back() == "0") {
    return;
  }
  const auto digits = [&](std::size_t back) {
    const std::string_view word = words[words.size() - 1 - back];
    return to_number(word) ? digit_count(word) : 0;
  };
  if (digits(0) > 0 && digits(0) + kUsualSpread < std::min(digits(stride), digits(2 * stride))) {
    refuse(path,
           "it seems truncated: it ends without a line end, in a number ({}) with fewer digits "
           "than those before it. Copy it again, or add a line end if it is whole",
           excerpt(words.back()));
  }
}

/// A spreadsheet puts commas, semicolons or tabs between the cells, and with the last two may write
/// decimal commas.
std::vector<std::string> plain_rows(std::string_view text, const fs::path& path) {
  std::vector<std::string> rows;
  for (const std::string_view line : content_lines(text)) {
    std::string& row =
        rows.emplace_back(boost::algorithm::replace_all_copy(std::string(line), "\u00a0", " "));
    std::ranges::replace_if(row, [](char letter) { return letter == ';' || letter == '"'; }, ' ');
  }
  bool commas_part = false;
  bool points = false;
  bool surely_decimal = false;
  std::string with_comma;
  for (const std::string& row : rows) {
    for (const std::string_view word : split(row)) {
      const auto commas = std::ranges::count(word, ',');
      commas_part = commas_part || commas > 1 || word.ends_with(',');
      points = points || word.find('.') != std::string_view::npos;
      surely_decimal = surely_decimal || (commas == 1 && !may_group_thousands(word));
      with_comma = commas == 1 ? word : with_comma;
    }
  }
  if (!commas_part && !with_comma.empty() && (points || !surely_decimal)) {
    refuse(path, "the comma in '{}' may mark decimals or thousands. Write numbers such as -1234.5",
           excerpt(with_comma));
  }
  for (std::string& row : rows) {
    std::ranges::replace(row, ',', commas_part ? ' ' : '.');
  }
  return rows;
}

Affine record_matrix(const ItkRecord& record, const fs::path& path) {
  const std::string& type = record.type;
  refuse_if_warp(type, path);
  if (!type.ends_with("_3_3")) {
    refuse(path, "it holds a '{}', where a 3-D transform is needed", excerpt(type));
  }
  if (!type.starts_with("AffineTransform_") && !type.starts_with("MatrixOffsetTransformBase_")) {
    return itk_module().matrix_of(record, path);
  }
  if (record.parameters.size() != 12 || record.fixed_parameters.size() != 3) {
    refuse_damaged(path, formatted("an affine transform has 12 parameters and 3 fixed ones, and "
                                   "this has {} and {}",
                                   record.parameters.size(), record.fixed_parameters.size()));
  }
  const Vector3 centre(record.fixed_parameters.data());
  Affine matrix = Affine::Identity();
  matrix.linear() = RowMajor3(record.parameters.data());
  matrix.translation() = Vector3(&record.parameters[9]) + centre - matrix.linear() * centre;
  return matrix;
}

using Fields = std::map<std::string, std::string_view>;

std::optional<Grid> lta_grid(const Fields& fields, const fs::path& path) {
  if (!fields.contains("valid") || fields.at("valid") == "0") {
    return std::nullopt;
  }
  const auto triple = [&](const std::string& key) {
    const auto numbers = to_numbers(fields.contains(key) ? fields.at(key) : "", path);
    if (numbers.size() != 3) {
      refuse_damaged(path, formatted("a volume's '{}' does not have three numbers", key));
    }
    return Vector3(numbers.data());
  };
  const Vector3 count = triple("volume");
  Affine ras = Affine::Identity();
  ras.linear() << triple("xras"), triple("yras"), triple("zras");
  ras.scale(triple("voxelsize"));
  ras.translation() = triple("cras") - ras.linear() * count / 2;
  if (count.minCoeff() < 1 || count.maxCoeff() > 1e6 || !ras.inverse().matrix().allFinite()) {
    return std::nullopt;
  }
  Grid grid{.world_from_index = flip_xy() * ras};
  Eigen::Map<Eigen::Vector3<std::int64_t>>(grid.size.data()) = count.cast<std::int64_t>();
  return grid;
}

std::string lta_volume(std::string_view role, const Grid& grid, const fs::path& path) {
  const Affine ras = flip_xy() * grid.world_from_index;
  const Matrix3 axes = ras.linear().colwise().normalized();
  const Vector3 count = Eigen::Vector3<std::int64_t>(grid.size.data()).cast<double>();
  std::string name = path.empty() ? "unknown" : path.string();
  std::ranges::replace(name, '\n', ' ');
  return formatted(
      "{} volume info\nvalid = 1  # volume info valid\nfilename = {}\nvolume = {} {} {}\n"
      "voxelsize = {}\nxras   = {}\nyras   = {}\nzras   = {}\ncras   = {}\n",
      role, name, grid.size[0], grid.size[1], grid.size[2], join_numbers(grid.spacing_mm()),
      join_numbers(axes.col(0)), join_numbers(axes.col(1)), join_numbers(axes.col(2)),
      join_numbers(ras * Vector3(count / 2)));
}

}  // namespace

bool is_itk_text(std::string_view text) {
  return text.starts_with("#Insight Transform File") ||
         std::ranges::any_of(content_lines(text), [](std::string_view line) {
           return key_and_value(line, ':').first == "transform";
         });
}

// ITK's own reader stops at a byte-order mark, depends on the locale, and takes a list that is cut
// short or has decimal commas for a shorter list.
std::vector<ItkRecord> parse_itk_text(std::string_view text, const fs::path& path) {
  refuse_cut_number(text, 1, path);
  std::vector<ItkRecord> records;
  for (const std::string_view line : content_lines(text)) {
    const auto [key, value] = key_and_value(line, ':');
    if (key == "transform") {
      records.emplace_back().type = value;
    } else if (!records.empty() && (key == "parameters" || key == "fixedparameters")) {
      auto& list =
          key == "parameters" ? records.back().parameters : records.back().fixed_parameters;
      std::ranges::copy(to_numbers(value, path), std::back_inserter(list));
    } else {
      refuse(path, "the line '{}' does not belong in an ITK transform file", excerpt(line));
    }
  }
  return records;
}

std::string itk_record_text(const std::vector<ItkRecord>& records) {
  std::string text = "#Insight Transform File V1.0\n";
  for (std::size_t number = 0; const ItkRecord& record : records) {
    text += formatted("#Transform {}\nTransform: {}\nParameters: {}\nFixedParameters: {}\n",
                      number++, record.type, join_numbers(record.parameters),
                      join_numbers(record.fixed_parameters));
  }
  return text;
}

ItkRecord itk_record(const Affine& moving_from_fixed) {
  std::vector<double> parameters(12);
  Eigen::Map<RowMajor3>(parameters.data()) = moving_from_fixed.linear();
  Eigen::Map<Vector3>{&parameters[9]} = moving_from_fixed.translation();
  return {.type = "AffineTransform_double_3_3",
          .parameters = parameters,
          .fixed_parameters = {0, 0, 0}};
}

Affine itk_matrix(const std::vector<ItkRecord>& records, const fs::path& path) {
  const Mapping mapping = itk_mapping(records, path);
  if (!mapping.is_linear()) {
    refuse_warp(path);
  }
  return mapping.first();
}

Mapping itk_mapping(const std::vector<ItkRecord>& records, const fs::path& path) {
  const bool composite = !records.empty() && records[0].type.starts_with("CompositeTransform_");
  const auto links = std::span(records).subspan(composite ? 1 : 0);
  if (links.empty()) {
    refuse_damaged(path, "it holds no transform");
  }
  Mapping product;
  for (const ItkRecord& link : links) {  // ITK applies the last one first.
    const auto field = record_field(link, path);
    product = product * (field ? *field : record_matrix(link, path));
  }
  if (!composite && links.size() > 1) {
    refuse(path,
           "it lists {} transforms that are not a composite, and tools differ on which to "
           "use. Save each in its own file",
           links.size());
  }
  return product;
}

bool is_lta(std::string_view text) {
  return std::ranges::any_of(content_lines(text), [](std::string_view line) {
    return key_and_value(line, '=').first == "nxforms";
  });
}

TransformFile parse_lta(std::string_view text, const fs::path& path) {
  refuse_cut_number(text, 1, path);
  Fields head;
  Fields source;
  Fields destination;
  Fields* section = &head;
  std::vector<double> numbers;
  for (const std::string_view line : content_lines(text)) {
    const auto [key, value] = key_and_value(line, '=');
    if (line.find('=') != std::string_view::npos) {
      (*section)[key] = value;
    } else if (key.starts_with("src") || key.starts_with("dst")) {
      section = key.starts_with("src") ? &source : &destination;
    } else if (section == &head && !key.starts_with("subject") && !key.starts_with("fscale")) {
      std::ranges::copy(to_numbers(line, path), std::back_inserter(numbers));
    }
  }
  if (head["nxforms"] != "1" || numbers.size() != 3 + 16) {
    refuse(path,
           "it does not hold exactly one 4 x 4 matrix, as a FreeSurfer LTA file must here. "
           "It may be truncated");
  }
  const Affine stored = matrix_from_rows({numbers.begin() + 3, numbers.end()}, path);
  TransformFile file;
  file.format = TransformFormat::freesurfer;
  ImagePair& images = file.images;
  images = {.fixed = lta_grid(destination, path),
            .moving = lta_grid(source, path),
            .fixed_path = destination["filename"],
            .moving_path = source["filename"]};
  if (head["type"] == "1") {
    file.moving_from_fixed = flip_xy() * stored.inverse() * flip_xy();
  } else if (head["type"] != "0") {
    refuse(path, "LTA type '{}' is not read. Convert it to RAS-to-RAS with `lta_convert --outlta`",
           excerpt(head["type"]));
  } else if (images.fixed && images.moving) {
    file.moving_from_fixed = images.moving->world_from_index * stored.inverse() *
                             images.fixed->world_from_index.inverse();
  } else {
    refuse_damaged(path, "it maps voxels to voxels, but does not describe both volumes");
  }
  return file;
}

std::string lta_text(const Affine& moving_from_fixed, const ImagePair& images) {
  return "type      = 1 # LINEAR_RAS_TO_RAS\nnxforms   = 1\nmean      = 0 0 0\nsigma     = 1\n"
         "1 4 4\n" +
         matrix_text(flip_xy() * moving_from_fixed.inverse() * flip_xy(), 4, '\n') +
         lta_volume("src", images.moving.value(), images.moving_path) +
         lta_volume("dst", images.fixed.value(), images.fixed_path);
}

Affine parse_matrix(std::string_view text, int least_rows, const fs::path& path) {
  std::vector<double> numbers;
  for (const std::string& line : plain_rows(text, path)) {
    const std::vector<double> row = to_numbers(line, path);
    if (row.size() % 4 != 0) {
      refuse(path,
             "the line '{}' has {} numbers, where a row of a matrix has 4. It may be truncated",
             excerpt(line), row.size());
    }
    numbers.insert(numbers.end(), row.begin(), row.end());
  }
  if (numbers.size() == 12 && least_rows == 4) {
    refuse_damaged(path, "it is truncated, with three of its matrix's four rows");
  }
  if (numbers.size() == 12) {
    refuse_cut_number(text, 4, path);
  }
  return matrix_from_rows(numbers, path);
}

std::string matrix_text(const Affine& matrix, int rows, char separator) {
  std::string text;
  for (int row = 0; row < rows; ++row) {
    text += join_numbers(matrix.matrix().row(row)) + (row + 1 < rows ? separator : '\n');
  }
  return text;
}

}  // namespace ninefold::io
