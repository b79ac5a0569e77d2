#include "pipeline/cohort/row_record.h"

#include <format>
#include <fstream>

#include "pipeline/io/compression.h"
#include "pipeline/io/text.h"
#include "pipeline/report/json.h"

namespace ninefold::cohort {

// NOLINTNEXTLINE(misc-use-internal-linkage): the library finds these beside their type.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RowRecord, request, inputs, files, summary,
                                                fingerprints)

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
