#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ninefold/geometry.h"
#include "ninefold/image.h"
#include "ninefold/options.h"
#include "ninefold/warp.h"

namespace ninefold {

enum class Verdict : std::uint8_t { confident, ambiguous, no_match };

/// A reason or a warning: a code and numbers for programs, and a sentence for people.
struct Note {
  std::string code;
  std::string message;
  std::string file = {};  ///< The one that it concerns, if any, as the caller named it.
  /// What the message quotes, by name.
  std::map<std::string, std::variant<std::int64_t, double, std::string>> values = {};
  std::string variant = {};  ///< Which wording, where the code has several.
};

/// A distinct pose that also fits.
struct Rival {
  Affine moving_from_fixed = Affine::Identity();
  double score = 0;
  double distance_mm = 0;  ///< RMS from the answer, over the smaller scan's foreground.
};

/// Where one cell of the anatomy that both scans hold fits best by itself.
struct LocalShift {
  Vector3 centre_mm = Vector3::Zero();  ///< In the fixed scan, LPS.
  /// From there to where the transform puts the matching anatomy of the moving scan.
  Vector3 shift_mm = Vector3::Zero();
  double weight = 0;  ///< From 0 to 1: how clearly the cell finds a match at all.
};

struct Axis {
  std::string name;
  std::int64_t count = 1;
  /// Each node's value, where it is one number. Rotations over the whole sphere have none.
  std::vector<double> values;
};

/// The grid that was scored. It has no axes after a local search.
struct GridSummary {
  std::vector<Axis> axes;
  std::int64_t samples = 0;
  std::int64_t candidates = 0;
};

/// Scores over `axes`, the first running fastest.
struct Fitness {
  std::string description;  ///< Which score, and which projection if it is one.
  std::vector<Axis> axes;
  std::vector<float> values;
  /// Where the nodes lie in the world, if the axes are three translations.
  std::optional<Grid> grid;
};

/// The fitness volume seen from three sides, and the score near the answer.
struct Landscape {
  /// A node of three parameters, with the best fitness over the other six.
  struct Node {
    Vector3 at = Vector3::Zero();
    float fitness = 0;
  };
  /// Where a finalist stands in each of the three views.
  struct Mark {
    Vector3 rotation_deg = Vector3::Zero();
    Vector3 position_mm = Vector3::Zero();
    Vector3 scale = Vector3::Ones();
  };
  /// The score as one of the nine numbers moves away from the answer.
  struct Profile {
    std::vector<double> offsets;  ///< Degrees, millimetres or scale.
    std::vector<double> scores;
  };

  // The three lists are empty after a local search.
  std::vector<Node> rotations;  ///< Rotation vectors: the axis times the angle in degrees.
  std::vector<Node> positions;  ///< Where the smaller scan's centre falls in the other, LPS mm.
  std::vector<Node> scales;
  std::vector<Mark> marks;          ///< The answer, then its rivals.
  std::array<Profile, 9> profiles;  ///< rx ry rz tx ty tz sx sy sz.
};

struct StageTime {
  std::string stage;
  double seconds = 0;
};

struct Result {
  Affine moving_from_fixed = Affine::Identity();  ///< In LPS mm.
  Frame frame;
  Parameters parameters;
  std::array<bool, 3> scale_held{};  ///< Axes not fitted, by request or for want of evidence.

  Verdict verdict = Verdict::no_match;
  std::vector<Note> reasons;
  std::vector<Note> warnings;
  double score = 0;           ///< On the same scale as the rivals' scores.
  std::vector<Rival> rivals;  ///< Best first.
  double overlap = 0;         ///< The share of the smaller foreground that both scans hold.
  /// The best reflection's score, as a share of the answer's. None unless reflections were checked.
  std::optional<double> mirror_score;
  /// The weighted mean length of `local_shifts`. None if no cell finds a match.
  std::optional<double> misfit_mm;
  /// The expected RMS error of the pose over the fixed foreground, or the region. None if it was
  /// not refined.
  std::optional<double> uncertainty_mm;
  /// The RMS distance that refining on a region moved it from where the whole scans put it.
  std::optional<double> region_moved_mm;
  std::vector<LocalShift> local_shifts;
  /// The score that placed the answer. `automatic` is a sum of ncc, orientation and nmi.
  Metric metric = Metric::automatic;
  std::optional<WarpFit> warp;  ///< If `Options::warp` asked for one.

  GridSummary grid;
  std::string device;
  std::vector<StageTime> seconds;
  std::optional<Landscape> landscape;
  std::optional<Fitness> fitness;
};

}  // namespace ninefold
