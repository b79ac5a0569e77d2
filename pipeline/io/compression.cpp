#include "pipeline/io/compression.h"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <zlib-ng.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <string>

#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{256} << 10U;
constexpr std::uint8_t kGzipFirstByte = 0x1f;

struct Block {
  std::string packed;
  std::uint32_t checksum = 0;
  std::size_t length = 0;
};

/// Each block ends on a byte boundary and refers to nothing before it, so blocks join into one
/// stream.
Block pack(std::span<const std::byte> bytes) {
  constexpr int kLevel = 2;  // The fastest that fits its codes to the data; 1 uses fixed ones.
  constexpr int kMemoryLevel = 8;
  constexpr std::size_t kFlushBytes = 16;
  const auto* input = reinterpret_cast<const std::uint8_t*>(bytes.data());
  Block block{.packed = std::string(zng_compressBound(bytes.size()) + kFlushBytes, '\0'),
              .checksum = zng_crc32_z(0, input, bytes.size()),
              .length = bytes.size()};
  zng_stream stream{};
  if (zng_deflateInit2(&stream, kLevel, Z_DEFLATED, -MAX_WBITS, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  stream.next_in = input;
  stream.avail_in = static_cast<std::uint32_t>(bytes.size());
  stream.next_out = reinterpret_cast<std::uint8_t*>(block.packed.data());
  stream.avail_out = static_cast<std::uint32_t>(block.packed.size());
  const bool whole = zng_deflate(&stream, Z_SYNC_FLUSH) == Z_OK && stream.avail_out > 0;
  const std::size_t packed_bytes = stream.total_out;
  zng_deflateEnd(&stream);
  if (!whole) {
    throw std::runtime_error("compression failed");
  }
  block.packed.resize(packed_bytes);
  return block;
}

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  return zng_crc32_z(0, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

void InputStream::EndInflate::operator()(zng_stream_s* stream) const {
  zng_inflateEnd(stream);
  std::default_delete<zng_stream>()(stream);
}

InputStream::InputStream(const std::filesystem::path& path, Coding coding, std::int64_t offset)
    : path_(path) {
  require_readable(path);
  file_.open(path, std::ios::binary);
  file_.seekg(offset);
  if (coding == Coding::deflate) {
    constexpr int kGzipOrZlib = 32;
    buffer_.resize(kBlockBytes / 4);
    stream_.reset(std::make_unique<zng_stream>().release());
    if (zng_inflateInit2(stream_.get(), MAX_WBITS + kGzipOrZlib) != Z_OK) {
      throw std::bad_alloc();
    }
  }
}

InputStream::Coding InputStream::coding_of(const std::filesystem::path& path) {
  return read_start(path, 2) == "\x1f\x8b" ? Coding::deflate : Coding::raw;
}

bool InputStream::refill() {
  if (stream_->avail_in == 0) {
    file_.read(reinterpret_cast<char*>(buffer_.data()), std::ssize(buffer_));
    stream_->next_in = reinterpret_cast<std::uint8_t*>(buffer_.data());
    stream_->avail_in = static_cast<std::uint32_t>(file_.gcount());
  }
  return stream_->avail_in > 0;
}

std::size_t InputStream::read(std::span<std::byte> out) {
  if (!stream_) {
    file_.read(reinterpret_cast<char*>(out.data()), std::ssize(out));
    return static_cast<std::size_t>(file_.gcount());
  }
  std::size_t filled = 0;
  while (filled < out.size()) {
    const bool more_input = refill();
    if (member_ended_) {  // Another member may follow, as bgzip writes them, or mere padding.
      if (!more_input || *stream_->next_in != kGzipFirstByte) {
        break;
      }
      zng_inflateReset(stream_.get());
    }
    const auto room = static_cast<std::uint32_t>(
        std::min<std::size_t>(out.size() - filled, std::numeric_limits<std::uint32_t>::max()));
    stream_->next_out = reinterpret_cast<std::uint8_t*>(out.subspan(filled).data());
    stream_->avail_out = room;
    const int status = zng_inflate(stream_.get(), Z_NO_FLUSH);
    filled += room - stream_->avail_out;
    member_ended_ = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) {
      break;
    }
    if (status != Z_OK && !member_ended_) {
      refuse_damaged(path_, std::format("its compressed data are corrupt ({})",
                                        stream_->msg != nullptr ? stream_->msg : "bad stream"));
    }
  }
  return filled;
}

void InputStream::skip(std::int64_t count) {
  if (!stream_) {
    file_.seekg(count, std::ios::cur);
    return;
  }
  std::array<std::byte, 16384> waste{};
  for (auto left = static_cast<std::size_t>(count); left > 0;) {
    const std::size_t got = read(std::span(waste).first(std::min(left, waste.size())));
    left = got == 0 ? 0 : left - got;
  }
}

void InputStream::finish() {
  if (stream_) {
    skip(std::numeric_limits<std::int64_t>::max());
    if (!member_ended_) {
      refuse_damaged(path_, "it is truncated before its checksum");
    }
  }
}

GzipWriter::GzipWriter(OutputFile& file) : file_(&file) {
  file.append(std::string_view("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10));  // No name and no time.
}

void GzipWriter::append(std::span<const std::byte> bytes) {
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
  file_->append(std::string_view("\x03\0", 2));  // An empty last block.
  const std::array trailer = {checksum_, static_cast<std::uint32_t>(length_)};
  file_->append(std::as_bytes(std::span(trailer)));
}

}  // namespace ninefold::io
