#include "pipeline/jobs/register/transform_outputs.h"

#include <algorithm>

#include "pipeline/apply/result_header.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/resample/jacobian.h"

namespace ninefold::jobs {
namespace {

bool is_field(const std::filesystem::path& name) { return io::names_field(name.string()); }

void check_linear_part(const std::string& name, bool has_field) {
  const std::filesystem::path path = io::transform_path(name);
  if (io::check_transform_name(name) == io::TransformFormat::dicom) {
    io::refuse(path,
               "a DICOM registration object holds only a matrix, and would pass for the whole of a "
               "non-linear transform. Write the warped scan with --out-image dicom:DIR, or leave "
               "out --warp");
  }
  if (!has_field) {
    io::refuse(path,
               "this format holds only a matrix, and the warp would be lost. Add --out-warp or -o, "
               "or end the name with .nii.gz for the whole transform as one field");
  }
}

}  // namespace

void check_transform_outputs(const JobFrame& frame, const Options& options) {
  const Paths transforms = frame.paths("transform");
  for (const auto& name : transforms) {
    if (is_field(name)) {
      io::check_field_name(name.string());
    } else if (options.warp) {
      check_linear_part(name.string(),
                        frame.wants("warp") || std::ranges::any_of(transforms, is_field));
    } else {
      io::check_transform_name(name.string());
    }
  }
  for (const char* kind : {"warp", "inverse-warp"}) {
    for (const auto& name : frame.paths(kind)) {
      io::check_field_name(name.string());
      if (io::depends_on_images(name.string())) {
        io::refuse(io::transform_path(name.string()),
                   "a field of FSL's holds the linear part too. Write it with --out-transform");
      }
    }
  }
  for (const auto& path : frame.paths("jacobian")) {
    io::check_image_name(path);
    if (io::series_folder(path)) {
      io::refuse(path, "a Jacobian is not written as DICOM. End the name with .nii.gz");
    }
  }
}

void check_transform_outputs(const JobFrame& frame, const ComputedJob& computed) {
  for (const auto& name : frame.paths("transform")) {
    if (!is_field(name) || io::depends_on_images(name.string())) {
      io::check_transform_name(name.string(), computed.images());
    }
  }
}

void write_matrices(const ComputedJob& computed, JobFrame& frame) {
  const Result& result = computed.record.result;
  const auto write = result.warp ? io::write_linear_part : io::write_transform;
  for (const auto& name : frame.paths("transform")) {
    if (!is_field(name)) {
      write(name.string(), result.moving_from_fixed, computed.images(), frame.files());
    }
  }
}

std::vector<std::function<void()>> field_writers(const ComputedJob& computed, JobFrame& frame) {
  const Result& result = computed.record.result;
  std::vector<std::function<void()>> writers;
  const auto add_fields = [&](std::string_view kind, const std::function<Mapping()>& mapping) {
    for (const auto& name : frame.paths(kind)) {
      if (is_field(name)) {
        writers.emplace_back([&computed, &frame, name, mapping] {
          io::write_field(name.string(), mapping(), computed.images(),
                          as_all_tools_place(computed.fixed_header), frame.files());
        });
      }
    }
  };
  add_fields("transform", [&] { return mapping_of(result); });
  if (!result.warp) {
    return writers;
  }
  add_fields("warp", [&] { return Mapping(result.warp->forward); });
  add_fields("inverse-warp", [&] { return Mapping(result.warp->inverse); });
  for (const auto& path : frame.paths("jacobian")) {
    writers.emplace_back([&, path] {
      io::write_image(path, jacobian_of(mapping_of(result), computed.fixed_header.grid),
                      io::VoxelType::float32, computed.fixed_header.codes, frame.files());
    });
  }
  return writers;
}

}  // namespace ninefold::jobs
