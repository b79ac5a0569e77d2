"""Runs clang-tidy on all cores: tidy.py BUILD_FOLDER [SOURCE ...]. By default, on every source."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def sources(build: Path) -> list[Path]:
    """The project's C++ files, longest first so that the cores finish together."""
    commands = json.loads((build / "compile_commands.json").read_text())
    files = {Path(command["file"]) for command in commands}
    ours = [file for file in files if file.suffix == ".cpp" and not file.is_relative_to(build)]
    return sorted(ours, key=lambda file: -file.stat().st_size)


def passes(build: Path, source: Path) -> bool:
    done = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    files = [Path(name) for name in sys.argv[2:]] or sources(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda file: passes(build, file), files))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return 0 if clean == len(files) else 1


if __name__ == "__main__":
    sys.exit(main())
