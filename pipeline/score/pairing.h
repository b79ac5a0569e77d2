#pragma once

#include <span>
#include <vector>

#include "pipeline/scan/prepared_scan.h"
#include "pipeline/schedule.h"
#include "pipeline/score/objective.h"

namespace ninefold {

/// One reading of the task: a handedness and a rough ratio of sizes, which settle which scan is the
/// probe (the smaller) and how lengths in the two compare. The default model needs only one.
struct Pairing {
  const PreparedScan* probe = nullptr;
  const PreparedScan* other = nullptr;
  PoseSpace space;
  double log_size = 0;         ///< The common log scale that the grid is centred on.
  double other_per_probe = 1;  ///< Millimetres of the other scan for one of the probe.
  /// One scan is a stripped organ whose outline is left out, so only the interior is scored.
  bool is_interior = false;
  bool mirrored = false;  ///< Against the starting pose.
  IndexBox probe_bounds;  ///< The part of each scan that is scored: at first, its foreground's.
  IndexBox other_bounds;

  [[nodiscard]] double radius_mm() const { return probe->anatomy().radius_mm; }
  /// The probe's radius in the other scan's millimetres, which distances between poses are in.
  [[nodiscard]] double placed_radius_mm() const { return radius_mm() * other_per_probe; }
  [[nodiscard]] const PreparedScan& fixed() const {
    return space.probe_is_moving ? *other : *probe;
  }
  [[nodiscard]] const PreparedScan& moving() const {
    return space.probe_is_moving ? *probe : *other;
  }
  [[nodiscard]] bool has_scans_of(const Pairing& that) const {
    return probe == that.probe && other == that.other;
  }
  [[nodiscard]] Pairing with_scans(const PreparedScan& fixed, const PreparedScan& moving) const;
  /// The voxel size of the coarser scan, in the probe's millimetres.
  [[nodiscard]] double resolution_mm() const;
  /// The part of the probe that this pose puts in the other scan's field of view.
  [[nodiscard]] IndexBox shared_at(const Pose& pose) const;
  /// The share of the probe's foreground that this pose puts in the other scan.
  [[nodiscard]] double overlap_at(const Pose& pose) const;
  /// Between the two scans' voxel indices.
  [[nodiscard]] Affine other_from_probe(const Pose& pose) const;
  /// The part of the other scan that these poses put the probe in, with a margin.
  [[nodiscard]] IndexBox reached_by(std::span<const Candidate> candidates, double margin_mm) const;
  /// The same without a margin, or the empty corners, which are most of a turned box.
  [[nodiscard]] IndexBox covered_at(const Pose& pose) const;
};

Pairing make_pairing(const PreparedScan& fixed, const PreparedScan& moving, const Bounds& bounds,
                     double log_size);
/// The same with the other handedness.
Pairing mirrored(Pairing pairing);
/// The same with the larger scan as the probe.
Pairing swapped(Pairing pairing);
/// The same within the outline of each scan that, at this pose, the other has tissue beyond. Such
/// an outline is where a scan was cut, and the nearest edge of the other is not its match.
Pairing without_cuts(Backend& backend, Pairing pairing, const Pose& pose);
/// The same within the outline of each scan that is surrounded by one.
Pairing interiors(Backend& backend, Pairing pairing);
/// The same over all that either scan shows as tissue at this pose. Beside a hot tumour or a
/// surface coil, most of a scan is too faint to count as its foreground.
Pairing broadened(const HostThreads& host, Pairing pairing, const Pose& pose);

/// Pairings that together cover the model's scale range and, if asked for, its reflections.
std::vector<Pairing> make_pairings(const PreparedScan& fixed, const PreparedScan& moving,
                                   const Bounds& bounds);

}  // namespace ninefold
