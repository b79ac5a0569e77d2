"""Times each kernel, the library call by stage, and the whole process beside installed peers."""

import argparse
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ceilings import Figure, cpu_ceilings, gpu_ceilings

PARTS = ("kernels", "call", "process", "batch", "series", "paths", "peers", "warp")
SIZES = ("tiny", "large")
# On an H100, for a 1 mm pair. Times are upper bounds and rates are lower bounds.
GPU_TARGETS = {
    "grid, thorough": 590,
    "direct grid, correlation": 350,
    "library call": 8,
    "call with a warp": 60,
    "whole process": 460,
    "batch, transforms only": 150,
    "batch, all outputs": 60,
    "host memory": 600,
    "realign, from memory": 1000,
}


@dataclass(frozen=True)
class Standing:
    tool: str
    seconds: float
    found: int
    cases: int
    error_voxels: float


def show(figures: Iterable[Figure], device: str) -> None:
    for name, value, unit in figures:
        target = GPU_TARGETS.get(name) if device == "cuda" else None
        print(f"{name:34}{value:10.4g} {unit:10}{f'target {target}' if target else ''}", flush=True)


def in_process(args: argparse.Namespace, *parts: str, threads: int = 0) -> Iterator[Figure]:
    command = [args.programs / "ninefold-bench", args.device, str(threads), *args.pair, *parts]
    for line in subprocess.check_output(command, text=True).splitlines():
        name, value, unit = line.split("\t")
        if name == "device":
            print(f"\n{unit}")
        else:
            yield name, float(value), unit


def timed(command: Sequence[str | Path]) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(command) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError("ninefold failed on the pair")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def whole_process(args: argparse.Namespace, work: Path, *, warps: bool = False) -> Iterator[Figure]:
    outputs = ["--out-transform", work / "out.tfm", "--out-image", work / "out.nii.gz"]
    if warps:
        outputs += ["--warp", "--out-warp", work / "warp.nii.gz"]
    command = [args.programs / "ninefold", "register", *args.pair, *outputs, "--quiet"]
    times, peaks = zip(*(timed([*command, "--device", args.device]) for _ in range(5)))
    yield "process with a warp" if warps else "whole process", 1e3 * statistics.median(times), "ms"
    yield "memory with a warp" if warps else "host memory", max(peaks), "MB"


def batches(args: argparse.Namespace, work: Path) -> Iterator[Figure]:
    """Every row has its own copy of both files, so nothing is read once for many."""
    rows = args.rows or (400 if args.device == "cuda" else 6)
    lines = ["id,fixed,moving"]
    for row in range(rows):
        copies = [
            shutil.copyfile(scan, work / f"{row}_{i}_{scan.name}")
            for i, scan in enumerate(args.pair)
        ]
        lines.append(",".join([f"row{row}", *(f'"{copy.name}"' for copy in copies)]))
    (work / "pairs.csv").write_text("\n".join(lines))
    command = [args.programs / "ninefold", "batch", work / "pairs.csv", "--device", args.device]
    for name, outputs in (("transforms only", ["--outputs", "transform"]), ("all outputs", [])):
        seconds, peak_mb = timed([*command, "--quiet", "-o", work / name, *outputs])
        yield f"batch, {name}", rows / seconds, "pairs/s"
        yield f"batch, {name}: memory", peak_mb, "MB"


def series_files(args: argparse.Namespace, work: Path) -> Iterator[Figure]:
    from series import time_series

    return time_series(args.programs / "ninefold", args.device, args.pair[0], args.frames, work)


def scans_to_race(args: argparse.Namespace) -> list[Path]:
    scans = sorted(args.scans.glob("*.nii*")) if args.scans else args.pair[:1]
    return [scans[case % len(scans)] for case in range(args.cases)]


def race_warps(args: argparse.Namespace, work: Path) -> None:
    from warps import bend, race, warping_tools

    cases = [
        bend(scan, work / str(seed), seed, args.pitch)
        for seed, scan in enumerate(scans_to_race(args))
    ]
    race(warping_tools(args.programs / "ninefold", args.device), cases)


def race(args: argparse.Namespace, work: Path) -> Iterator[Standing]:
    from cases import make_case
    from contestants import installed_peers, ninefold

    cases = [
        make_case(scan, work / str(seed), seed, args.pitch, is_near=args.near)
        for seed, scan in enumerate(scans_to_race(args))
    ]
    tools = {"Ninefold": ninefold(args.programs / "ninefold", args.device)} | installed_peers(
        args.device, is_near=args.near
    )
    for name, tool in tools.items():
        times, errors = [], []
        for case in cases:
            start = time.perf_counter()
            try:
                errors.append(case.error_voxels(tool(case.folder)))
            except RuntimeError as problem:
                print(problem, file=sys.stderr)
            times.append(time.perf_counter() - start)
        found = [error for error in errors if error < 1]
        typical = statistics.median(found) if found else float("nan")
        standing = Standing(name, statistics.median(times), len(found), len(cases), typical)
        print(
            f"{name:18}{standing.seconds:8.2f} s   found {len(found)} of {len(cases)}   "
            f"{typical:.3f} voxel off",
            flush=True,
        )
        yield standing


def draw_chart(standings: list[Standing], path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    rows = sorted(standings, key=lambda row: -row.seconds)
    canvas = Canvas(figsize=(6.4, 0.9 + 0.35 * len(rows)), layout="constrained")
    axes = canvas.add_subplot()
    colours = ["#1f6fd0" if row.tool == "Ninefold" else "#9aa3ad" for row in rows]
    bars = axes.barh([row.tool for row in rows], [row.seconds for row in rows], color=colours)
    labels = [f" {row.seconds:.2g} s, found {row.found} of {row.cases}" for row in rows]
    axes.bar_label(bars, labels)
    axes.set(xlabel="Median seconds", xlim=(0, 1.45 * rows[0].seconds))
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=120)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add(
        "--pair", nargs=2, type=Path, help="scans to time; by default a 1 mm T1 and its grey matter"
    )
    add("--scans", type=Path, help="a folder of NIfTI scans to misplace for the race with peers")
    add("--cases", type=int, default=5, help="how many misplaced scans each tool gets")
    add("--near", action="store_true", help="misplace them only a little, as local tools need")
    add("--sizes", nargs="+", choices=SIZES, default=SIZES, help="of the inputs of the part paths")
    add("--rows", type=int, help="of the batch; by default 400 on a GPU, and 6 on a CPU")
    add("--frames", type=int, default=60, help="of the series that is realigned from a file")
    add("--pitch", type=float, default=2, help="scans in the race are coarsened to this many mm")
    add("--chart", type=Path, help="draw the race to this file")
    add("--programs", type=Path, default=Path(__file__).resolve().parents[2] / "build" / "bin")
    args = parser.parse_args()
    if args.scans and not any(args.scans.glob("*.nii*")):
        parser.error(f"{args.scans} holds no NIfTI file")
    if not args.pair:
        from nilearn.datasets import GM_MNI152_FILE_PATH, MNI152_FILE_PATH

        args.pair = [Path(MNI152_FILE_PATH), Path(GM_MNI152_FILE_PATH)]
    args.programs = args.programs.resolve()
    return args


def main() -> None:
    args = parse_arguments()
    if "process" in args.parts:  # First, since a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as work:
            show(whole_process(args, Path(work)), args.device)
    if "warp" in args.parts:
        with tempfile.TemporaryDirectory() as work:
            show(whole_process(args, Path(work), warps=True), args.device)
        show(in_process(args, "warp"), args.device)
    if "batch" in args.parts:
        with tempfile.TemporaryDirectory() as work:
            show(batches(args, Path(work)), args.device)
    if "kernels" in args.parts:
        show(in_process(args, "grid", "kernels"), args.device)
        if args.device == "cpu":
            show(cpu_ceilings(), args.device)
            show(in_process(args, "grid", threads=1), args.device)
        elif importlib.util.find_spec("torch"):
            print("\nPyTorch")
            show(gpu_ceilings(), args.device)
    if "call" in args.parts:
        show(in_process(args, "call"), args.device)
    if "series" in args.parts:
        show(in_process(args, "series"), args.device)
        with tempfile.TemporaryDirectory() as work:
            show(series_files(args, Path(work)), args.device)
    if "paths" in args.parts:
        from paths import show_paths

        with tempfile.TemporaryDirectory() as work:
            program, scan = args.programs / "ninefold", args.pair[0].resolve()
            show_paths(program, args.device, scan, args.sizes, Path(work))
    if "peers" in args.parts:
        with tempfile.TemporaryDirectory() as work:
            standings = list(race(args, Path(work)))
        if args.chart:
            draw_chart(standings, args.chart)
    if "warp" in args.parts:
        with tempfile.TemporaryDirectory() as work:
            race_warps(args, Path(work))


if __name__ == "__main__":
    main()
