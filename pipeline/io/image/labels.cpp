#include "pipeline/io/image/labels.h"

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/segments.h"
#include "pipeline/io/image/intensities.h"

namespace ninefold::io {

std::set<double> labels_in(const StoredImage& image, const std::filesystem::path& name) {
  constexpr double kExactInDouble = 9e15;
  constexpr std::size_t kMostLabels = 1'000'000;
  // A scan has more values than this, and thin labels that are no flat patches have fewer.
  constexpr std::size_t kFewLabels = 200;
  require_no_fraction(image.header, name);
  if (image.header.frames > 1) {
    refuse(name, "it is 4-D, where one label image is needed");
  }
  std::set<double> labels;
  for_each_run(image, [&](double value, std::int64_t, std::int64_t) {
    if (value != std::floor(value) || std::abs(value) > kExactInDouble) {
      refuse(name, "it holds {:.6g}, where labels are whole numbers. Threshold it first", value);
    }
    if (value != 0 && labels.insert(value).second && labels.size() > kMostLabels) {
      refuse(name, "it has more than {} labels, which is the limit", kMostLabels);
    }
  });
  if (labels.empty()) {
    refuse(name, "it holds no label: every voxel is 0");
  }
  if (labels.size() > kFewLabels && !image.header.annotations.intent.is_labels() &&
      !looks_like_labels(image.voxels, image.header.rescale)) {
    refuse(name, "it looks like a scan, where a label image is needed");
  }
  return labels;
}

}  // namespace ninefold::io
