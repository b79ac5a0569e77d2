#include "pipeline/io/transform/field_file.h"

#include <utility>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/image/image_writer.h"
#include "pipeline/io/image/vector_image.h"
#include "pipeline/io/transform/image_pair.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/io/transform/transform_names.h"
#include "transforms/narrow.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

TransformFile field_file(Mapping warp, TransformFormat format, ImageHeader header) {
  TransformFile file{.format = format, .images = {}, .warp = std::move(warp)};
  file.images.set_fixed(header, header.files.front());
  file.field_header = std::move(header);
  return file;
}

/// The fixed parameters are the size, the origin, the spacing and the direction.
Grid record_grid(const ItkRecord& record, double least_nodes, const fs::path& path) {
  const std::vector<double>& fixed = record.fixed_parameters;
  constexpr std::size_t kFixedCount = 18;
  const Vector3 size = fixed.size() == kFixedCount ? Vector3(fixed.data()) : Vector3::Zero();
  if (!(size.minCoeff() >= least_nodes) || size != Vector3(size.array().floor()) ||
      3 * size.prod() != static_cast<double>(record.parameters.size())) {
    refuse_damaged(path, formatted("the {} numbers of its {} do not fill the grid that it states",
                                   record.parameters.size(), excerpt(record.type)));
  }
  Grid grid{.world_from_index =
                affine_from(Eigen::Matrix<double, 3, 3, Eigen::RowMajor>(&fixed[9]) *
                                Vector3(&fixed[6]).asDiagonal(),
                            Vector3(&fixed[3]))};
  require_invertible(grid.world_from_index, path);
  Eigen::Map<Eigen::Vector3<std::int64_t>>(grid.size.data()) = size.cast<std::int64_t>();
  return grid;
}

/// FSL's files do not say whether they hold places or displacements. Its tools go by which reading
/// leaves the displacements less spread.
bool holds_places(const VectorImage& field, const Affine& fsl_from_index) {
  if (field.kind == Vectors::fnirt) {
    return false;
  }
  const Matrix3 slopes = nearest_affine(field.header.grid.size, field.vectors).linear();
  const auto spread = [&](const Matrix3& along) {
    return (along * widen(narrow(field.header.grid.size)).asDiagonal()).rowwise().norm().sum();
  };
  return spread(slopes - fsl_from_index.linear()) < spread(slopes);
}

TransformFile read_itk_field(const fs::path& path) {
  VectorImage field = read_vectors(path);
  if (field.kind == Vectors::fnirt || field.kind == Vectors::frames) {
    refuse(path,
           "it has three frames, and is no field of ITK's. If FNIRT or convertwarp made it, name "
           "it as fsl:{}",
           path.string());
  }
  if (field.kind == Vectors::ras) {
    for (Float3& vector : field.vectors) {
      vector = {-vector.x, -vector.y, vector.z};
    }
  }
  return field_file({path.string(), field.header.grid, std::move(field.vectors)},
                    TransformFormat::itk_field, field.header);
}

}  // namespace

TransformFile read_field(std::string_view name, const ImagePair& images) {
  const fs::path path = transform_path(name);
  const auto format = stated_format(name);
  if (format == TransformFormat::fsl) {
    return read_fsl_field(path, std::nullopt, fsl_from_moving(images, path));
  }
  if (format && !is_itk(*format) && !lower_case(name).starts_with("greedy:")) {
    refuse(path, "only ITK's and FSL's warps are read. Have its maker write it as one of those");
  }
  return read_itk_field(path);
}

std::optional<Mapping> record_field(const ItkRecord& record, const fs::path& path) {
  const std::string_view kind = std::string_view(record.type).substr(0, record.type.find('_'));
  const bool is_spline = is_one_of(kind, "BSplineTransform BSplineDeformableTransform");
  const bool is_cubic = record.type.ends_with("double_3_3") || record.type.ends_with("float_3_3");
  if (!is_cubic || !(is_spline || kind.ends_with("DisplacementFieldTransform"))) {
    return std::nullopt;
  }
  const Grid grid = record_grid(record, is_spline ? 4 : 2, path);
  std::vector<Float3> vectors(grid.voxel_count());
  const std::size_t part = is_spline ? vectors.size() : 1;  // A spline lists all of x first.
  for (std::size_t node = 0; node < vectors.size(); ++node) {
    const double* x = &record.parameters[is_spline ? node : 3 * node];
    vectors[node] = narrow_point({x[0], x[part], x[2 * part]});
  }
  return Mapping(path.string(), grid, std::move(vectors),
                 is_spline ? Field::Kind::spline : Field::Kind::samples);
}

// The field holds the whole of the motion. Its affine part is taken out, so that beyond the grid
// that part still acts.
TransformFile read_fsl_field(const fs::path& path, const std::optional<Affine>& fsl_from_fixed,
                             const Affine& fsl_from_moving) {
  VectorImage field = read_vectors(path);
  if (field.header.format != "NIfTI" ||
      (field.kind != Vectors::fnirt && field.kind != Vectors::frames)) {
    refuse(path, "it is a field of ITK's, and not of FSL's. Name it without fsl:");
  }
  const Grid& grid = field.header.grid;
  const Int3 size = narrow(grid.size);
  const Affine fsl_from_index = field.header.fsl.fsl_from_index.value();
  const auto change = [&](const auto& changed) {
    for (std::int64_t i = 0; Float3& vector : field.vectors) {
      vector = changed(vector, to_float(cell_at(i++, size)));
    }
  };
  if (!holds_places(field, fsl_from_index)) {
    change([own = narrow(fsl_from_index)](Float3 shift, Float3 at) { return own * at + shift; });
  }
  const Affine usual = nearest_affine(grid.size, field.vectors);
  if (usual.matrix().allFinite()) {  // Otherwise the field says where the NaN is.
    require_invertible(usual, path);
    change([back = narrow(usual.inverse())](Float3 place, Float3 at) { return back * place - at; });
  }
  const Mapping bend(
      std::make_shared<const Field>(path.string(), grid.size, std::move(field.vectors)));
  const Affine index_from_fixed =
      fsl_from_fixed ? fsl_from_index.inverse() * *fsl_from_fixed : grid.world_from_index.inverse();
  return field_file(Mapping(fsl_from_moving.inverse() * usual) * bend * index_from_fixed,
                    TransformFormat::fsl, field.header);
}

void check_field_name(std::string_view name) {
  const fs::path path = transform_path(name);
  const auto format = stated_format(name);
  if (!names_field(name)) {
    refuse_matrix_format(name);
  }
  if (format && format != TransformFormat::fsl && !is_itk(*format)) {
    refuse(path, "a field is written only as ITK's, with no prefix, or as FSL's, with fsl:");
  }
  if (output_format(path).format != ImageFormat::nifti && format == TransformFormat::fsl) {
    refuse(path, "FSL's fields are NIfTI files. End the name with .nii.gz");
  }
}

void write_field(std::string_view name, Mapping moving_from_fixed, const ImagePair& images,
                 const std::optional<ImageHeader>& nodes, OutputSet* set) {
  check_field_name(name);
  const fs::path path = transform_path(name);
  if (!nodes) {
    refuse(path, "a field needs a grid, and this transform has none. Name an image with --fixed");
  }
  Grid grid = nodes->grid;
  require_memory(2.0 * sizeof(Float3) * static_cast<double>(grid.voxel_count()),
                 path.string() + ": the field");
  const bool is_fsl = stated_format(name) == TransformFormat::fsl;
  if (is_fsl) {
    const Affine fsl_from_nodes = fsl_from_world(grid, {}, "fixed", path);
    if (images.fixed && !fsl_from_world(*images.fixed, images.fixed_fsl, "fixed", path)
                             .isApprox(fsl_from_nodes, 1e-4)) {
      refuse(path,
             "FSL takes the fixed image's voxels otherwise than its header places them, so a field "
             "on them would not fit it. Use a copy from `ninefold apply --orthogonal`");
    }
    grid.world_from_index = fsl_from_nodes * grid.world_from_index;
    moving_from_fixed =
        fsl_from_moving(images, path) * moving_from_fixed * fsl_from_nodes.inverse();
  }
  write_vectors(path, *nodes, is_fsl ? Vectors::fnirt : Vectors::lps,
                vectors_of(moving_from_fixed.warp_on(grid)), set);
}

std::optional<Grid> starting_grid(std::string_view name, const TransformFile& file, bool inverse) {
  if (file.format == TransformFormat::result && (inverse || !file.warp)) {
    return recorded_grid(transform_path(name), inverse);
  }
  if (const auto& image = inverse ? file.images.moving : file.images.fixed;
      !file.warp || (image && inverse)) {
    return image;
  }
  const Mapping used = inverse ? file.warp->inverse() : *file.warp;
  // In a composite, a matrix before the field parts its nodes' axes from those of its vectors.
  const Matrix3 axes = widen(used.steps().front().field->view().nodes_from_shift);
  return names_field(name) || axes.isApprox(used.first().linear(), 1e-5) ? used.own_grid()
                                                                         : std::nullopt;
}

}  // namespace ninefold::io
