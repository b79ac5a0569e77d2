// Images in memory, and `apply`.

#include <nanobind/ndarray.h>
#include <tbb/task_arena.h>

#include "apps/python/bindings.h"
#include "ninefold/error.h"
#include "pipeline/jobs/apply_job.h"

namespace ninefold::python {
namespace {

using Shape = std::array<std::int64_t, 4>;
using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Looks at `bytes`, which the binding keeps alive. They may be empty where only the grid counts.
void wrap_array(io::StoredImage* self, const Bytes& bytes, const std::string& type,
                const Shape& shape, const Rows& lps_from_index) {
  io::ImageHeader header;
  header.grid = {{shape[0], shape[1], shape[2]}, to_affine(lps_from_index, "an image's affine")};
  header.frames = shape[3];
  header.type = io::parse_voxel_type(type);
  const auto count = static_cast<std::int64_t>(bytes.size() / io::type_bytes(header.type));
  auto* start = reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(bytes.data()));
  new (self) io::StoredImage{header, {header.type, count, {std::shared_ptr<void>(), start}}};
}

Shape shape_of(const io::StoredImage& image) {
  const Size3& size = image.header.grid.size;
  return {size[0], size[1], size[2], image.header.frames};
}

io::ImageHeader header_of(const ImageArgument& image, jobs::Inputs& inputs) {
  const auto* path = std::get_if<Path>(&image);
  return path != nullptr ? inputs.header({*path, {}}) : std::get<io::StoredImage>(image).header;
}

jobs::Resampling read_resampling(const std::optional<std::string>& interpolation,
                                 const std::optional<std::string>& type,
                                 std::optional<double> fill) {
  jobs::Resampling resampling{.interpolation = {}, .type = {}, .fill = fill};
  if (interpolation) {
    resampling.interpolation = cli::Value("interpolation", *interpolation)
                                   .choice<Interpolation>({{"nearest", Interpolation::nearest},
                                                           {"linear", Interpolation::linear},
                                                           {"cubic", Interpolation::cubic},
                                                           {"sinc", Interpolation::sinc},
                                                           {"label", Interpolation::label}});
  }
  if (type) {
    resampling.type = io::parse_voxel_type(*type);
  }
  return resampling;
}

/// Returns the image, unless it is written to `output`, and the warnings.
std::pair<std::optional<io::StoredImage>, std::vector<Note>> apply_transform(
    cohort::Runner& engine, const ImageArgument& image, const ImageArgument& reference,
    const std::variant<Rows, Path>& transform, bool inverse, const jobs::Resampling& resampling,
    const std::optional<Path>& output) {
  jobs::Inputs inputs;
  const io::ImageHeader target = header_of(reference, inputs);
  const auto* path = std::get_if<Path>(&image);
  io::StoredImage stored =
      path != nullptr ? io::read_stored(*path) : std::get<io::StoredImage>(image);
  inputs.note(stored.header);
  // An inverse may be applied between other images than those that an FSL matrix relates.
  const auto images =
      inverse ? io::ImagePair{} : io::ImagePair{target.grid, stored.header.grid, {}, {}};
  const auto* name = std::get_if<Path>(&transform);
  const Affine pose = name != nullptr ? inputs.transform(name->string(), images).moving_from_fixed
                                      : to_affine(std::get<Rows>(transform), "the transform");
  if (output) {
    io::check_image_name(*output, target.grid);
    inputs.check_output(*output);
  }
  const jobs::Resampler resampler(engine.lease(), std::move(stored), target,
                                  inverse ? pose.inverse() : pose, resampling);
  if (resampler.blends_labels()) {
    inputs.warn({"labels_blended",
                 "the image looks like labels, which linear interpolation blends into values that "
                 "mean nothing. Pass interpolation='label'"});
  }
  if (!output) {
    return {resampler.whole(), inputs.warnings()};
  }
  io::write_frames(*output, resampler.header(),
                   [&](std::int64_t frame) { return resampler.frame(frame); });
  return {std::nullopt, inputs.warnings()};
}

}  // namespace

void bind_images(nb::module_& module) {
  using Stored = io::StoredImage;
  nb::class_<Note>(module, "Note").def_prop_ro("message", [](const Note& note) {
    return to_python(note.message);
  });
  nb::class_<Stored>(module, "Stored")
      .def("__init__", wrap_array, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg(),
           nb::keep_alive<1, 2>())
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("type", [](const Stored& s) { return std::string(type_name(s.header.type)); })
      .def_prop_ro("lps_from_index",
                   [](const Stored& s) { return to_rows(s.header.grid.world_from_index); })
      .def(
          "data",
          [](const Stored& s) {
            const std::span<std::byte> bytes = s.voxels.bytes();
            return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()});
          },
          nb::rv_policy::reference_internal);
  module.def(
      "apply",
      [](cohort::Runner& engine, const ImageArgument& image, const ImageArgument& reference,
         const std::variant<Rows, Path>& transform, bool inverse,
         const std::optional<std::string>& interpolation, const std::optional<std::string>& type,
         std::optional<double> fill, const std::optional<Path>& output) {
        return tbb::task_arena(engine.threads()).execute([&] {
          return apply_transform(engine, image, reference, transform, inverse,
                                 read_resampling(interpolation, type, fill), output);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
      nb::arg().none(), nb::arg().none(), WithoutGil());
}

}  // namespace ninefold::python
