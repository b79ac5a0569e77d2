#include <optional>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

struct TextureFetch {
  cudaTextureObject_t texture;

  __device__ float operator()(const Affine3f& index_from_point, const ValuePoint* points,
                              int i) const {
    const Float3 at = index_from_point * points[i].at;
    return tex3D<float>(texture, at.x + 0.5F, at.y + 0.5F, at.z + 0.5F);
  }
};

/// One thread a candidate: its flat index is its nine parameters. Neighbouring threads differ in
/// translation, so a warp's fetches fall close together.
template <DirectScore Score, bool Masked>
__global__ void direct_kernel(const __grid_constant__ DirectJob job, TextureFetch fetch) {
  if (const std::int64_t i = thread_index(); i < job.count) {
    job.fitness[i] = direct_score<Score, Masked>(job, job.first + i, fetch);
  }
}

}  // namespace

void score_grid(Context& context, const DirectJob& job) {
  std::optional<Texture> moving;
  if (job.score != DirectScore::orientation) {
    moving.emplace(context, job.moving.data, job.moving.size, cudaCreateChannelDesc<float>());
  }
  with_direct_score(job, [&]<DirectScore Score, bool Masked>() {
    context.launch({"the direct grid", divide_up(job.count, kThreads), kThreads},
                   direct_kernel<Score, Masked>, job, TextureFetch{moving ? moving->handle() : 0});
  });
}

}  // namespace ninefold::cuda
