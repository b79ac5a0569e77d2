#pragma once

#include <map>
#include <memory>

#include "pipeline/realign/fitting.h"
#include "pipeline/realign/tone.h"
#include "pipeline/run.h"

namespace ninefold {
class PreparedScan;
}

namespace ninefold::series {

struct Tracked {
  std::optional<Fit> fit;  ///< None for a constant frame.
  double brightness = 0;   ///< See `Picture`.
  bool was_searched = false;
  /// Frames near it and as bright fit far better. A smooth outline fits well the wrong way round.
  bool is_outdone = false;
  double contrast = 1;  ///< See `Tone`.
};

/// Finds frames' poses against one average. A frame starts from the nearest frame that has been
/// found. One that is left in doubt tries its other neighbour, and then the global search.
class Tracker {
 public:
  /// By frame, `frame_from_average`.
  using Poses = std::map<std::int64_t, Affine>;

  /// `found` must hold a frame.
  Tracker(Run& run, const Average& average, Freedom freedom, Poses found)
      : run_(&run),
        average_(&average),
        gauge_(average.scan(run.backend())),
        freedom_(std::move(freedom)),
        found_(std::move(found)) {}

  enum class Search : std::uint8_t { never, in_doubt };
  std::vector<Tracked> track(std::span<const PreparedFrame> frames, Search searching);

 private:
  struct Attempts;

  [[nodiscard]] std::vector<Affine> neighbours(std::int64_t index) const;
  [[nodiscard]] std::optional<Affine> untried_start(const Attempts& attempts) const;
  void compare(std::vector<Attempts>& all) const;
  void try_last_start(std::vector<Attempts*> each, Reach reach);
  bool try_neighbours(std::vector<Attempts>& all);
  void search(Attempts& attempts);
  void unshade(Attempts& attempts, const Vector3& shading);
  void heed_tones(std::vector<Attempts>& all);

  Run* run_;
  const Average* average_;
  ToneGauge gauge_;
  Freedom freedom_;
  Poses found_;
  std::shared_ptr<const PreparedScan> prepared_;  ///< The average, once a search has needed it.
  int failed_searches_ = 0;                       ///< In a row.
  std::vector<Tracked> recent_;                   ///< The frames of the last call.
};

}  // namespace ninefold::series
