#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ninefold/geometry.h"

namespace ninefold::io {

/// What the values are, by NIfTI's codes: 3 is a t statistic, whose first parameter is its degrees
/// of freedom.
struct Intent {
  static constexpr std::int16_t kLabels = 1002;
  static constexpr std::int16_t kVectors = 1007;
  static constexpr std::int16_t kFnirtField = 2006;

  std::int16_t code = 0;
  std::array<float, 3> parameters{};
  std::string name;

  [[nodiscard]] bool is_labels() const { return code == kLabels || code == 1003; }
};

/// When each slice was acquired, by NIfTI's codes. It holds only while voxels keep their indices.
struct SliceTiming {
  char axes = 0;  ///< Which are the frequency, phase and slice axes.
  char order = 0;
  std::int16_t first = 0;
  std::int16_t last = 0;
  double step_s = 0;
};

/// The gradient table of a diffusion series. Each list has an entry for every frame, or is empty.
struct Diffusion {
  std::vector<Vector3> directions_lps = {};  ///< Zero for a frame that has none, such as a trace.
  std::vector<double> b_values = {};
  std::string problem = {};  ///< Why there is a table that cannot be read, with the remedy.

  [[nodiscard]] bool empty() const { return directions_lps.empty() && b_values.empty(); }
};

/// What the values are, where the file states a modality that tells.
enum class Quantity : std::uint8_t {
  unknown,
  measured,    ///< In any unit, and so no labels.
  signal,      ///< Measured, and 0 where there is nothing.
  hounsfield,  ///< Measured, and air where there is nothing.
};

/// What a header says beyond where the voxels are. Free text is left out: it may name a patient.
struct Annotations {
  static constexpr int kSeconds = 8;

  Intent intent;
  SliceTiming slices;
  Diffusion diffusion;
  Quantity quantity = Quantity::unknown;
  double first_frame_s = 0;
  int frame_unit = kSeconds;  ///< NIfTI's code. Frames may be hertz apart, or in no stated unit.
  bool has_frame_step = true;
  bool has_uneven_frames = false;     ///< Their times are known, and no step describes them.
  bool orientation_is_guess = false;  ///< Left and right may be swapped.
  std::string command;                ///< Which of ours made it, where a later run must know.
};

}  // namespace ninefold::io
