// Transform files, and the images that some of them depend on.

#include "apps/python/bindings.h"
#include "ninefold/error.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/io/transform/transform_file.h"
#include "transforms/halfway.h"

namespace ninefold::python {
namespace {

io::Identity to_series(const SeriesWords& words) {
  if (words.size() < 5) {
    return nullptr;
  }
  io::DicomIdentity series{.frame_uid = words[1], .series_uid = words[0]};
  for (std::size_t i = 3; i + 1 < words.size(); i += 2) {
    series.instances.push_back({words[i], words[i + 1]});
  }
  series.instances.front().file = words[2];
  return std::make_shared<const io::DicomIdentity>(std::move(series));
}

nb::object placement_of(const std::optional<Grid>& grid, const Path& path, const io::FslView& fsl) {
  if (!grid) {
    return nb::none();
  }
  return nb::make_tuple(grid->size, to_rows(grid->world_from_index), to_file_name(path), fsl.known,
                        fsl.fsl_from_index ? nb::cast(to_rows(*fsl.fsl_from_index)) : nb::none());
}

nb::tuple load_transform(const Path& name, const End& fixed, const End& moving) {
  require_ends(name, fixed, moving);
  io::TransformFile file;
  {
    const Unlocked unlocked;
    std::vector<Path> files;
    file = io::read_transform(name.string(), pair_of(fixed, moving, files));
  }
  const io::ImagePair& images = file.images;
  const auto [verdict, joins_patients] =
      file.standing.between(images.fixed_dicom, images.moving_dicom);
  return nb::make_tuple(
      to_rows(file.moving_from_fixed),
      nb::make_tuple(series_words(images.fixed_dicom), series_words(images.moving_dicom),
                     verdict ? nb::cast(static_cast<int>(*verdict)) : nb::none(), joins_patients),
      placement_of(images.fixed, images.fixed_path, images.fixed_fsl),
      placement_of(images.moving, images.moving_path, images.moving_fsl));
}

void save_transform(const Path& name, const FoundMatrix& found, const End& fixed, const End& moving,
                    std::vector<Path> inputs, bool is_linear_part) {
  const Link link = to_link(found, "the transform");
  io::ImagePair images = pair_of(fixed, moving, inputs);
  if (fixed && std::holds_alternative<Placement>(*fixed)) {
    images.fixed_dicom = link.found.fixed_dicom;
  }
  if (moving && std::holds_alternative<Placement>(*moving)) {
    images.moving_dicom = link.found.moving_dicom;
  }
  images.standing = link.found.standing;
  io::check_outputs(std::array{io::transform_path(name.string())}, inputs);
  const auto write = is_linear_part ? io::write_linear_part : io::write_transform;
  write(name.string(), link.matrix.value(), images, nullptr);
}

/// The series at `path`, if it is still there and on that grid.
nb::list series_at(const Placement& scan, const std::optional<std::string>& choice) {
  io::Identity series;
  try {
    const Unlocked unlocked;
    const auto [recorded, path] = header_of(scan);
    const io::ImageHeader header =
        io::read_header(path, {.frame = {}, .series = choice, .spacing_mm = {}});
    if (header.grid.size == recorded.grid.size &&
        header.grid.world_from_index.isApprox(recorded.grid.world_from_index, 1e-6)) {
      series = header.dicom;
    }
  } catch (const InputError&) {
    series = nullptr;
  }
  return series_words(series);
}

}  // namespace

std::pair<io::ImageHeader, Path> header_of(const End& end) {
  if (const auto* path = std::get_if<Path>(&*end)) {
    return {io::read_header(*path), *path};
  }
  if (const auto* image = std::get_if<io::StoredImage>(&*end)) {
    return {image->header, image->header.files.empty() ? "" : image->header.files.front()};
  }
  const auto& [size, lps_from_index, path, fsl_reads, fsl_from_index] = std::get<Placement>(*end);
  io::ImageHeader header;
  header.grid = {size, to_affine(lps_from_index, "a scan's affine")};
  header.fsl.known = fsl_reads;
  if (fsl_from_index) {
    header.fsl.fsl_from_index = to_affine(*fsl_from_index, "a scan's affine for FSL");
  }
  return {header, path};
}

io::ImagePair pair_of(const End& fixed, const End& moving, std::vector<Path>& files) {
  io::ImagePair images;
  for (const auto& [end, set] : {std::pair(&fixed, &io::ImagePair::set_fixed),
                                 std::pair(&moving, &io::ImagePair::set_moving)}) {
    if (*end) {
      const auto [header, path] = header_of(*end);
      (images.*set)(header, path);
      files.insert(files.end(), header.files.begin(), header.files.end());
    }
  }
  return images;
}

void require_ends(const Path& name, const End& fixed, const End& moving) {
  if (!(fixed && moving) && io::is_dicom_transform(name.string())) {
    throw InputError(name.string() +
                     ": a DICOM registration object can be read either way. Give fixed and moving");
  }
}

nb::list series_words(const io::Identity& series) {
  nb::list words;
  if (series && !series->volumes.empty()) {
    for (const Path& word :
         {Path(series->series_uid), Path(series->frame_uid), series->instances.front().file}) {
      words.append(to_file_name(word));
    }
    for (const io::DicomInstance& instance : series->instances) {
      words.append(to_file_name(instance.uid));
      words.append(to_file_name(instance.sop_class));
    }
  }
  return words;
}

Link to_link(const FoundMatrix& found, std::string_view subject) {
  const auto& [fixed, moving, verdict, joins_patients] = found.second;
  Link link{"", false, to_affine(found.first, subject)};
  link.found.fixed_dicom = to_series(fixed);
  link.found.moving_dicom = to_series(moving);
  link.found.standing = {verdict ? std::optional(static_cast<Verdict>(*verdict)) : std::nullopt,
                         joins_patients};
  return link;
}

void bind_transforms(nb::module_& module) {
  module.def("series_at", series_at);
  module.def("transform_path", [](const Path& name) { return io::transform_path(name.string()); });
  module.def("checked_matrix", [](const Rows& matrix, const std::string& subject) {
    return to_rows(to_affine(matrix, subject));
  });
  module.def("halfway", [](const Rows& matrix) {
    return to_rows(halfway(to_affine(matrix, "the transform")));
  });
  module.def("notes_on_part", [](const Path& name) {
    return io::is_linear_part(name.string())
               ? std::vector{file_note("linear_part", io::transform_path(name.string()))}
               : std::vector<Note>();
  });
  module.def("load_transform", load_transform);
  module.def("save_transform", save_transform, WithoutGil());
}

}  // namespace ninefold::python
