#include "ninefold/files.h"

#include "pipeline/apply/result_header.h"
#include "pipeline/io/transform/field_file.h"
#include "pipeline/scan/valid_grid.h"
#include "pipeline/therapy/transfer.h"

namespace ninefold {
namespace {

io::ImagePair pair_of(const std::optional<Grid>& fixed, const std::optional<Grid>& moving) {
  return {fixed ? checked(*fixed) : fixed, moving ? checked(*moving) : moving, {}, {}};
}

Grid grid_for(const std::optional<Grid>& own, const io::ImagePair& images,
              const std::string& name) {
  const auto grid = images.fixed ? images.fixed : own;
  if (!grid) {
    throw InputError(name + ": a field needs a grid, and this transform has none. Give `fixed`");
  }
  return *grid;
}

}  // namespace

LoadedFile read_image(const std::filesystem::path& path, const Reading& reading) {
  if (const auto& mm = reading.spacing_mm; mm && !(mm->allFinite() && mm->minCoeff() > 0)) {
    throw InputError("a voxel size must be three positive numbers");
  }
  io::ReadOptions options{.frame = {}, .series = reading.series, .spacing_mm = reading.spacing_mm};
  options.option_prefix = "Reading::";
  if (reading.frame || reading.mean_frame) {
    options.frame = {.index = reading.frame.value_or(0), .mean = reading.mean_frame};
  }
  auto [image, header] = io::read_image(path, options);
  return {std::move(image), std::move(header.warnings)};
}

void write_image(const std::filesystem::path& path, const Image& image) {
  io::write_image(path, image, io::VoxelType::float32);
}

Affine read_transform(const std::string& name, const std::optional<Grid>& fixed,
                      const std::optional<Grid>& moving) {
  return io::read_transform(name, pair_of(fixed, moving)).moving_from_fixed;
}

void write_transform(const std::string& name, const Affine& moving_from_fixed,
                     const std::optional<Grid>& fixed, const std::optional<Grid>& moving) {
  io::write_transform(name, moving_from_fixed, pair_of(fixed, moving));
}

Warp read_warp(const std::string& name, const std::optional<Grid>& fixed,
               const std::optional<Grid>& moving) {
  const io::ImagePair images = pair_of(fixed, moving);
  const io::TransformFile file = io::read_mapping(name, images);
  return file.mapping().warp_on(grid_for(io::starting_grid(name, file, false), images, name));
}

void write_warp(const std::string& name, const TransformChain& moving_from_fixed,
                const std::optional<Grid>& fixed, const std::optional<Grid>& moving) {
  const io::ImagePair images = pair_of(fixed, moving);
  const Mapping mapping = mapping_of(moving_from_fixed);
  io::ImageHeader nodes;
  const bool starts_with_field =
      !mapping.is_linear() && std::holds_alternative<Warp>(moving_from_fixed.front());
  nodes.grid = grid_for(starts_with_field ? mapping.own_grid() : std::nullopt, images, name);
  io::write_field(name, mapping, images, as_all_tools_place(nodes));
}

std::vector<Note> move_onto_series(const std::filesystem::path& output,
                                   const std::filesystem::path& input,
                                   const std::filesystem::path& series,
                                   const TransformChain& moving_from_fixed,
                                   std::optional<Verdict> verdict) {
  Chain chain;
  if (!moving_from_fixed.empty()) {
    chain.links.push_back({.name = "", .warp = mapping_of(moving_from_fixed)});
    if (!chain.links.back().warp.value().trend().inverse().matrix().allFinite()) {
      throw InputError("moving structures or a dose needs an invertible transform");
    }
  }
  Devices devices({.kind = Device::Kind::cpu, .threads = {}});
  Inputs inputs;
  inputs.doubt({.verdict = verdict});
  therapy::run_transfer({{input, {}}, {series, {}}, chain, output}, devices, inputs);
  return inputs.warnings();
}

}  // namespace ninefold
