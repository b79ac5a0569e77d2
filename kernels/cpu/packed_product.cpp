#include "kernels/cpu/packed_product.h"

#include <algorithm>
#include <cmath>

namespace ninefold::cpu {

PackedProduct::PackedProduct(std::int64_t sample_count, std::int64_t width)
    : groups(divide_up(sample_count, 4)),
      // An energy is at most 2/3, so at this scale a 32-bit sum of products cannot overflow.
      energy_scale(static_cast<float>(
          std::min(std::sqrt(0x1p31 / (0.46 * static_cast<double>(sample_count))), 32768.0))),
      panel_width(width) {}

void PackedProduct::pack_panel(const ProductJob& job, std::int64_t panel) const {
  for (std::int64_t lane = 0; lane < panel_width; ++lane) {
    const std::int64_t column = std::min(panel * panel_width + lane, job.column_count - 1);
    std::uint32_t* words = panels + panel * panel_width * length() + lane;
    for (std::int64_t group = 0; group < groups; ++group) {
      Channels four[4]{};  // NOLINT(*-avoid-c-arrays)
      for (int k = 0; k < 4 && 4 * group + k < job.sample_count; ++k) {
        four[k] = channels_of(job.other(4 * group + k, column));
      }
      pack_group(four, 0, words + kChannels * group * panel_width,
                 words + (channel_words() + 2 * group) * panel_width, panel_width);
    }
    std::int32_t* start = starts + panel * panel_width * start_count() + lane;
    std::uint32_t whole = 0;
    for (std::int64_t block = 0; block + 1 < start_count(); ++block) {
      std::array<std::uint32_t, 2> halves{};  // Unsigned, so that they wrap as the sums do.
      for (std::int64_t k = block * kBlockWords;
           k < std::min((block + 1) * kBlockWords, channel_words()); ++k) {
        for (unsigned byte = 0; byte < 4; ++byte) {
          halves[byte / 2] -= kRowOffset * static_cast<std::uint32_t>(static_cast<std::int8_t>(
                                               words[k * panel_width] >> (8 * byte)));
        }
      }
      start[(block + 1) * panel_width] =
          static_cast<std::int32_t>((halves[0] & 0xFFFFU) | halves[1] << 16U);
      whole += halves[0] + halves[1];
    }
    start[0] = static_cast<std::int32_t>(whole);
  }
}

}  // namespace ninefold::cpu
