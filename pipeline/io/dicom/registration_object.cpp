#include "pipeline/io/dicom/registration_object.h"

#include <algorithm>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/modules.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using FrameItem = FrameRegistration::Item;
using FrameItems = std::vector<const FrameItem*>;

template <typename Test>
FrameItems items_where(const std::vector<FrameItem>& items, const Test& test) {
  FrameItems found;
  for (const FrameItem& item : items) {
    if (test(item)) {
      found.push_back(&item);
    }
  }
  return found;
}

/// Those that may stand for `scan`. Scans of one frame of reference differ only in their images.
FrameItems items_for(const std::vector<FrameItem>& items, const Identity& scan,
                     std::string_view role, const fs::path& path) {
  if (!scan) {
    return items_where(items, [](const FrameItem&) { return true; });
  }
  FrameItems found = items_where(items, [&](const FrameItem& item) {
    return item.scan.shares_images_with(*scan) && !item.scan.has_other_frame_than(*scan);
  });
  if (found.empty()) {
    found = items_where(items,
                        [&](const FrameItem& item) { return item.scan.shares_frame_with(*scan); });
  }
  if (found.empty()) {
    refuse(path,
           "it registers other scans: none of its frames of reference is the {} scan's. Use the "
           "registration object of these two scans",
           role);
  }
  return found;
}

/// The object's own frame need not be listed.
std::vector<FrameItem> with_own_frame(const FrameRegistration& object) {
  std::vector<FrameItem> items = object.items;
  if (std::ranges::none_of(items, [&](const FrameItem& item) {
        return item.scan.frame_uid == object.own_frame_uid ||
               (item.scan.frame_uid.empty() && item.own_from_scan.isApprox(Affine::Identity()));
      })) {
    items.push_back({{.frame_uid = object.own_frame_uid}});
  }
  return items;
}

}  // namespace

TransformFile transform_between(const FrameRegistration& object, const ImagePair& images,
                                const fs::path& path) {
  // Beyond this, the pairs of items would take long to list.
  constexpr std::size_t kMostItems = 1000;
  if (object.items.size() > kMostItems) {
    refuse(path, "it registers {} scans, and the limit is {}", object.items.size(), kMostItems);
  }
  const std::vector<FrameItem> items = with_own_frame(object);
  const FrameItems fixed = items_for(items, images.fixed_dicom, "fixed", path);
  const FrameItems moving = items_for(items, images.moving_dicom, "moving", path);

  // Where the scans leave a choice, it falls on a fixed scan that the object leaves where it is.
  std::vector<std::pair<const FrameItem*, const FrameItem*>> best;
  int best_rank = 0;
  for (const FrameItem* one : fixed) {
    const int rank = (one->scan.frame_uid == object.own_frame_uid ? 2 : 0) +
                     (one->own_from_scan.isApprox(Affine::Identity(), 1e-6) ? 1 : 0);
    for (const FrameItem* other : moving) {
      if (one != other && rank >= best_rank) {
        best.resize(std::exchange(best_rank, rank) < rank ? 0 : best.size());
        best.emplace_back(one, other);
      }
    }
  }
  if (best.empty() && items.size() == 1) {
    refuse(path, "it lists only its own frame of reference, so it joins no two scans");
  }
  if (best.empty()) {
    refuse(path,
           "it registers other scans: these two lie in one of its frames of reference, and it "
           "joins that to another. Use the registration object of these two scans");
  }
  const auto matrix = [](const auto& pair) {
    return Affine(pair.second->own_from_scan.inverse() * pair.first->own_from_scan);
  };
  if (!std::ranges::all_of(best, [&](const auto& pair) {
        return &pair == best.data() || matrix(pair).isApprox(matrix(best.front()), 1e-6);
      })) {
    refuse(path,
           "it registers {} scans or frames of reference, and it is unclear which two are meant. "
           "Name their DICOM series with --fixed and --moving",
           items.size());
  }
  return {.moving_from_fixed = matrix(best.front()),
          .format = TransformFormat::dicom,
          .images = {},
          .fixed_frame = std::make_shared<const DicomIdentity>(best.front().first->scan),
          .moving_frame = std::make_shared<const DicomIdentity>(best.front().second->scan),
          .standing = object.standing};
}

TransformFile read_registration_object(const fs::path& path, const ImagePair& images) {
  const DicomKind kind = dicom_kind(path);
  if (kind == DicomKind::deformable) {
    refuse(path,
           "it is a Deformable Spatial Registration, which is non-linear. Only linear ones are "
           "read; apply this one with the tool that made it");
  }
  if (kind != DicomKind::registration) {
    refuse(path, "it is {}not a DICOM Spatial Registration object",
           kind == DicomKind::structures ? "a structure set, " : "damaged, or ");
  }
  return transform_between(dicom_module().read_registration(path), images, path);
}

void require_two_series(const ImagePair& images, const fs::path& path) {
  for (const auto& [scan, role] :
       {std::pair(images.fixed_dicom, "fixed"), std::pair(images.moving_dicom, "moving")}) {
    if (!scan || scan->instances.empty() || scan->instances.front().file.empty()) {
      refuse(path,
             "a DICOM registration object refers to two DICOM series, and the {0} scan is not "
             "given as one. Give its DICOM folder (to `convert`, as --{0}), or write a .tfm",
             role);
    }
    if (scan->frame_uid.empty()) {
      refuse(path,
             "the {} series states no frame of reference, so no DICOM object can place it. Export "
             "it again with its UIDs, or write a .tfm",
             role);
    }
  }
  if (images.fixed_dicom->shares_images_with(*images.moving_dicom)) {
    refuse(path, "both scans are one series, which no DICOM object can register. Write a .tfm");
  }
}

}  // namespace ninefold::io
