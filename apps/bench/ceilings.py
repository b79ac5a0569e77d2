"""What the same hardware does with a library, on the shapes that ninefold-bench uses."""

import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np

Figure = tuple[str, float, str]


def cpu_ceilings() -> Iterator[Figure]:
    source, target = np.ones((2, 512**3), np.float32)
    start = time.perf_counter()
    np.copyto(target, source)
    yield "copy, one thread", 2 * source.nbytes / (time.perf_counter() - start) / 1e9, "GB/s"


def gpu_ceilings() -> Iterator[Figure]:
    import torch
    from torch.nn import functional

    def seconds(work: Callable[[], object]) -> float:
        times = []
        for _ in range(7):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(5):
                work()
            end.record()
            end.synchronize()
            times.append(float(start.elapsed_time(end)) / 5e3)
        return statistics.median(times[2:])

    cube = torch.rand(1, 1, 512, 512, 512, device="cuda")
    copy, gigabytes = torch.empty_like(cube), cube.nbytes / 1e9
    yield "copy", 2 * gigabytes / seconds(lambda: copy.copy_(cube)), "GB/s"
    square = torch.randn(8192, 8192, device="cuda", dtype=torch.float16)
    yield "matrix product", 2 * 8192**3 / seconds(lambda: square @ square) / 1e12, "TFLOP/s"
    yield "max_pool3d", gigabytes / seconds(lambda: functional.max_pool3d(cube, 3, 1, 1)), "GB/s"
    line = torch.rand(1, 1, 9, 1, 1, device="cuda")
    along_z = seconds(lambda: functional.conv3d(cube, line, padding="same"))
    yield "conv3d along z", 2 * gigabytes / along_z, "GB/s"

    small = torch.rand(1, 1, 256, 256, 256, device="cuda")
    stencil, voxels = torch.rand(1, 1, 7, 7, 7, device="cuda"), small.numel() / 1e9
    dense = seconds(lambda: functional.conv3d(small, stencil, padding="same"))
    yield "conv3d 7 x 7 x 7", voxels / dense, "Gvoxel/s"
    turn = [[0.880, -0.328, 0.344, 0], [0.372, 0.926, -0.070, 0], [-0.296, 0.190, 0.936, 0]]
    theta = torch.tensor([turn], device="cuda")

    def resample() -> object:
        grid = functional.affine_grid(theta, list(small.shape), align_corners=True)
        return functional.grid_sample(small, grid, align_corners=True)

    yield "affine_grid + grid_sample", voxels / seconds(resample), "Gvoxel/s"
