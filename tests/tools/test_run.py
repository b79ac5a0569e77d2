"""./run in a copy of its own files, with a package manager that only makes the folders."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANAGER = """#!/bin/sh
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/conda-meta" "$2/etc/conda/activate.d"
touch "$2/etc/conda/activate.d/compilers.sh"
"""


def write(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


@pytest.fixture
def enter():
    for name in ("run", "tools/environment.sh", "environment.yml"):
        shutil.copy(ROOT / name, write(name))
    manager = write("bin/micromamba", MANAGER)
    manager.chmod(0o755)
    env = {"PATH": f"{manager.parent.resolve()}:{os.defpath}"}
    return lambda: subprocess.run(
        ["bash", "run", "exec", "true"], env=env, capture_output=True, text=True, check=False
    )


def test_a_new_environment_removes_only_what_was_built(enter):
    assert enter().returncode == 0
    built = [write(name) for name in (".env/bin/cc", "build/CMakeCache.txt", "build/build.ninja")]
    mine = [write(name) for name in ("build/demo/aligned/transform.tfm", "build/notes.txt")]
    assert enter().returncode == 0
    assert all(path.exists() for path in built + mine)
    write("environment.yml", "dependencies: [another]")
    assert enter().returncode == 0
    assert [path for path in built + mine if path.exists()] == mine


@pytest.mark.parametrize("name", [".env", ".env/pyvenv.cfg"])
def test_a_users_own_dot_env_is_left_alone(enter, name):
    mine = write(name)
    done = enter()
    assert done.returncode == 1 and "Move it elsewhere" in done.stderr
    assert mine.read_text() == "mine"
