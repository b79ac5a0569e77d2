#include "pipeline/io/base/input_stream.h"

#include <algorithm>
#include <array>
#include <limits>

#include "pipeline/io/base/isal.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/base/voxels.h"

namespace ninefold::io {
namespace {

// A header takes one small read, and an image few large ones.
constexpr std::size_t kFirstReadBytes = std::size_t{4} << 10U;
constexpr std::size_t kLongestReadBytes = std::size_t{256} << 10U;
constexpr std::uint8_t kGzipFirstByte = 0x1f;

}  // namespace

bool starts_as_gzip(std::istream& in) {
  if (in.peek() != kGzipFirstByte) {
    return false;
  }
  const bool is_gzip = in.ignore().peek() == 0x8b;
  in.unget();
  return is_gzip;
}

/// For one member of the file. ISA-L is a third faster than zlib-ng on Intel's servers.
struct InputStream::Inflater : inflate_state {
  isal_gzip_header header{};  ///< Kept here, since it may lie across two reads.
  bool is_in_header = true;

  explicit Inflater(bool is_gzip) : inflate_state() {
    isal_inflate_init(this);
    begin_member(is_gzip);
  }
  void begin_member(bool is_gzip) {
    isal_inflate_reset(this);
    isal_gzip_header_init(&header);
    crc_flag = is_gzip ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB;
    is_in_header = is_gzip;
  }
  [[nodiscard]] bool has_ended() const { return block_state == ISAL_BLOCK_FINISH; }

  /// Takes what it can of the input. Errors are negative.
  int advance() {
    if (is_in_header) {
      const int status = isal_read_gzip_header(this, &header);
      if (is_in_header = status != ISAL_DECOMP_OK; is_in_header) {
        return status;
      }
    }
    return isal_inflate(this);
  }
};

InputStream::InputStream(const std::filesystem::path& path, Coding coding, std::int64_t offset)
    : path_(path) {
  require_readable(path);
  file_.open(path, std::ios::binary);
  if (offset != 0) {
    file_.seekg(offset);
  }
  if (coding == Coding::deflate) {
    stream_ = std::make_shared<Inflater>(starts_as_gzip(file_));
  }
}

InputStream::Coding InputStream::coding_of(const std::filesystem::path& path) {
  InputStream stream(path, Coding::raw);
  return starts_as_gzip(stream.file_) ? Coding::deflate : Coding::raw;
}

std::string InputStream::unpacked_start(const std::filesystem::path& path, std::size_t limit) {
  InputStream stream(path, Coding::raw);
  if (starts_as_gzip(stream.file_)) {
    stream.stream_ = std::make_shared<Inflater>(true);
  }
  std::string bytes;
  for (bool more = true; more && bytes.size() < limit;) {
    const std::size_t known = bytes.size();
    const std::size_t step = std::min(limit - known, std::max(known, kLongestReadBytes));
    require_memory(static_cast<double>(known + step), path.string() + ": unpacking it");
    bytes.resize(known + step);
    const std::size_t got = stream.read(std::as_writable_bytes(std::span(bytes).subspan(known)));
    bytes.resize(known + got);
    more = got == step;
  }
  return bytes;
}

bool InputStream::refill() {
  if (stream_->avail_in == 0) {
    buffer_.resize(std::clamp(8 * buffer_.size(), kFirstReadBytes, kLongestReadBytes));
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
    if (stream_
            ->has_ended()) {  // Another member may follow, as bgzip writes them, or mere padding.
      if (!more_input || *stream_->next_in != kGzipFirstByte) {
        break;
      }
      stream_->begin_member(true);
    }
    const auto room = static_cast<std::uint32_t>(
        std::min<std::size_t>(out.size() - filled, std::numeric_limits<std::uint32_t>::max()));
    stream_->next_out = reinterpret_cast<std::uint8_t*>(out.subspan(filled).data());
    stream_->avail_out = room;
    if (const int status = after_isal(stream_->advance()); status < 0 || status == ISAL_NEED_DICT) {
      refuse_damaged(path_, status == ISAL_INCORRECT_CHECKSUM
                                ? "its compressed data are corrupt, and fail their checksum"
                                : "its compressed data are corrupt");
    }
    filled += room - stream_->avail_out;
    if (!more_input && stream_->avail_out == room) {
      break;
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
    if (!stream_->has_ended()) {
      refuse_damaged(path_, "it is truncated before its checksum");
    }
  }
}

}  // namespace ninefold::io
