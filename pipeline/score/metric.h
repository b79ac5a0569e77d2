#pragma once

#include "kernels/math/direct_score.h"
#include "ninefold/error.h"
#include "ninefold/options.h"
#include "pipeline/score/histogram_score.h"

namespace ninefold {

/// What a metric stands for in each place that scores.
struct Scores {
  DirectScore direct = DirectScore::ncc;  ///< On an explicit grid.
  bool correlation = false;               ///< On patches: local correlation, this, or their sum.
  HistogramScorer histogram = nullptr;
  bool orientation = false;  ///< Added to those.
};

inline Scores scores_for(Metric metric) {
  switch (metric) {
    case Metric::automatic:
      return {DirectScore::ncc, true, normalised_mutual_information, true};
    case Metric::orientation:
      return {DirectScore::orientation, false, nullptr, true};
    case Metric::ncc:
      return {DirectScore::ncc, true};
    case Metric::cr:
      return {DirectScore::cr, false, correlation_ratio};
    case Metric::nmi:
      return {DirectScore::nmi, false, normalised_mutual_information};
  }
  throw InputError("unknown metric");
}

}  // namespace ninefold
