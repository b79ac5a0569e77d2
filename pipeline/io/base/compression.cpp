#include "pipeline/io/base/compression.h"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <zlib-ng.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/io/base/isal.h"

namespace ninefold::io {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{256} << 10U;

struct Block {
  std::string packed;
  std::uint32_t checksum = 0;
  std::size_t length = 0;
};

/// It ends on a byte boundary and refers to nothing before it, so such blocks join into one stream.
std::string deflated(std::string_view bytes) {
  constexpr std::size_t kMostOverhead = 1024;  // Of a block that is stored as it is.
  std::string packed(bytes.size() + kMostOverhead, '\0');
  // ISA-L's first level that fits its codes to the data. It is several times as fast as zlib-ng's.
  const auto stream = std::make_unique<isal_zstream>();
  std::vector<std::uint8_t> scratch(ISAL_DEF_LVL1_DEFAULT);
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->level_buf = scratch.data();
  stream->level_buf_size = static_cast<std::uint32_t>(scratch.size());
  stream->flush = FULL_FLUSH;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
  stream->avail_in = static_cast<std::uint32_t>(bytes.size());
  stream->next_out = reinterpret_cast<std::uint8_t*>(packed.data());
  stream->avail_out = static_cast<std::uint32_t>(packed.size());
  if (after_isal(isal_deflate_stateless(stream.get())) != COMP_OK) {
    throw std::runtime_error("compression failed");
  }
  packed.resize(stream->total_out);
  return packed;
}

/// The same with the bytes as they are, in deflate's stored blocks.
std::string stored_as_is(std::string_view bytes) {
  constexpr std::size_t kMostStored = 0xFFFF;
  std::string packed;
  packed.reserve(bytes.size() + (bytes.size() / 1024) + 8);
  for (std::size_t at = 0; at < bytes.size(); at += kMostStored) {
    const std::string_view piece = bytes.substr(at, kMostStored);
    const std::array lengths{static_cast<std::uint16_t>(piece.size()),
                             static_cast<std::uint16_t>(~piece.size())};
    packed.append(1, '\0').append(reinterpret_cast<const char*>(lengths.data()), sizeof lengths);
    packed.append(piece);
  }
  return packed;
}

/// By a sample from all over it. The floats of a field shrink by a tenth, for most of the time that
/// it takes to write them.
bool repays_deflating(std::string_view bytes) {
  constexpr std::size_t kPieces = 13;
  constexpr std::size_t kPieceBytes = 512;
  if (bytes.size() < kBlockBytes) {
    return true;
  }
  std::string sample;
  for (std::size_t piece = 0; piece < kPieces; ++piece) {
    sample += bytes.substr(piece * bytes.size() / kPieces, kPieceBytes);
  }
  return 8 * deflated(sample).size() < 7 * sample.size();
}

Block pack(std::span<const std::byte> given) {
  const std::string_view bytes(reinterpret_cast<const char*>(given.data()), given.size());
  return {repays_deflating(bytes) ? deflated(bytes) : stored_as_is(bytes), crc32(bytes),
          bytes.size()};
}

}  // namespace

std::uint32_t crc32(std::string_view bytes, std::uint32_t before) {
  return zng_crc32_z(before, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

GzipWriter::GzipWriter(OutputFile& file) : file_(&file) {
  file.append(std::string_view("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10));  // No name and no time.
}

void GzipWriter::append(std::span<const std::byte> bytes) {
  constexpr std::size_t kEnoughBytes = 16 * kBlockBytes;
  if (waiting_.size() + bytes.size() > kEnoughBytes) {
    pack_all(waiting_);
    waiting_.clear();
  }
  if (2 * bytes.size() > kEnoughBytes) {
    pack_all(std::exchange(waiting_, {}));
    pack_all(bytes);
  } else {
    waiting_.reserve(kEnoughBytes);
    waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
  }
}

void GzipWriter::pack_all(std::span<const std::byte> bytes) {
  using Bytes = std::span<const std::byte>;
  const auto cut = [&](tbb::flow_control& flow) {
    const Bytes next = bytes.first(std::min(bytes.size(), kBlockBytes));
    bytes = bytes.subspan(next.size());
    if (next.empty()) {
      flow.stop();
    }
    return next;
  };
  const auto store = [&](const Block& block) {
    file_->append(block.packed);
    checksum_ = zng_crc32_combine(checksum_, block.checksum, static_cast<z_off64_t>(block.length));
    length_ += block.length;
  };
  tbb::parallel_pipeline(
      4 * static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()),
      tbb::make_filter<void, Bytes>(tbb::filter_mode::serial_in_order, cut) &
          tbb::make_filter<Bytes, Block>(tbb::filter_mode::parallel, &pack) &
          tbb::make_filter<Block, void>(tbb::filter_mode::serial_in_order, store));
}

void GzipWriter::finish() {
  pack_all(waiting_);
  file_->append(std::string_view("\x03\0", 2));  // An empty last block.
  const std::array trailer = {checksum_, static_cast<std::uint32_t>(length_)};
  file_->append(std::as_bytes(std::span(trailer)));
}

}  // namespace ninefold::io
