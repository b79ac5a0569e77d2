#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "ninefold/result.h"

// Every reason and warning. docs/codes.md is made from this table, by `ninefold help codes`.
namespace ninefold {

enum class NoteKind : std::uint8_t { reason, warning, of_file, of_series, of_template };

/// Braces stand for a note's values, with a format after a colon, and `{file}` for its file as a
/// shell takes it.
struct Wording {
  std::string_view key;  ///< The code, and after a slash which of its wordings this is.
  NoteKind kind;
  std::string_view says;
  std::string_view remedy = {};
  std::string_view background = {};  ///< For the manual alone.
};

// clang-format off
inline constexpr auto kWordings = [] {
  using enum NoteKind;
  constexpr std::string_view kByEye = "Check it by eye.";
  constexpr std::string_view kCompare =
      "Compare them in the report. --pick takes a rival, and a mask, --max-rotation or "
      "--max-translation rules one out.";
  constexpr std::string_view kChooseFrame = "Choose with {option}frame N or mean";
  return std::to_array<Wording>({
    {"poor_fit", reason,
     "Even at the best pose the scans' detail agrees little better than by chance.",
     "Check that they show the same anatomy, and that their voxel sizes are right."},
    {"poor_fit/inside", reason, "The scans' outlines agree, but what lies inside them does not.",
     "Check that they show the same anatomy."},
    {"no_peak", reason,
     "No pose that was searched brings the scans into any agreement, so the starting pose is "
     "returned.", "Check the voxel sizes and any limits.",
     "It also comes when one scan is smaller than the other's voxels."},
    {"close_rival", reason,
     "Rival {rival:d}, {distance_mm:.3g} mm away, scores {percent:.0f} % as well.", kCompare},
    {"weak_fit", reason, "A pose that this search left out fits about as well or better.",
     "Check the result by eye, or search without limits."},
    {"imprecise/pair", reason, "The scans leave the pose open by about {uncertainty_mm:.2g} mm.",
     "Check the result by eye. If you know a part of the pose, hold it with --dof or --lock."},
    {"region_mismatch", reason,
     "The region matches far less well than the scans do as a whole. It has changed, or moved "
     "further than it can be followed.",
     "Check it by eye; with --fixed-mask in place of --region it is searched for everywhere."},
    {"different_anatomy", reason,
     "Local anatomy still lies {misfit_mm:.2g} mm from its match, and a reflection fits as well, "
     "as it does between two individuals.",
     "Check that these are the scans that you meant. For two individuals, drop --same-subject.",
     "It comes only under --same-subject."},
    {"different_anatomy/moved", reason,
     "Local anatomy still lies {misfit_mm:.2g} mm from its match. The scans show two individuals, "
     "or a part has moved or changed.",
     "If you expect that, use --dof 6 in place of --same-subject."},
    {"better_mirrored", reason, "A reflection scores {percent:.0f} % higher than the best fit.", "",
     "Correct the scan's header, or use --mirror allow."},
    {"unknown_handedness", reason,
     "A scan does not say which side is left, and its reflection fits as well.",
     "Give it an orientation, or use --mirror off if you know that both are stored the same way "
     "round."},
    {"scale_at_limit", reason, "The scale along {axes} stopped at the end of its range.",
     "If the sizes really differ that much, widen --scale-range."},
    {"pose_at_limit", reason,
     "The answer lies on the limit of --max-rotation or --max-translation, so the best fit is "
     "probably beyond it.", "Raise the limit."},
    {"small_overlap", reason,
     "Only {percent:.0f} % of the smaller scan lies in the other, which is little to go on.",
     "Check the result by eye."},
    {"partial_search", reason,
     "One scan is so much smaller than the other that only places near the starting pose were "
     "searched.", "Check the voxel sizes, or use --effort thorough."},
    {"not_refined", reason, "The best node is too far from a fit to be judged.",
     "Drop --no-refine, or make the grid finer."},
    {"warp_misfit", reason,
     "Even after the warp, local anatomy lies {misfit_mm:.2g} mm from its match.",
     "Check the result by eye. If a part is in one scan only, mask it out."},
    {"warp_folds", reason, "The warp folds space over somewhere, so its inverse is wrong there.",
     "Raise --stiffness."},
    {"picked", reason, "This is a rival chosen with --pick, not the best fit."},

    {"weak_scale", warning,
     "The scans hardly constrain the scale along {axes}, so it was held at its starting value."},
    {"weak_scale/outline", warning,
     "The scans show one individual, and differ in size by no more than two unlike scans do, so "
     "the scales were held at their starting values."},
    {"mirror", warning, "A reflection fits better: one scan probably has left and right swapped.",
     "Correct its header, or use --mirror allow."},
    {"mirror/taken", warning,
     "The answer is a reflection: one scan probably has left and right swapped."},
    {"size_mismatch", warning,
     "The moving scan's anatomy is {ratio:.3g} times the size of the fixed scan's (radii "
     "{moving_mm:.3g} and {fixed_mm:.3g} mm), outside the scale range.",
     "Unless one scan shows only a part of the other, check the voxel sizes and their units, or "
     "widen --scale-range.", "It comes only with a result that is in doubt."},
    {"different_patient", warning,
     "The two scans name different patients: they differ in {fields}.",
     "Check that these are the scans that you meant.", "Under --same-subject it is a reason."},
    {"shared_frame", warning,
     "The two scans share a frame of reference, so their headers already align them. The answer "
     "moves the anatomy {distance_mm:.1f} mm from there, and turns it {angle_deg:.1f} degrees."},
    {"set_aside", warning,
     "It was redone, and the files that the batch had not written are now in {folder}/.", "",
     "It comes in a batch's summary, as does the next."},
    {"files_changed", warning,
     "Its files have changed since the batch wrote them, and this summary is of the batch's own "
     "answer.", "Delete the row's folder to have it redone."},

    {"no_orientation", of_file,
     "{cause}, so left and right are unknown. It is placed as {placement}", "",
     "Check left and right by eye, or correct the header."},
    {"no_orientation/inherited", of_file,
     "it was placed by a file that records no orientation, so left and right are unknown"},
    {"no_orientation/nibabel", of_file,
     "it has neither an sform nor a qform, so left and right are unknown. It is placed by "
     "nibabel's guess, which mirrors how its path is read, so a transform for one does not fit "
     "the other"},
    {"no_spacing", of_file, "{cause}", "Give its voxel size in mm with {option}spacing X,Y,Z",
     "It comes from `info`, where other commands refuse the file."},
    {"itk_geometry_differs", of_file,
     "ITK-based tools (ANTs, SimpleITK, Slicer) may place it elsewhere, so that a transform will "
     "not fit there: {cause}",
     "Give them the copy that `ninefold apply {file}{reading} --orthogonal -o copy.nii.gz` "
     "makes, which the same transform fits"},
    {"itk_geometry_differs/copied", of_file,
     "ITK-based tools (ANTs, SimpleITK, Slicer) may place it elsewhere, so that a transform will "
     "not fit there: {cause}",
     "Give them {copy}, which is beside the transform, or the copy that `ninefold apply "
     "{file}{reading} --orthogonal -o copy.nii.gz` makes"},
    {"first_frame", of_file, "it is 4-D, and frame 0 of its {frames:d} is used", kChooseFrame},
    {"mean_frame", of_file,
     "it is 4-D and frame 0 is faint, so the mean of its {frames:d} frames is used", kChooseFrame},
    {"frame_order", of_file,
     "it was given after {earlier}, and frames are taken in the order given",
     "If their numbers tell the time, list them with `ls -v`"},
    {"uneven_slices", of_file,
     "its slices are {least_mm:.3g} to {most_mm:.3g} mm apart, so some may be missing. They are "
     "interpolated to one every {step_mm:.3g} mm", "", "Check that the series was copied whole."},
    {"slices_left_out", of_file,
     "{count:d} of its slices differ in orientation or size, and are left out"},
    {"slices_left_out/unreadable", of_file,
     "{count:d} of its files are left out. Of the first: {cause}"},
    {"odd_size", of_file, "it is {size_m:.3g} m across",
     "If its unit is wrong, give the true voxel size with --spacing",
     "It comes from `info`, as do the next two."},
    {"not_finite", of_file, "{count:d} voxels are NaN or infinite, and count as background"},
    {"constant", of_file, "every voxel has the same value"},
    {"labels_differ", of_file,
     "its one label is {label}, and is compared with the label {other_label}", "",
     "It comes from `evaluate`."},
    {"gradients_left", of_file, "its diffusion gradients do not fit the result",
     "Name an output file, which gets turned ones", "It comes from Python's `apply`."},
    {"no_frame_of_reference", of_file,
     "the series that it is aligned with states no frame of reference, so it gets a new one. Its "
     "positions fit, but other programs will not link the two"},
    {"linear_part", of_file, "it is only the linear part of a result that has a warp",
     "For both parts, give the result's folder as the transform",
     "To use the linear part without this warning, copy the file with `ninefold convert`."},
    {"structure_cut", of_file, "'{structure}' leaves the new series, and is cut off there"},
    {"structure_cut/wholly", of_file, "'{structure}' lies outside the new series, and is empty"},
    {"structure_cut/points", of_file,
     "'{structure}' has points outside the new series, which are kept"},
    {"structure_lost", of_file,
     "'{structure}' is too small to show on the new series' slices, and is empty",
     "Draw it again there"},
    {"structure_lost/points", of_file,
     "the points of '{structure}' are left out, since the warp folds and cannot be inverted",
     "Register again with a smoother warp"},
    {"structure_lost/unusable", of_file, "'{structure}' is left empty, since {cause}"},
    {"thickness_guessed", of_file,
     "the contours of '{structure}' do not show their slices, so each is taken to be "
     "{thickness:.3g} mm thick",
     "Give the series that it was drawn on as --moving"},
    {"no_fitness", of_file, "it is not written, since no grid was scored"},

    {"blank_frame", of_series, "The frame is blank.", "", "It takes a neighbour's pose."},
    {"poor_fit/frame", of_series, "At no pose does the frame show the anatomy of the others.", "",
     "It takes a neighbour's pose."},
    {"partly_blank", of_series, "The frame is blank over {percent:.0f} % of the anatomy.", "",
     "It keeps its own pose if the rest matches."},
    {"damaged_frame", of_series, "The frame, or a part of it, fits far worse than it should.",
     "Look for movement during it, or for slices that have lost their signal.",
     "It keeps its own pose if that is near a neighbour's."},
    {"faint_frame", of_series, "The frame shows too little of the anatomy to be sure of its pose.",
     "", "It keeps its own pose if that is near a neighbour's."},
    {"not_converged/frame", of_series, "The frame was still moving when its steps ran out."},
    {"imprecise", of_series, "Noise or symmetry leaves the pose open by over half a voxel."},
    {"doubtful_reference", of_series,
     "The frames agree with each other, but their place on the reference is in doubt.", "",
     "The reasons that follow it say why."},
    {"doubtful_frames", of_series, "{flagged:d} of {frames:d} frames are in doubt.",
     "Look at them, and consider leaving them out."},
    {"doubtful_frames/one", of_series, "1 of {frames:d} frames is in doubt.",
     "Look at it, and consider leaving it out."},
    {"poor_fit/series", of_series, "No two frames show the same anatomy.", "",
     "The series' verdict is `no_match`."},

    {"different_contrast", of_template,
     "Its pose is sound, but its tissues have another contrast than the others'.", "",
     "In a group it tells a T2 from a T1, but not always a FLAIR. If no two scans are alike, all are "
     "averaged, and it is a warning."},
    {"blank_scan", of_template, "It shows nothing."},
    {"no_partner", of_template, "No other scan matches it."},
    {"doubtful_average", of_template, "It fits an average of scans that are themselves in doubt."},
    {"same_scan", of_template, "It is scan {scan:d} again, and counts once.", "",
     "This is a warning."},
    {"scans_left_out", of_template, "{scans} left out of the average.", "",
     "Each scan's own reasons say why."},
    {"scans_in_doubt", of_template,
     "{scans} in doubt, and averaged for want of any that agree better."},
    {"several_subjects", of_template, "The scans seem to show several individuals.",
     "For a group's average, use --dof 12.", "Half of them or more have `different_anatomy`."},
    {"no_majority", of_template, "Only {averaged:d} of {count:d} scans agree.",
     "Check that those are the ones that you meant."},
    {"no_pair", of_template, "No two scans match, so the template shows one of them alone.", "",
     "The verdict is `no_match`."},
    {"poor_fit/template", of_template,
     "Even at its best pose it agrees with the others little better than by chance.",
     "Check that it shows the same anatomy, and that its voxel size is right."},
    {"no_peak/template", of_template, "No pose brings it into any agreement with the others.",
     "Check its voxel size."},
    {"close_rival/template", of_template, "Another pose fits about as well.", kByEye},
    {"weak_fit/template", of_template, "Another pose fits about as well.", kByEye},
    {"imprecise/template", of_template, "The scans leave its pose open.", kByEye},
    {"scale_at_limit/template", of_template, "Its size is too far from the others'.",
     "Check its voxel size."},
    {"size_mismatch/template", of_template, "Its anatomy is of another size than the others'."},
    {"partial_search/template", of_template,
     "It is too unlike the others in size for a whole search."},
    {"mirror/template", of_template, "It probably has left and right swapped.",
     "Correct its header."},
    {"unknown_handedness/template", of_template,
     "A scan does not say which side is left, and a reflection fits as well.",
     "Give the scans an orientation."},
    {"different_patient/template", of_template, "It names another patient than the others do.",
     "Check that it is the scan that you meant."},
  });
}();
// clang-format on

/// A key of that table. One that it lacks does not compile.
struct Code {
  consteval Code(const char* key)  // NOLINT(google-explicit-constructor)
      : row(std::ranges::find(kWordings, key, &Wording::key) - kWordings.begin()) {
    static_cast<void>(kWordings.at(row));
  }
  std::size_t row;
};

using NoteValues = decltype(Note::values);

Note make_note(Code code, NoteValues values = {});
/// A warning, whose message starts with the file's name.
Note file_note(Code code, const std::filesystem::path& file, NoteValues values = {});

/// In any of its wordings.
bool has_code(const Note& note, Code code);
/// The same note, with its file under another name.
Note with_file(Note note, std::string file);
/// The same note in the wording `variant`, if its code has one.
Note as_variant(Note note, std::string_view variant);

/// `text` of the table, filled in. A value that the note lacks is shown as N, or by its name.
std::string worded(std::string_view text, const Note& note);

/// As a shell takes it for one word.
std::string shell_word(const std::string& text);

}  // namespace ninefold
