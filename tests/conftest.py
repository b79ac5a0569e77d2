"""These tests drive the real executable: build/bin/ninefold, or the one that NINEFOLD names,
and the Python package that was built with it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import MNI152_FILE_PATH
from playwright.sync_api import sync_playwright
from scipy import ndimage
from scipy.spatial.transform import Rotation

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("NINEFOLD", ROOT / "build/bin/ninefold")).resolve()
BROWSERS = ["chromium-headless-shell", "chromium", "google-chrome"]

sys.path.insert(0, str(PROGRAM.parents[1] / "python"))
os.environ.update(NO_ET="1", NIPYPE_NO_ET="1")  # Nipype would look online for a newer release.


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


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None and not os.environ.get("CI"):
        pytest.skip(f"none of {BROWSERS} is installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser):
    """Opens a page, and afterwards checks that it raised no error. A report may load nothing, and a
    batch's page only what is in its folder."""
    page, faults, allowed = browser.new_page(offline=True), [], ["data:"]
    page.on("pageerror", lambda fault: faults.append(str(fault)))
    page.on("console", lambda fault: faults.append(str(fault)))
    page.on("request", lambda r: r.url.startswith(tuple(allowed)) or faults.append(r.url))

    def visit(file):
        url = Path(file).resolve().as_uri()
        allowed.append(url.removesuffix("index.html"))
        page.goto(url)
        return page

    yield visit
    page.close()
    assert faults == []


@dataclass
class Pair:
    """Two files, and the matrix that takes the fixed scan's points to the moving one's, in LPS."""

    fixed: Path
    moving: Path
    truth: np.ndarray

    def __iter__(self):
        return iter((self.fixed, self.moving))

    def error_mm(self, result):
        """The largest error of a result, or of a rival, over the brain."""
        points = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * 100
        found = apply_affine(np.array(result["moving_from_fixed_lps"]), points)
        return np.linalg.norm(found - apply_affine(self.truth, points), axis=1).max()


def misplaced_pair(folder, voxels, ras, scale):
    """The same voxels twice, under headers that differ by a large turn, a shift and `scale`."""
    turn = Rotation.from_euler("xyz", (40, -25, 110), degrees=True).as_matrix()
    truth, flip = from_matvec(turn * scale, (12, -9, 7)), np.diag([-1, -1, 1, 1])
    pair = Pair(folder / "fixed.nii.gz", folder / "moving.nii.gz", truth)
    nb.Nifti1Image(voxels, ras).to_filename(pair.fixed)
    nb.Nifti1Image(voxels, flip @ truth @ flip @ ras).to_filename(pair.moving)
    return pair


@pytest.fixture(scope="session")
def brains(tmp_path_factory):
    """A real brain in voxels of 3 x 4 x 3 mm."""
    brain = nb.load(MNI152_FILE_PATH).slicer[::3, ::4, ::3]
    voxels = np.asarray(brain.dataobj).astype("i2")
    return misplaced_pair(tmp_path_factory.mktemp("brains"), voxels, brain.affine, (1.1, 0.93, 1))


@dataclass
class BentPair(Pair):
    """`truth` follows a bend of the fixed scan's points."""

    @staticmethod
    def bend(lps):
        return lps + 3 * np.sin(np.roll(lps, 1, axis=-1) / 25)

    def matches(self, lps):
        return apply_affine(self.truth, self.bend(lps))


@pytest.fixture(scope="session")
def bent(brains, tmp_path_factory):
    """The same brains, with the fixed one bent by waves of 3 mm."""
    pair = BentPair(tmp_path_factory.mktemp("bent") / "bent.nii.gz", brains.moving, brains.truth)
    brain = nb.load(brains.fixed)
    lps = np.diag([-1, -1, 1, 1]) @ brain.affine
    points = pair.bend(apply_affine(lps, np.indices(brain.shape).T))
    voxels = ndimage.map_coordinates(brain.get_fdata(), apply_affine(np.linalg.inv(lps), points).T)
    nb.Nifti1Image(voxels.clip(0).astype("f4"), brain.affine).to_filename(pair.fixed)
    return pair


@pytest.fixture(scope="session")
def eggs(tmp_path_factory):
    """Nested ellipsoids, which fit themselves in four poses."""
    radius = np.linalg.norm((np.indices((40, 40, 40)).T - 19.5) / (17, 13, 9), axis=-1)
    voxels = sum(100 / (1 + np.exp((radius - shell) * 25)) for shell in (0.5, 1)).astype("f4")
    ras = from_matvec(3 * np.eye(3), [-58.5] * 3)
    return misplaced_pair(tmp_path_factory.mktemp("eggs"), voxels, ras, 1)


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    path = tmp_path_factory.mktemp("noise") / "noise.nii"
    voxels = np.random.default_rng(0).normal(100, 20, (50, 47, 43)).astype("f4")
    nb.Nifti1Image(voxels, np.diag([3, 3, 3, 1])).to_filename(path)
    return path
