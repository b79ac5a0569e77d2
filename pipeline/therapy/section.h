#pragma once

#include <Eigen/Geometry>
#include <vector>

#include "pipeline/io/dicom/outlines.h"

namespace ninefold::therapy {

/// What lies inside an odd number of outlines of one plane.
class Section {
 public:
  explicit Section(const std::vector<io::Outline>& outlines);

  struct Nearest {
    Eigen::Vector2f foot;  ///< On an outline.
    float distance;        ///< Negative outside.
  };
  [[nodiscard]] Nearest nearest(const Eigen::Vector2f& point) const;

 private:
  struct Edge {
    Eigen::Vector2f from;
    Eigen::Vector2f to;
  };
  struct Search;
  void visit(std::size_t box, float gap_squared, Search& search) const;

  std::vector<Edge> edges_;
  /// A binary tree over runs of edges, with its root at 1. Edges that follow each other lie near
  /// each other, so it needs no sorting, and one walk finds the nearest and counts a ray's
  /// crossings.
  std::vector<Eigen::AlignedBox2f> boxes_;
};

}  // namespace ninefold::therapy
