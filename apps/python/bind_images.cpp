// Images in memory.

#include <nanobind/ndarray.h>

#include "apps/python/bindings.h"
#include "pipeline/io/image/nifti.h"
#include "pipeline/notes.h"

namespace ninefold::python {
namespace {

using Shape = std::array<std::int64_t, 4>;
using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// With `nifti`, which then places the image, it is read as its file would be.
io::ImageHeader describe(const Shape& shape, const Rows& lps_from_index, double frame_step_s,
                         const std::optional<io::NiftiBytes>& nifti, const std::string& role,
                         const std::vector<Path>& files) {
  io::ImageHeader header;
  if (nifti) {
    header = io::parse_header(*nifti, files.empty() ? Path("<" + role + ">") : files.front());
    header.rescale = {};
  } else {
    header.grid.world_from_index = to_affine(lps_from_index, "the affine of " + role);
    header.frame_step_s = frame_step_s > 0 ? frame_step_s : 1;
    header.annotations.has_frame_step = frame_step_s > 0;
  }
  header.grid.size = {shape[0], shape[1], shape[2]};
  header.frames = shape[3];
  header.files = files;
  if (files.empty()) {  // No other tool can be handed it.
    std::erase_if(header.warnings,
                  [](const Note& note) { return has_code(note, "itk_geometry_differs"); });
  }
  return header;
}

/// Looks at `bytes`, which the binding keeps alive. They may be empty where only the grid counts.
void wrap_array(io::StoredImage* self, const Bytes& bytes, const std::string& type,
                io::ImageHeader header) {
  header.type = io::parse_voxel_type(type);
  const auto count = static_cast<std::int64_t>(bytes.size() / io::type_bytes(header.type));
  auto* start = reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(bytes.data()));
  new (self) io::StoredImage{header, {header.type, count, {std::shared_ptr<void>(), start}}};
}

Shape shape_of(const io::StoredImage& image) {
  const Size3& size = image.header.grid.size;
  return {size[0], size[1], size[2], image.header.frames};
}

}  // namespace

void take_image(ImageFile& input, const ImageArgument& image, const std::string& role,
                bool may_reverse) {
  if (const auto* path = std::get_if<Path>(&image)) {
    input.path = *path;
    return;
  }
  input.path = "<" + role + ">";
  const auto* strided = std::get_if<StridedImage>(&image);
  if (strided == nullptr) {
    input.memory = std::get<io::StoredImage>(image);
    return;
  }
  auto dense = io::as_dense(strided->array, io::Order::first_fastest);
  if (!dense && may_reverse && strided->header.frames == 1) {
    dense = io::as_dense(strided->array, io::Order::last_fastest);
    input.order = dense ? io::Order::last_fastest : input.order;
  }
  input.memory = {strided->header, dense ? *dense : io::gather(strided->array)};
}

void bind_images(nb::module_& module) {
  using Stored = io::StoredImage;
  nb::class_<Note>(module, "Note")
      .def_ro("code", &Note::code)
      .def_prop_ro("message", [](const Note& note) { return to_python(note.message); });
  nb::class_<io::ImageHeader>(module, "Header")
      .def("set_space", [](io::ImageHeader& header, int code) { header.codes = {code, code}; })
      .def("mark_labels", [](io::ImageHeader& header) { header.annotations.intent.code = 1002; })
      .def("mark_guessed", [](io::ImageHeader& header, const Path& name) {
        header.warnings.push_back(file_note("no_orientation/nibabel", name));
      });
  module.def("describe", describe);
  nb::class_<Stored>(module, "Stored")
      .def("__init__", wrap_array, nb::arg().noconvert(), nb::arg(), nb::arg(),
           nb::keep_alive<1, 2>())
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("type", [](const Stored& s) { return std::string(type_name(s.header.type)); })
      .def_prop_ro("lps_from_index",
                   [](const Stored& s) { return to_rows(s.header.grid.world_from_index); })
      .def("nifti_header",
           [](const Stored& s) {
             return nb::bytes(io::nifti_preamble(s.header).data(), sizeof(io::NiftiBytes));
           })
      .def(
          "data",
          [](const Stored& s) {
            const std::span<std::byte> bytes = s.voxels.bytes();
            return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()});
          },
          nb::rv_policy::reference_internal);
}

}  // namespace ninefold::python
