#include "pipeline/io/transform/elastix_transform.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unsupported/Eigen/MatrixFunctions>
#include <vector>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/transform/transform_formats.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

/// Of a line such as `(Key 1 "a b") // note`, or in TOML, `Key = [1, "a b"] # note`. Commas part
/// words only in the second, so that a decimal comma is seen for what it is.
std::vector<std::string> elastix_words(std::string_view line, const fs::path& path) {
  const std::string_view marks = line.starts_with('(') ? " \t()" : " \t=[],";
  std::vector<std::string> words;
  int open_brackets = 0;
  for (std::string_view rest = line; !rest.empty() && !rest.starts_with("//") && rest[0] != '#';) {
    std::size_t end = 1;
    if (marks.find(rest[0]) != marks.npos) {
      open_brackets +=
          int{rest[0] == '(' || rest[0] == '['} - int{rest[0] == ')' || rest[0] == ']'};
    } else if (rest[0] == '"') {
      end = std::min(rest.find('"', 1), rest.size() - 1) + 1;
      words.emplace_back(rest.substr(1, end - 2));
    } else {
      end = std::min(rest.find_first_of(marks), rest.size());
      words.emplace_back(rest.substr(0, end));
    }
    rest.remove_prefix(end);
  }
  if (open_brackets != 0) {
    refuse_damaged(path, formatted("elastix's line '{}' is cut short", excerpt(line)));
  }
  return words;
}

/// One file's parameters.
class ElastixFile {
 public:
  ElastixFile(std::string_view text, fs::path path) : path_(std::move(path)) {
    for (const std::string_view line : split(text, "\n")) {
      const std::vector<std::string> words = elastix_words(trim(line), path_);
      if (words.size() > 1 &&
          !values_.try_emplace(words[0], words.begin() + 1, words.end()).second) {
        refuse(path_, "it gives elastix's {} twice. Keep each transform in a file of its own",
               excerpt(words[0]));
      }
    }
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  /// Empty if it is not given.
  [[nodiscard]] std::string word(const std::string& key) const {
    return has(key) ? values_.at(key).front() : "";
  }
  [[nodiscard]] std::vector<double> numbers(const std::string& key, std::size_t count) const {
    const std::size_t given = has(key) ? values_.at(key).size() : 0;
    std::vector<double> found;
    for (std::size_t i = 0; i < given; ++i) {
      std::ranges::copy(to_numbers(values_.at(key)[i], path_), std::back_inserter(found));
    }
    if (found.size() != count) {
      refuse(path_,
             "elastix's {} needs {} numbers in {}, and it has {}. Give the whole "
             "TransformParameters file that elastix wrote",
             excerpt(word("Transform")), count, key, found.size());
    }
    return found;
  }

 private:
  fs::path path_;
  std::map<std::string, std::vector<std::string>> values_;
};

void require_world_space(const ElastixFile& file) {
  for (const char* key : {"FixedImageDimension", "MovingImageDimension"}) {
    if (file.has(key) && file.word(key) != "3") {
      refuse(file.path(), "it holds a {}-D transform of elastix's, where a 3-D one is needed",
             excerpt(file.word(key)));
    }
  }
  if (file.word("UseDirectionCosines") == "false") {
    refuse(file.path(),
           "elastix made it with (UseDirectionCosines \"false\"), so it ignores how the images "
           "lie. Register again with \"true\"");
  }
}

/// The rows of `given` are the angles, the shears and the scales. elastix turns against
///  the usual sense.
Matrix3 dti_matrix(const Matrix3& given) {
  Matrix3 matrix = Matrix3::Identity();
  for (int axis = 0; axis < 3; ++axis) {
    matrix *= Eigen::AngleAxisd(-given(0, axis), Vector3::Unit(axis)).matrix();
  }
  for (int axis = 0; axis < 3; ++axis) {
    Matrix3 shear = Matrix3::Identity();
    shear(axis, (axis + 2) % 3) = given(1, axis);
    matrix *= shear;
  }
  return matrix * given.row(2).asDiagonal();
}

/// The file's own transform, as the ITK transform that has the same parameters.
ItkRecord elastix_record(const ElastixFile& file) {
  const std::string kind = file.word("Transform");
  const bool as_itk = file.has("ITKTransformParameters");
  const auto parameters = [&](std::size_t count) {
    return file.numbers(as_itk ? "ITKTransformParameters" : "TransformParameters", count);
  };
  const auto centre = [&] {
    return file.numbers(as_itk ? "ITKTransformFixedParameters" : "CenterOfRotationPoint", 3);
  };
  if (kind == "TranslationTransform") {
    return {"TranslationTransform_double_3_3", parameters(3), {}};
  }
  if (kind == "EulerTransform") {
    ItkRecord record{"Euler3DTransform_double_3_3", parameters(6),
                     as_itk ? file.numbers("ITKTransformFixedParameters", 4) : centre()};
    record.fixed_parameters.resize(4, file.word("ComputeZYX") == "true" ? 1 : 0);
    return record;
  }
  if (kind == "SimilarityTransform") {
    return {"Similarity3DTransform_double_3_3", parameters(7), centre()};
  }
  if (kind == "AffineTransform") {
    return {"AffineTransform_double_3_3", parameters(12), centre()};
  }
  if (kind == "AffineDTITransform" || kind == "AffineLogTransform") {
    // The file also lists the matrix, but by rows or by columns according to elastix's version.
    std::vector<double> matrix = parameters(12);
    Eigen::Map<Eigen::Matrix<double, 3, 3, Eigen::RowMajor>> rows(matrix.data());
    rows = kind == "AffineDTITransform" ? dti_matrix(rows) : Matrix3(Matrix3(rows).exp());
    return {"AffineTransform_double_3_3", matrix, centre()};
  }
  refuse_if_warp(kind, file.path());
  refuse(file.path(),
         "it holds elastix's '{}'. Only its translation, Euler, similarity and affine transforms "
         "are read",
         excerpt(kind));
}

/// The number in a name such as TransformParameters.1.txt.
std::optional<double> stage_of(const fs::path& path) {
  const std::string ending = path.stem().extension().string();
  return ending.empty() ? std::nullopt : to_number(ending.substr(1));
}

/// elastix writes the name as it was typed, from its working folder or from the file's. The stages
/// of one run stay side by side when their folder is moved, and another run may take its place.
fs::path initial_file(std::string name, const fs::path& path) {
  std::ranges::replace(name, '\\', '/');
  const fs::path from_here = name;
  const fs::path from_file = path.parent_path() / name;
  fs::path beside = path.parent_path() / from_here.filename();
  std::error_code error;
  if (stage_of(beside) && stage_of(path) == *stage_of(beside) + 1 && exists(beside, error)) {
    return beside;
  }
  if (exists(from_here, error) && exists(from_file, error) &&
      !equivalent(from_here, from_file, error)) {
    refuse(path, "elastix's initial transform may be {} or {}. Write its full path into the file",
           from_here.string(), from_file.string());
  }
  for (const fs::path& candidate : {from_file, from_here, beside}) {
    if (exists(candidate, error) && !equivalent(candidate, path, error)) {
      return candidate;
    }
  }
  refuse(path, "it follows elastix's initial transform {}, which is missing. Put that beside it",
         name);
}

Affine elastix_chain(const ElastixFile& file, int files_left) {
  require_world_space(file);
  const Affine own = itk_matrix({elastix_record(file)}, file.path());
  // The second spelling is that of elastix 5.1 and earlier.
  const std::string name = file.has("InitialTransformParameterFileName")
                               ? file.word("InitialTransformParameterFileName")
                               : file.word("InitialTransformParametersFileName");
  if (name.empty() || name == "NoInitialTransform") {
    return own;
  }
  if (files_left == 0) {
    refuse(file.path(), "elastix's initial transforms lead from it in a circle");
  }
  constexpr std::size_t kMostBytes = 1 << 20;
  const fs::path next = initial_file(name, file.path());
  if (std::cmp_greater(require_readable(next), kMostBytes)) {
    refuse(next, "it is over the 1 MB limit for a linear transform. Warps are not read");
  }
  const Affine initial =
      elastix_chain({clean_text(read_start(next, kMostBytes), next), next}, files_left - 1);
  if (file.word("HowToCombineTransforms") == "Add") {
    return Affine(own.matrix() + initial.matrix() - Eigen::Matrix4d::Identity());
  }
  return own * initial;
}

}  // namespace

Affine parse_elastix_transform(std::string_view text, const fs::path& path) {
  constexpr int kMostFiles = 100;
  return elastix_chain({text, path}, kMostFiles);
}

}  // namespace ninefold::io
