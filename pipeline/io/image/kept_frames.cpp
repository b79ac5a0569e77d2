#include "pipeline/io/image/kept_frames.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace ninefold::io {
namespace {

class KeptFrames {
 public:
  KeptFrames(FrameSource frames, const ImageHeader& header, const std::filesystem::path& folder)
      : frames_(std::move(frames)),
        type_(header.type),
        voxel_count_(header.grid.voxel_count()),
        file_(open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}
  KeptFrames(const KeptFrames&) = delete;
  KeptFrames& operator=(const KeptFrames&) = delete;
  ~KeptFrames() { close(file_); }

  Voxels take(std::int64_t index) {
    if (index < kept_) {
      Voxels frame(type_, voxel_count_);
      const auto bytes = std::ssize(frame.bytes());
      return pread(file_, frame.bytes().data(), bytes, index * bytes) == bytes ? frame
                                                                               : frames_(index);
    }
    while (has_room_) {
      const std::int64_t next = kept_;
      Voxels frame = frames_(next);
      const auto bytes = std::ssize(frame.bytes());
      has_room_ = pwrite(file_, frame.bytes().data(), bytes, next * bytes) == bytes;
      kept_ += has_room_ ? 1 : 0;
      if (next == index) {
        return frame;
      }
    }
    return frames_(index);
  }

 private:
  FrameSource frames_;
  VoxelType type_;
  std::int64_t voxel_count_;
  int file_;
  std::int64_t kept_ = 0;
  bool has_room_ = true;
};

}  // namespace

FrameSource kept_frames(FrameSource frames, const ImageHeader& header) {
  constexpr double kShare = 0.25;
  std::error_code absent;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(absent);
  const auto free = static_cast<double>(std::filesystem::space(folder, absent).available);
  rlimit largest_file{};
  getrlimit(RLIMIT_FSIZE, &largest_file);
  const double room = std::min({free, memory_limit(), static_cast<double>(largest_file.rlim_cur)});
  const auto count = static_cast<double>(header.grid.voxel_count() * header.frames);
  if (count * static_cast<double>(type_bytes(header.type)) > kShare * room) {
    return frames;
  }
  const auto kept = std::make_shared<KeptFrames>(std::move(frames), header, folder);
  return [kept](std::int64_t index) { return kept->take(index); };
}

}  // namespace ninefold::io
