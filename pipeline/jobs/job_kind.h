#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace ninefold::jobs {

/// One of the files that a command can put in a folder.
struct OutputKind {
  /// One that is `warp` goes with the transform whenever there is a warp.
  enum Choice : std::uint8_t { usual, extra, format, warp };

  std::string_view kind;  ///< What the job asks for it by, as in --out-KIND.
  std::string_view file;  ///< Or a subfolder with its slash, whose files the job names.
  /// What a batch chooses it by, in --outputs or for a format in --transform-formats.
  std::string_view word = {};
  Choice choice = usual;
  std::string_view prefix = {};  ///< Of a transform's name.
};

/// What a command tells the frame that it runs in.
struct JobKind {
  std::string_view command;
  std::string_view signature;  ///< In its images' headers.
  std::string_view field;      ///< One that no other command's JSON has.
  std::span<const OutputKind> outputs;

  /// Null unless a folder of this command can have such a file.
  [[nodiscard]] const OutputKind* output_of(std::string_view file) const;
  /// The JSON file that vouches for the others.
  [[nodiscard]] std::string record() const;
  [[nodiscard]] std::set<std::string> usual_files() const { return files_that(OutputKind::usual); }
  [[nodiscard]] std::set<std::string> files_that(OutputKind::Choice choice) const;
  /// Those that a value of --outputs or of --transform-formats stands for, such as "tfm,fsl".
  [[nodiscard]] std::set<std::string> files_in(std::string_view option,
                                               std::string_view list) const;
};

}  // namespace ninefold::jobs
