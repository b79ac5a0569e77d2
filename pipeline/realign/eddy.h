#pragma once

#include <span>
#include <vector>

#include "ninefold/series.h"
#include "pipeline/realign/strain.h"
#include "pipeline/realign/tracker.h"

// Eddy currents stretch, shear and shift a diffusion-weighted frame along the phase axis, nearly in
// proportion to its gradient.
namespace ninefold::series {

/// The axis along which a strain explains these weighted frames best.
Eddy likeliest_phase_axis(Backend& backend, const Average& average, Freedom freedom,
                          std::span<const Start> frames);

/// Holds each frame's strain to what the gradients predict, makes the poses count from an
/// undistorted head, and sets each `distortion`. The three lists have an entry for every frame.
void separate_eddy_currents(std::span<const Tracked> tracked, std::span<const Vector3> gradients,
                            const Ladder& ladder, const Vector3& phase,
                            std::span<FrameMotion> frames);

}  // namespace ninefold::series
