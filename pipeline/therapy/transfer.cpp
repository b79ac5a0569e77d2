#include "pipeline/therapy/transfer.h"

#include <algorithm>
#include <cmath>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/segments.h"
#include "pipeline/io/dicom/slabs.h"
#include "pipeline/io/modules.h"
#include "pipeline/resample/resample.h"
#include "pipeline/therapy/dose_grid.h"
#include "pipeline/therapy/label_structures.h"
#include "pipeline/therapy/structure_mover.h"

namespace ninefold::therapy {
namespace {

bool is_dose(const io::ImageHeader& header) {
  return header.dicom && header.dicom->modality == "RTDOSE";
}

void check_series(const Transfer& transfer, const io::ImageHeader& series) {
  const std::filesystem::path& name = transfer.series.path;
  if (!series.dicom || series.dicom->volumes.empty()) {
    io::refuse(transfer.output,
               "structures and doses are written for a DICOM series, and the reference {} is not "
               "one. Give its DICOM folder, or write .nii.gz",
               name.string());
  }
  if (series.dicom->frame_uid.empty() || series.dicom->series_uid.empty() ||
      std::ranges::count(series.dicom->instances, "", &io::DicomInstance::uid) > 0) {
    io::refuse(name,
               "it lacks its frame of reference or other UIDs, so no DICOM object can refer to it. "
               "Export it again with them, or write .nii.gz");
  }
  if (transfer.series.read.spacing_mm) {
    io::refuse(transfer.output,
               "other programs go by the series' own voxel size, so {}spacing does not apply. "
               "Leave it out",
               transfer.series.read.option_prefix);
  }
}

void refuse_option(bool is_given, std::string_view option, std::string_view where) {
  if (is_given) {
    throw InputError(formatted("--{} has no effect on {}. Leave it out", option, where));
  }
}

struct Route {
  Mapping moving_from_fixed;
  io::Derivation derivation;
};

Route route_of(const Transfer& transfer, const io::ImageHeader& source,
               const io::ImageHeader& series, Inputs& inputs) {
  const std::vector<Link>& links = transfer.chain.links;
  if (links.empty()) {
    io::require_same_frame(source.dicom, transfer.input.path, series.dicom, transfer.series.path);
  }
  inputs.note(source);
  io::ImagePair usual;
  usual.set_fixed(series, {});
  usual.set_moving(source, {});
  const Mapping mapping = read_chain(transfer.chain, usual, inputs);
  inputs.check_output(transfer.output);
  return {mapping,
          {.source = source.dicom,
           .reference = series.dicom,
           .source_from_reference = mapping.trend(),
           .standing = inputs.standing().between(source.dicom, series.dicom),
           .is_registered = !std::ranges::all_of(links, io::is_identity, &Link::name),
           .is_warped = !mapping.is_linear()}};
}

/// One transform leads from one frame of reference.
io::ImageHeader header_of(const io::ChosenStructures& from) {
  const auto& all = from.set.structures;
  io::DicomIdentity identity = io::identity_of(all[from.chosen.front()], from.set);
  for (const std::size_t i : from.chosen) {
    const io::DicomIdentity own = io::identity_of(all[i], from.set);
    if (own.has_other_frame_than(identity)) {
      io::refuse(from.file,
                 "its structures lie in several frames of reference, which one transform cannot "
                 "fit. Move them one by one, as '{}#NAME':{}",
                 from.file.string(), io::list_structures(from.file));
    }
    std::ranges::copy(own.instances, std::back_inserter(identity.instances));
  }
  io::ImageHeader header;
  header.grid.size = {2, 2, 2};
  header.fsl.known = false;
  header.files = {from.file};
  header.dicom = std::make_shared<const io::DicomIdentity>(std::move(identity));
  return header;
}

std::string moved_set(const Transfer& transfer, const io::ChosenStructures& from,
                      const io::ImageHeader& series, const Route& route, Inputs& inputs,
                      const Monitor& monitor) {
  const Chain& chain = transfer.chain;
  const bool is_backwards = chain.inverse != (chain.links.size() == 1 && chain.links[0].inverse);
  const auto& original = is_backwards ? chain.originals.fixed : chain.originals.moving;
  const auto drawn_on = original ? std::optional(inputs.header(*original)) : std::nullopt;
  return io::dicom_module().structure_set_bytes(
      {route.derivation, from.file,
       move_structures(from, drawn_on, series, route.moving_from_fixed, transfer.input.path, inputs,
                       monitor)});
}

void check_for_structures(const Transfer& transfer, const io::ImageHeader& series) {
  constexpr std::string_view kWhere = "a structure set, which is traced and has no voxels";
  refuse_option(transfer.resampling.interpolation != Interpolation::automatic, "interpolation",
                kWhere);
  refuse_option(transfer.voxel_size_mm.has_value(), "voxel-size", kWhere);
  if (is_dose(series)) {
    io::refuse(transfer.series.path,
               "it is a dose, and contours lie on a scan's slices. Give the scan as the reference");
  }
}

bool has_negatives(const io::StoredImage& dose) {
  const io::Voxels values(io::VoxelType::float32, dose.voxels.count());
  io::convert(dose.voxels, dose.header.rescale, values);
  return std::ranges::min(values.as<float>()) < 0;
}

std::string moved_dose(const Transfer& transfer, const OpenedInput& dose,
                       const io::ImageHeader& series, Devices& devices, Inputs& inputs,
                       const Monitor& monitor) {
  const io::ImageHeader& header = dose.header();
  if (header.frames > 1) {
    io::refuse(dose.name(), "it holds {} doses. Name the file of one", header.frames);
  }
  const auto [mapping, derivation] = route_of(transfer, header, series, inputs);
  if (!overlaps(header.grid, series.grid, mapping)) {
    io::refuse(dose.name(),
               "it does not overlap {}. Check that the transforms align the two, their order, and "
               "which are inverted",
               transfer.series.path.string());
  }
  const DoseFrames target =
      is_dose(series) && !transfer.voxel_size_mm && !io::is_sheared(series.grid)
          ? frames_of_dose(series)
          : even_frames(dose_grid(header.grid, series, mapping, transfer.voxel_size_mm));
  io::require_memory(5.0 * sizeof(float) * double(target.grid.voxel_count()), "the moved dose");
  const Interpolation interpolation = transfer.resampling.interpolation;
  devices.start(resampling_workload(header.grid, target.grid, header.frames, interpolation));
  const io::StoredImage source{header, dose.frames()(0)};
  const std::shared_ptr<Backend> backend = devices.lease(monitor);
  const std::int64_t area = target.grid.size[0] * target.grid.size[1];
  std::vector<float> values(target.grid.voxel_count());
  for (const DoseFrames::Run& run : target.runs) {
    io::ImageHeader part;
    part.grid = run.grid;
    const io::Voxels made = Resampler(*backend, header, io::frames_of(source), part, {mapping},
                                      {interpolation, io::VoxelType::float32, 0})
                                .whole(monitor)
                                .voxels;
    std::ranges::copy(made.as<float>(), &values[run.first * area]);
  }
  return io::dicom_module().dose_bytes(
      {derivation, target.grid, values, has_negatives(source), target.offsets_mm});
}

std::string moved_object(const Transfer& transfer, const io::ImageHeader& series, Devices& devices,
                         Inputs& inputs, const Monitor& monitor) {
  const ImageFile& input = transfer.input;
  if (const auto chosen = input.memory ? std::nullopt : io::read_chosen_structures(input.path)) {
    check_for_structures(transfer, series);
    refuse_option(input.read.series.has_value(), "series", "structures");
    refuse_option(input.read.spacing_mm.has_value(), "spacing", "structures");
    const Route route = route_of(transfer, header_of(*chosen), series, inputs);
    return moved_set(transfer, *chosen, series, route, inputs, monitor);
  }
  const OpenedInput opened(input);
  const io::ImageHeader& header = opened.header();
  if (is_dose(header)) {
    return moved_dose(transfer, opened, series, devices, inputs, monitor);
  }
  if (header.annotations.quantity != io::Quantity::unknown) {
    io::refuse(transfer.output,
               "a name in .dcm is for structures, labels and doses, and {} is a scan. Write it as "
               "dicom:DIR",
               input.path.string());
  }
  check_for_structures(transfer, series);
  const Route route = route_of(transfer, header, series, inputs);
  const Vector3 normal =
      (route.moving_from_fixed.trend().linear() * series.dicom->normal).normalized();
  const io::StoredImage labels{header, header.frames == 1 ? opened.frames()(0) : io::Voxels()};
  return moved_set(transfer, label_structures(labels, normal, input.path), series, route, inputs,
                   monitor);
}

}  // namespace

bool names_object(const std::filesystem::path& output) {
  return !io::series_folder(output) && io::lower_case(output.string()).ends_with(".dcm");
}

void run_transfer(const Transfer& transfer, Devices& devices, Inputs& inputs,
                  const Monitor& monitor) {
  refuse_option(transfer.resampling.type.has_value(), "type", "structures and doses in DICOM");
  refuse_option(transfer.resampling.fill.has_value(), "fill", "structures and doses in DICOM");
  const io::ImageHeader series = OpenedInput(transfer.series).header();
  check_series(transfer, series);
  // Its slices are taken as they are, however an image would have to hold them.
  for (const auto& file : series.files) {
    inputs.add(file);
  }
  for (const Note& warning : series.warnings) {
    if (!has_code(warning, "itk_geometry_differs") && !has_code(warning, "uneven_slices")) {
      inputs.warn(warning);
    }
  }
  io::write_file(transfer.output, moved_object(transfer, series, devices, inputs, monitor));
}

}  // namespace ninefold::therapy
