"""Runs the commands of docs/install.md, and registers a real pair with what they install.

Each compiles the project afresh, so they run only on request: `./run exec pytest -m install`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs/install.md").read_text()
BARE_PATH = "/usr/bin:/bin"
REGISTER = "import sys, ninefold; print(ninefold.register(*sys.argv[1:]).matrix.tolist())"


def command(start):
    """The manual's one command that starts so. Tests are already in `./run exec`'s environment."""
    (found,) = re.findall(rf"(?:`|^)(?:\./run exec )?({re.escape(start)}[^`#\n]*)", MANUAL, re.M)
    return found


def shell(text, folder=".", **variables):
    subprocess.run(["bash", "-ec", text], cwd=folder, env=os.environ | variables, check=True)


@pytest.fixture
def checkout():
    subprocess.run(["git", "clone", "--quiet", ROOT, "checkout"], check=True)
    return Path("checkout").resolve()


@pytest.fixture
def assert_registers(ninefold, brains):
    """With no environment but a bare PATH, a command must give the matrix that the build does."""
    expected = json.loads(ninefold("register", *brains, "--out-json", "-").stdout)
    assert brains.error_mm(expected) < 0.5

    def printed(*words):
        return json.loads(subprocess.check_output(words, env={"PATH": BARE_PATH}))

    def check(programs, python=True):
        result = printed(f"{programs}/ninefold", "register", *brains, "--out-json", "-")
        matrices = [result["moving_from_fixed_lps"]]
        if python:
            matrices.append(printed(f"{programs}/python", "-c", REGISTER, *brains))
        for matrix in matrices:
            assert_allclose(matrix, expected["moving_from_fixed_lps"], atol=1e-6)

    return check


def test_pip_installs_from_git(checkout, assert_registers):
    shell(f"{sys.executable} -m venv --system-site-packages venv")
    install = command("pip install .").replace(" .", f" git+file://{checkout}")
    shell(f". venv/bin/activate; {install}")
    shutil.rmtree(checkout)
    assert_registers("venv/bin")


def test_the_wheel_needs_only_numpy(checkout, assert_registers):
    shell(command("packaging/wheel dist"), checkout)
    shutil.move(checkout / "dist", ".")
    shell(f"{sys.executable} -m venv venv; venv/bin/pip install dist/*.whl")
    shutil.rmtree(checkout)
    for library in Path("venv").rglob("ninefold/**/*.so"):
        found = subprocess.run(["ldd", library], capture_output=True, text=True, check=True)
        assert sys.prefix not in found.stdout
    assert_registers("venv/bin")


@pytest.mark.parametrize("options", ["", "--variant cuda=none"])
def test_the_conda_package(checkout, assert_registers, options):
    if not (shutil.which("rattler-build") and shutil.which("conda")):
        pytest.skip("needs rattler-build and conda")
    channel, prefix = str(Path("channel").resolve()), str(Path("prefix").resolve())
    shell(f"{command('rattler-build build').replace('DIR', channel)} {options}", checkout)
    shutil.rmtree(checkout)
    shell(f"conda create --yes --prefix {prefix} --override-channels -c conda-forge")
    install = command("conda install").replace("DIR", channel)
    shell(f"{install} --yes --prefix {prefix} --override-channels")
    assert_registers("prefix/bin")


@pytest.mark.parametrize("preset, folder", [("default", "build"), ("cpu", "build-cpu")])
def test_cmake_builds_and_installs(checkout, assert_registers, preset, folder):
    shell(command(f"cmake --preset {preset}"), checkout)
    install = command("cmake --install").replace("build", folder)
    shell(install.replace("DIR", str(Path("prefix").resolve())), checkout)
    shutil.rmtree(checkout)
    assert_registers("prefix/bin", python=False)
