#include "pipeline/jobs/earlier_files.h"

#include "pipeline/io/base/compression.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/image/nifti_annotations.h"
#include "pipeline/report/json.h"

namespace ninefold::jobs {
namespace {

namespace fs = std::filesystem;
using report::Json;

constexpr std::string_view kJsonEnd = "\n}\n";

bool holds_data(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) && !fs::is_empty(path, absent);
}

std::string text_at(const fs::path& path, std::size_t bytes = 1 << 28) {
  return holds_data(path) ? io::read_start(path, bytes) : "";
}

[[noreturn]] void refuse_foreign(const fs::path& path) {
  io::refuse(path,
             "it would be replaced, and no earlier run of this command left it so. Move it away, "
             "or choose another folder");
}

/// What one run's JSON says of its folder.
struct Listing {
  Fingerprints files;
  bool is_proof = false;
};

/// Nothing, unless `text` is this command's JSON, and has not been edited as far as can be told.
std::optional<Listing> listing_in(const JobKind& kind, const std::string& text) try {
  const Json json = Json::parse(text);
  if (!json.contains("version") || !json.contains(kind.field)) {
    return std::nullopt;
  }
  Listing listing{json.value("files", Fingerprints()), json.contains("files")};
  if (listing.is_proof) {
    const std::string rest = text.substr(0, text.rfind(",\n  \"files\"")).append(kJsonEnd);
    const bool is_whole = with_fingerprints(rest, listing.files, kind.record()) == text;
    return is_whole ? std::optional(listing) : std::nullopt;
  }
  for (const Json& scan : json.value("scans", Json::array())) {
    listing.files[scan.at("transform")];
    listing.files[scan.at("resampled")];
  }
  return listing;
} catch (const Json::exception&) {
  return std::nullopt;
}

bool is_signed(const JobKind& kind, const fs::path& file) {
  return file.extension() == ".html"
             ? text_at(file, 1 << 10).find("<title>Ninefold ") != std::string::npos
             : holds_data(file) && io::writing_command(file) == kind.signature;
}

}  // namespace

std::string with_fingerprints(std::string_view json, Fingerprints files,
                              const std::string& own_name) {
  files[own_name] = formatted("{} {:08x}", json.size(), io::crc32(json));
  json.remove_suffix(kJsonEnd.size());
  return formatted("{},{}\n", json, report::to_text({{"files", files}}, 2).substr(1));
}

Fingerprints listed_by_batch(const JobKind& kind, const fs::path& folder) try {
  const fs::path row = fs::canonical(folder);
  const Json record =
      Json::parse(text_at(row.parent_path() / kRecordFolder / (row.filename() += ".json")));
  const char* const command = record.at("inputs").contains("series") ? "realign" : "register";
  return command == kind.command ? record.at("fingerprints").get<Fingerprints>() : Fingerprints();
} catch (const Json::exception&) {
  return {};
}

EarlierFiles earlier_files(const JobKind& kind, const fs::path& folder,
                           std::set<std::string> names) {
  const fs::path record = folder / kind.record();
  const auto own = listing_in(kind, text_at(record));
  if (!own && holds_data(record)) {
    refuse_foreign(record);
  }
  // A run that was killed within its commit has left its JSON, and the earlier one, hidden.
  const auto [newer, older] = io::hidden_names(record);
  const std::array listings{own, listing_in(kind, text_at(newer)), listing_in(kind, text_at(older)),
                            std::optional(Listing{listed_by_batch(kind, folder), true})};
  bool is_probably_ours = !own && std::ranges::any_of(names, [&](const std::string& name) {
    return is_signed(kind, folder / name);
  });
  const std::set<std::string> wanted = names;
  std::multimap<std::string, std::string> vouched;
  for (const auto& listing : listings) {
    is_probably_ours |= listing && !listing->is_proof;
    for (const auto& entry : listing.value_or(Listing()).files) {
      vouched.insert(entry);
      const OutputKind* output = kind.output_of(entry.first);
      if (output != nullptr &&
          (output->file.ends_with('/') || output->choice == OutputKind::warp ||
           (!names.contains(entry.first) && io::matches(entry.second, folder / entry.first)))) {
        names.insert(entry.first);
      }
    }
  }
  EarlierFiles earlier;
  names.erase(kind.record());
  std::erase_if(names, [&](const std::string& name) { return !holds_data(folder / name); });
  for (const std::string& name : names) {
    const auto [first, last] = vouched.equal_range(name);
    const bool is_unchanged = std::any_of(
        first, last, [&](const auto& entry) { return io::matches(entry.second, folder / name); });
    const OutputKind::Choice choice = kind.output_of(name)->choice;
    if (!is_unchanged && !is_probably_ours &&
        (choice == OutputKind::usual || (choice == OutputKind::warp && wanted.contains(name)))) {
      refuse_foreign(folder / name);
    }
    (is_unchanged ? earlier.unchanged : earlier.unproven).push_back(name);
  }
  if (own) {
    (own->is_proof ? earlier.unchanged : earlier.unproven).push_back(kind.record());
  }
  return earlier;
}

}  // namespace ninefold::jobs
