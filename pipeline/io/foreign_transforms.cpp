#include "pipeline/io/foreign_transforms.h"

#include <algorithm>
#include <array>

#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io {
namespace {

bool has_line(std::string_view text, std::string_view start) {
  return std::ranges::any_of(split(text, "\r\n"),
                             [&](std::string_view line) { return trim(line).starts_with(start); });
}

/// A subject, three lines of one number each, and a matrix.
bool is_register_dat(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\r\n");
  const auto is_number = [](std::string_view line) { return to_number(trim(line)).has_value(); };
  return lines.size() >= 8 && std::all_of(&lines[1], &lines[4], is_number) &&
         split(lines[4]).size() == 4;
}

struct ForeignFormat {
  bool (*claims)(std::string_view);
  std::string_view title;
  std::string_view way_round;
};

constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {[](std::string_view text) { return has_line(text, "MNI Transform File"); }, "a MINC transform",
     "Convert a linear one with FreeSurfer's `lta_convert --inmni`, or with `itk_convert_xfm`"},
    {[](std::string_view text) {
       return has_line(text, "(Transform ") || has_line(text, "(TransformParameters ");
     },
     "an elastix parameter file",
     "Have elastix write an ITK file too, with (ITKTransformOutputFileNameExtension \"tfm\")"},
    {is_register_dat, "FreeSurfer's register.dat",
     "Convert it with `lta_convert --inreg FILE --src MOVING --trg FIXED --outlta out.lta`"},
    {[](std::string_view text) { return text.starts_with("MATLAB "); },
     "a MATLAB file, such as SPM saves",
     "Save its matrix from the fixed to the moving image, in RAS mm, as text, and name that with "
     "niftyreg:"},
});

const ForeignFormat* foreign_format(std::string_view start) {
  const auto* found = std::ranges::find_if(
      kForeignFormats, [&](const ForeignFormat& format) { return format.claims(start); });
  return found != kForeignFormats.end() ? found : nullptr;
}

}  // namespace

bool is_foreign_transform(std::string_view start) { return foreign_format(start) != nullptr; }

void refuse_foreign_transform(std::string_view start, const std::filesystem::path& path) {
  if (const ForeignFormat* format = foreign_format(start)) {
    refuse(path, "it is {}, which is not read. {}", format->title, format->way_round);
  }
}

}  // namespace ninefold::io
