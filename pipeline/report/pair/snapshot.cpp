#include "pipeline/report/pair/pair.h"

#include <algorithm>

#include "pipeline/report/draw/lettering.h"
#include "pipeline/report/draw/slice_cutter.h"
#include "pipeline/report/names.h"
#include "transforms/formatted.h"

namespace ninefold::report {
namespace {

constexpr int kPanelPixels = 400;
constexpr int kMargin = 16;
constexpr int kHeadHeight = 56;
constexpr int kFootHeight = 36;
constexpr int kLabelWidth = 88;
constexpr int kTextSize = 15;

constexpr Colour kBright{236, 239, 244};
constexpr Colour kDim{150, 160, 175};
constexpr std::array<Colour, 3> kVerdictColours{{{74, 222, 128}, {251, 191, 36}, {248, 113, 113}}};

void add_letters(ColourRaster& panel, std::string_view letters, const Lettering& lettering) {
  const int middle = panel.height / 2 + kTextSize / 3;
  const int centre = (panel.width - kTextSize / 2) / 2;
  const std::array<std::array<int, 2>, 4> places{{{4, middle},
                                                  {panel.width - kTextSize, middle},
                                                  {centre, kTextSize},
                                                  {centre, panel.height - 4}}};
  for (std::size_t side = 0; side < places.size(); ++side) {
    const auto [x, y] = places[side];
    lettering.draw(panel, letters.substr(side, 1), x + 1, y + 1, kTextSize, {});
    lettering.draw(panel, letters.substr(side, 1), x, y, kTextSize, kBright);
  }
}

std::string nine_numbers(const Record& record) {
  std::string text;
  for (const ParameterRow& row : parameter_rows(record)) {
    text += formatted("{} {}, {}, {} {}     ", row.name, row.values[0], row.values[1],
                      row.values[2], row.unit);
  }
  return text;
}

}  // namespace

std::string snapshot_png(const Record& record) {
  const SliceCutter cutter(record.fixed.image, record.moving.image);
  const Lettering lettering;
  const Result& result = record.result;
  const View view = cutter.view(result.moving_from_fixed);

  int width = kLabelWidth;
  int row_height = 0;
  for (const Plane& plane : kPlanes) {
    const Size3 size = view.slice(plane, kPanelPixels).size;
    width += static_cast<int>(size[0]) + kMargin;
    row_height = std::max(row_height, static_cast<int>(size[1]) + kMargin);
  }
  const std::string numbers = nine_numbers(record);
  const int numbers_left = 3 * kMargin + lettering.width(name_of(result.verdict), 26);
  width = std::max(width, numbers_left + lettering.width(numbers, kTextSize));
  ColourRaster picture(width, kHeadHeight + 2 * row_height + kFootHeight);

  lettering.draw(picture, name_of(result.verdict), kMargin, 36, 26,
                 kVerdictColours.at(static_cast<int>(result.verdict)));
  lettering.draw(picture, numbers, numbers_left, 36, kTextSize, kDim);
  int top = kHeadHeight;
  for (const auto& [label, pose] : {std::pair("Before", Mapping(record.options.model.start)),
                                    std::pair("After", mapping_of(result))}) {
    lettering.draw(picture, label, kMargin, top + row_height / 2 + 6, 18, kBright);
    int left = kLabelWidth;
    for (const Plane& plane : kPlanes) {
      ColourRaster panel = cutter.overlay(view, plane, pose, kPanelPixels);
      add_letters(panel, plane.letters, lettering);
      paste(panel, picture, left, top + (row_height - panel.height) / 2);
      left += panel.width + kMargin;
    }
    top += row_height;
  }
  const int end =
      lettering.draw(picture, "Grey: the moving scan.   ", kMargin, top + 20, kTextSize, kDim);
  const int last = lettering.draw(picture, "Lines: the fixed scan.   ", end, top + 20, kTextSize,
                                  kOutlineColour);
  if (result.warp) {
    lettering.draw(picture, "Warp: " + warp_text(record) + '.', last, top + 20, kTextSize, kDim);
  }
  return to_png(picture);
}

}  // namespace ninefold::report
