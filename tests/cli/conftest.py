"""These tests drive the real executable: build/bin/ninefold, or the one that NINEFOLD names."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("NINEFOLD", ROOT / "build/bin/ninefold")).resolve()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def program():
    return PROGRAM


@pytest.fixture(scope="session")
def ninefold():
    """Runs the program and checks its exit status, which may be one of several."""

    def run(*arguments, status=0, **options):
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False, **options
        )
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed, f"exit {done.returncode}: {done.stderr}"
        return done

    return run


@pytest.fixture
def refused(ninefold):
    """Runs the program, which must fail with one message and change no file. Returns it."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(*arguments, status=2, **options):
        before = contents()
        done = ninefold(*arguments, status=status, **options)
        assert done.stderr.count("ninefold: error: ") == 1
        assert contents() == before
        return done.stderr

    return run
