#pragma once

#include <filesystem>
#include <optional>

#include "pipeline/apply/chain.h"
#include "pipeline/device/devices.h"

namespace ninefold::therapy {

/// Structures, segments or labels to an RT Structure Set, or a dose to an RT Dose.
struct Transfer {
  ImageFile input;
  ImageFile series;
  Chain chain;
  std::filesystem::path output;
  /// These two are only for a dose, which takes no type and no fill.
  Resampling resampling = {};
  std::optional<Vector3> voxel_size_mm = {};
};

/// Whether an output's name asks for one.
bool names_object(const std::filesystem::path& output);

/// Writes the object. It shows the doubts that `inputs` has or comes to have.
void run_transfer(const Transfer& transfer, Devices& devices, Inputs& inputs,
                  const Monitor& monitor = {});

}  // namespace ninefold::therapy
