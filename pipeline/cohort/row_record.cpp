#include "pipeline/cohort/row_record.h"

#include <algorithm>
#include <format>
#include <fstream>

#include "pipeline/io/compression.h"
#include "pipeline/io/text.h"
#include "pipeline/io/transform_file.h"
#include "pipeline/report/json.h"

namespace ninefold::cohort {
namespace {

/// As result.json lists them.
report::Json listed(const Options& options) {
  const Image blank(Grid{.size = {1, 1, 1}}, std::vector<float>(1));
  return report::describe({{blank}, {blank}, options, {}})["options"];
}

report::Json with_defaults(const std::string& text) {
  report::Json request = report::Json::parse(text);
  report::Json options = listed({});
  options.update(request.at(2));
  request[2] = options;
  return request;
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): the library finds these beside their type.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RowRecord, request, inputs, files, summary,
                                                fingerprints, method)

std::array<int, 2> current_method() {
  const std::vector<std::string_view> parts = io::split(NINEFOLD_VERSION, ".");
  return {std::stoi(std::string(parts[0])), std::stoi(std::string(parts[1]))};
}

std::string request_of(const jobs::RegisterJob& job) {
  report::Json options = listed(job.options);
  if (job.init) {
    const std::filesystem::path file = io::transform_path(*job.init);
    const std::string prefix = job.init->substr(0, job.init->size() - file.string().size());
    options["init"] = prefix + weakly_canonical(absolute(file)).string();
  }
  return report::to_text({source_key(job.fixed), source_key(job.moving), options}, -1);
}

bool same_request(const std::string& recorded, const std::string& wanted) {
  try {
    return with_defaults(recorded) == with_defaults(wanted);
  } catch (const report::Json::exception&) {
    return false;
  }
}

RowRecord read_record(const std::filesystem::path& path) {
  try {
    return report::Json::parse(std::ifstream(path)).get<RowRecord>();
  } catch (const report::Json::exception&) {
    return {};
  }
}

void write_record(const std::filesystem::path& path, const RowRecord& record) {
  io::write_file(path, report::to_text(record, 2) + '\n');
}

std::string fingerprint_of(const std::filesystem::path& file) {
  constexpr std::size_t kCheckedBytes = 1 << 14;
  return std::format("{} {:08x}", std::filesystem::file_size(file),
                     io::crc32(io::read_start(file, kCheckedBytes)));
}

std::vector<std::string> present_files(const RowRecord& record,
                                       const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::ranges::copy_if(record.files, std::back_inserter(names),
                       [&](const std::string& name) { return exists(folder / name); });
  return names;
}

std::vector<std::string> replaced_files(const RowRecord& record,
                                        const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& [name, fingerprint] : record.fingerprints) {
    const std::filesystem::path file = folder / name;
    if (exists(file) && !is_empty(file) && fingerprint_of(file) != fingerprint) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace ninefold::cohort
