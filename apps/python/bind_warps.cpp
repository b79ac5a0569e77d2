// Mappings that hold fields.

#include <nanobind/ndarray.h>

#include "apps/python/bindings.h"
#include "ninefold/error.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/resample/jacobian.h"
#include "transforms/narrow.h"

namespace ninefold::python {
namespace {

/// Indexed by z, y, x and the part.
template <typename Float>
using FieldArray = nb::ndarray<nb::numpy, Float, nb::shape<-1, -1, -1, 3>, nb::c_contig>;
using VoxelArray = nb::ndarray<nb::numpy, const float, nb::shape<-1, -1, -1>, nb::c_contig>;
using PointRows = nb::ndarray<double, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;
/// What is pickled: the first matrix, and then each field's shifts, their units, whether it is a
/// spline, whether it is inverted, the matrix after it, and any shifts that undo it.
using StepParts = std::tuple<FieldArray<const float>, Rows, bool, bool, Rows,
                             std::optional<FieldArray<const float>>>;
using MappingParts = std::pair<Rows, std::vector<StepParts>>;

constexpr const char* kWarpName = "the warp";

Size3 size_of(const FieldArray<const float>& array) {
  return {array.shape_ptr()[2], array.shape_ptr()[1], array.shape_ptr()[0]};
}

std::vector<Float3> vectors_in(const FieldArray<const float>& array) {
  const auto* first = reinterpret_cast<const Float3*>(array.data());
  return {first, first + (array.size() / 3)};
}

/// Looks at numbers that `owner` keeps alive.
template <typename Array, typename Owner>
Array array_of(const float* numbers, const Size3& size, Owner owner, auto... parts) {
  const nb::capsule kept(new Owner(std::move(owner)),
                         [](void* data) noexcept { delete static_cast<Owner*>(data); });
  return {numbers,
          {static_cast<std::size_t>(size[2]), static_cast<std::size_t>(size[1]),
           static_cast<std::size_t>(size[0]), parts...},
          kept};
}

FieldArray<const float> shifts_of(const std::shared_ptr<const Field>& field) {
  const FieldView& view = field->view();
  return array_of<FieldArray<const float>>(&view.shifts->x, {view.size.x, view.size.y, view.size.z},
                                           field, std::size_t{3});
}

MappingParts parts_of(const Mapping& mapping) {
  MappingParts parts{to_rows(mapping.first()), {}};
  for (const auto& [field, inverse, then, undoing] : mapping.steps()) {
    const FieldView& view = field->view();
    parts.second.emplace_back(
        shifts_of(field), to_rows(affine_from(widen(view.nodes_from_shift), Vector3::Zero())),
        view.is_spline, inverse, to_rows(then),
        undoing.valid() ? std::optional(shifts_of(undoing.get())) : std::nullopt);
  }
  return parts;
}

Mapping field_from(const FieldArray<const float>& shifts, const Rows& units, bool is_spline) {
  const auto owner = std::make_shared<const std::vector<Float3>>(vectors_in(shifts));
  return Mapping(std::make_shared<const Field>(
      kWarpName, size_of(shifts), std::shared_ptr<const Float3>(owner, owner->data()),
      to_affine(units, kWarpName).linear(),
      is_spline ? Field::Kind::spline : Field::Kind::samples));
}

Mapping mapping_from(const MappingParts& parts) {
  Mapping whole = to_affine(parts.first, kWarpName);
  for (const auto& [shifts, units, is_spline, inverse, then, undoing] : parts.second) {
    Mapping bend = field_from(shifts, units, is_spline);
    if (undoing) {
      bend = bend.undone_by([back = field_from(*undoing, units, is_spline)] { return back; });
    }
    whole = to_affine(then, kWarpName) * (inverse ? bend.inverse() : bend) * whole;
  }
  return whole;
}

using MaybeGrid = std::optional<std::pair<Size3, Rows>>;

/// With the grids at which it and its inverse start.
std::tuple<Mapping, std::vector<Note>, MaybeGrid, MaybeGrid> load_mapping(const Path& name,
                                                                          const End& fixed,
                                                                          const End& moving) {
  require_ends(name, fixed, moving);
  Inputs inputs;
  std::vector<Path> files;
  const io::TransformFile file = inputs.mapping(name.string(), pair_of(fixed, moving, files));
  const auto start = [&](bool inverse) {
    const auto grid = io::starting_grid(name.string(), file, inverse);
    return grid ? MaybeGrid(std::in_place, grid->size, to_rows(grid->world_from_index))
                : std::nullopt;
  };
  return {file.mapping(), inputs.warnings(), start(false), start(true)};
}

io::ImageHeader nodes_for(const Mapping& mapping, const End& fixed) {
  if (fixed) {
    return header_of(fixed).first;
  }
  const auto grid = mapping.own_grid();
  if (!grid) {
    throw InputError("this transform has no grid of its own. Give fixed");
  }
  io::ImageHeader header;
  header.grid = *grid;
  return header;
}

void save_mapping(const Path& name, const Mapping& mapping, const End& fixed, const End& moving,
                  std::vector<Path> files) {
  const io::ImagePair images = pair_of(fixed, moving, files);
  io::check_outputs(std::array{io::transform_path(name.string())}, files);
  io::write_mapping(name.string(), mapping, images,
                    io::names_field(name.string())
                        ? std::optional(as_all_tools_place(nodes_for(mapping, fixed)))
                        : std::nullopt);
}

std::pair<FieldArray<const float>, Rows> vectors_array(const Mapping& mapping, const End& fixed) {
  const Warp warp = [&] {
    const Unlocked unlocked;
    return mapping.warp_on(nodes_for(mapping, fixed).grid);
  }();
  return {array_of<FieldArray<const float>>(warp.vectors_mm().data(), warp.grid().size, warp,
                                            std::size_t{3}),
          to_rows(warp.grid().world_from_index)};
}

std::pair<VoxelArray, Rows> jacobian_array(const Mapping& mapping, const End& fixed) {
  const Image volumes = [&] {
    const Unlocked unlocked;
    return jacobian_of(mapping, nodes_for(mapping, fixed).grid);
  }();
  return {array_of<VoxelArray>(volumes.voxels().data(), volumes.grid().size, volumes),
          to_rows(volumes.grid().world_from_index)};
}

}  // namespace

Link to_link(const FoundWarp& found) {
  Link link = found.second ? to_link(*found.second, "the transform") : Link{};
  link.warp = found.first;
  return link;
}

void bind_warps(nb::module_& module) {
  nb::class_<Mapping>(module, "Mapping")
      .def("after", [](const Mapping& outer, const Mapping& inner) { return outer * inner; })
      .def("inverse", &Mapping::inverse, WithoutGil())
      .def("parts", parts_of)
      .def(
          "move",
          [](const Mapping& mapping, const PointRows& points) {
            const Unlocked unlocked;
            for (std::size_t row = 0; row < points.shape(0); ++row) {
              Eigen::Map<Vector3> point(&points(row, 0));
              point = mapping(point);
            }
          },
          nb::arg().noconvert());
  module.def("field", [](const FieldArray<const float>& vectors, const Rows& lps_from_index) {
    return Mapping("vectors", {size_of(vectors), to_affine(lps_from_index, "affine")},
                   vectors_in(vectors));
  });
  module.def("mapping_from", mapping_from);
  module.def("load_mapping", load_mapping, nb::arg(), nb::arg().none(), nb::arg().none(),
             WithoutGil());
  module.def("save_mapping", save_mapping, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg(), WithoutGil());
  module.def("vectors_of", vectors_array, nb::arg(), nb::arg().none());
  module.def("jacobian_of", jacobian_array, nb::arg(), nb::arg().none());
}

}  // namespace ninefold::python
