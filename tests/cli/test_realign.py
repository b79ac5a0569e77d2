"""`realign`: what it reads, what it writes and what it refuses."""

import csv
import json
import os
import resource
import shutil
import signal
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from dicoms import export, multiframe, planes
from numpy.testing import assert_allclose, assert_array_equal
from playwright.sync_api import expect
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation
from series import (
    LEFT_HANDED,
    MOVES,
    OBLIQUE,
    moves_in,
    moving_head,
    on_device_of,
    result_in,
    save_series,
)
from volumes import FLIP, assert_same, load, matrix, nifti, rewrite, save

cases = pytest.mark.parametrize
DIRECTIONS = np.array([[0, 0, 0], [0, 0.6, 0.8], [0.48, 0.6, -0.64]])
FROM_FIRST = "--reference", 0
AWKWARD_NAME = "<!--<script><b id=injected> Zoë's.nii.gz"


@pytest.fixture(scope="module")
def head():
    return moving_head(axes=OBLIQUE)


@pytest.fixture(scope="module")
def done(ninefold, head, tmp_path_factory):
    """A folder with a diffusion series, and its result in out/."""
    folder = tmp_path_factory.mktemp("realigned")
    save_series(str(folder / "dwi.nii.gz"), head)
    np.savetxt(folder / "dwi.bvec", DIRECTIONS.T)
    (folder / "dwi.bval").write_text("0 1000 2000\n")
    ninefold("realign", "dwi.nii.gz", *FROM_FIRST, "--eddy", "off", "-o", "out", cwd=folder)
    return folder


@pytest.fixture
def copied(done):
    shutil.copytree(done, ".", dirs_exist_ok=True)


def assert_moves(found, truth):
    assert_allclose(found[:, :3, :3], np.array(truth)[:, :3, :3], atol=0.004)
    assert_allclose(found[:, :3, 3], np.array(truth)[:, :3, 3], atol=0.3)


@pytest.mark.usefixtures("copied")
def test_the_folder_holds_a_still_series_and_all_that_goes_with_it(ninefold, head):
    result, image = result_in("out"), nb.load("out/realigned.nii.gz")
    assert result["format"] == 1 and result["verdict"] == "confident"
    assert_moves(moves_in(result), MOVES)
    assert image.get_data_dtype() == "i2" and image.header.get_zooms()[3] == pytest.approx(0.8)
    still = image.get_fdata()
    assert still.std(3).mean() < 0.2 * head.voxels.std(3).mean() and still.min() == 0
    assert_same(load("out/mean.nii.gz"), head.holding(still.mean(3)))

    axes = head.ras[:3, :3] / 4.5 * [-1, 1, 1]
    turned = [axes.T @ m[:3, :3].T @ axes @ g for m, g in zip(moves_in(result), DIRECTIONS)]
    assert_allclose(np.loadtxt("out/realigned.bvec").T, turned, atol=1e-6)
    assert Path("out/realigned.bval").read_text() == "0 1000 2000\n"

    chain = "-r", "dwi.nii.gz", "-t", "out/transforms.tfm", "--interpolation", "cubic"
    ninefold("apply", "dwi.nii.gz", *chain, "-o", "again.nii", *on_device_of("out"))
    assert_array_equal(load("again.nii").voxels, still)
    assert_allclose(np.loadtxt("again.bvec").T, turned, atol=1e-6)
    first = sitk.ReadTransform("out/transforms.tfm")
    assert_allclose(first.TransformPoint((1, 2, 3)), (1, 2, 3), atol=1e-6)


# What niimath -moco -estimate gives for frame 1, on such grids.
@cases(
    ("axes", "niimath"),
    [
        (LEFT_HANDED, (-4.10, 3.00, -2.00, -0.86, 1.79, -2.09)),
        (OBLIQUE, (-4.28, 3.09, -1.36, -1.45, 1.32, -2.11)),
        (OBLIQUE @ LEFT_HANDED, (-4.28, 3.09, -1.36, -1.45, 1.32, -2.11)),
    ],
)
def test_motion_tables_have_the_other_tools_conventions(ninefold, axes, niimath):
    volume = moving_head(axes=axes)
    tables = [f"--out-motion=m.{ending}" for ending in ("tsv", "csv", "par", "1D")]
    command = "realign", save_series("in.nii", volume), *FROM_FIRST, *tables, "--out-json", "-"
    moves = moves_in(json.loads(ninefold(*command).stdout))
    assert_allclose(np.loadtxt("m.1D")[1], niimath, atol=0.15)

    # FLIRT's matrix is rebuilt from the six numbers, as FSL composes them.
    fsl_from_index = matrix(scale=4.5)
    if np.linalg.det(volume.ras) > 0:
        fsl_from_index = fsl_from_index @ matrix(shift=(41, 0, 0), scale=(-1, 1, 1))
    fsl_from_ras = fsl_from_index @ np.linalg.inv(volume.ras)
    weights = volume.voxels[..., 0] - volume.voxels[..., 0].min()
    centre = nb.affines.apply_affine(fsl_from_index, ndimage.center_of_mass(weights))
    par = np.loadtxt("m.par")
    for row, move in zip(par, moves, strict=True):
        turn = Rotation.from_euler("XYZ", -row[:3]).as_matrix()
        flirt = nb.affines.from_matvec(turn, centre + row[3:] - turn @ centre)
        assert_allclose(flirt, fsl_from_ras @ np.linalg.inv(fsl_from_ras @ move), atol=1e-3)

    rows = list(csv.DictReader(Path("m.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows == list(csv.DictReader(Path("m.csv").read_text().splitlines()))
    names = [f"{kind}_{axis}" for kind in ("rot", "trans") for axis in "xyz"]
    assert_allclose([[float(row[name]) for name in names] for row in rows], par)
    first, *others = (row["framewise_displacement"] for row in rows)
    power = np.abs(np.diff(par, axis=0)) @ [50, 50, 50, 1, 1, 1]
    assert first == "n/a" and list(map(float, others)) == pytest.approx(power, abs=1e-5)


def as_files(head):
    scaled = nifti(head.holding(head.voxels[..., 1] * 2))
    scaled.header.set_slope_inter(0.5, 0)
    scaled.to_filename("v10.nii")
    save("v1.img", head.holding(head.voxels[..., 0]))
    return "v1.hdr", "v1.img", "v10.nii", save("v2.nrrd", head.holding(head.voxels[..., 2]))


def as_dicom(head, pack):
    common = {"SeriesInstanceUID": uid.generate_uid()}
    for t in range(3):
        made = pack(planes(head.holding(head.voxels[..., t]), **common))
        for k, file in enumerate(made):
            file.InstanceNumber, file.Modality = 100 * t + k, "MR"
        export(made, stem=f"t{t}-")
    return ["study"]


@cases("written", [as_files, lambda h: as_dicom(h, list), lambda h: as_dicom(h, multiframe)])
def test_a_series_in_many_files_is_the_same_series(ninefold, done, head, written):
    told = ninefold("realign", *written(head), *FROM_FIRST, "-o", "out").stderr
    assert ("order given" in told) == (written is as_files)
    assert_allclose(moves_in(result_in("out")), moves_in(result_in(done / "out")), atol=0.02)
    expected = load(str(done / "out/realigned.nii.gz")).voxels
    assert_allclose(load("out/realigned.nii.gz").voxels, expected, atol=3)


def test_the_echoes_of_one_dicom_series_are_not_joined_in_time(refused, head):
    series = uid.generate_uid()
    for t in range(4):
        tags = {"Modality": "MR", "AcquisitionNumber": t // 2, "EchoTime": 15 * (1 + t % 2)}
        made = planes(head.holding(head.voxels[..., 0]), SeriesInstanceUID=series, **tags)
        export(made, stem=f"t{t}-")
    assert "another echo" in refused("realign", "study")


def test_another_scan_gives_the_pose_and_the_grid(ninefold, head):
    other = moving_head([MOVES[2]], shape=(40, 44, 40))
    reference = save("sbref.nii", other.holding(other.voxels[..., 0]))
    ninefold("realign", save_series("in.nii", head), "--reference", reference, "-o", "out")
    assert_moves(moves_in(result_in("out")), [m @ np.linalg.inv(MOVES[2]) for m in MOVES])
    mean = load("out/mean.nii.gz")
    assert_allclose(mean.ras, other.ras, atol=1e-4)
    assert np.corrcoef(mean.voxels.ravel(), other.voxels.ravel())[0, 1] > 0.99


def test_a_blank_frame_is_flagged_and_missing_data_stay_missing(ninefold, open_page, head):
    voxels = head.voxels[..., [0, 1, 1, 2]].astype("f4")
    voxels[..., 2] = 0
    voxels[20:23, 20:23, 18:21, 1] = np.nan
    os.mkdir("Secret")
    name = save_series(f"Secret/{AWKWARD_NAME}", head.holding(voxels))
    told = ninefold("realign", name, *FROM_FIRST, "-o", "out", status=3).stdout
    assert "1 of 4 frames: 2" in told
    ninefold("realign", name, "--no-strict", "--quiet")
    still, result = load("out/realigned.nii.gz").voxels, result_in("out")
    assert 20 < np.isnan(still[15:28, 15:28, 13:26, 1]).sum() < 35
    assert np.isfinite(still[..., 0]).all() and result["flagged_frames"] == [2]
    assert_allclose(load("out/mean.nii.gz").voxels, np.nanmean(still[..., [0, 1, 3]], 3), atol=1e-3)

    assert "Secret" not in Path("out/report.html").read_text()
    page = open_page("out/report.html")
    expect(page.locator("#verdict")).to_contain_text("Ambiguous")
    expect(page.locator("#pair")).to_contain_text(AWKWARD_NAME)
    expect(page.locator("#reasons")).to_contain_text(result["frames"][2]["reasons"][0]["message"])
    expect(page.locator("#worst figure").first).to_contain_text("Frame 2")
    page.locator(".track").first.hover(position={"x": 400, "y": 20})
    expect(page.locator("#readout")).to_contain_text(f"{result['frames'][1]['fd_mm']:.2f} mm")
    widths = page.locator("#tracks img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert widths == [4, 4] and "NaN" not in page.locator("body").inner_text()


@pytest.mark.usefixtures("copied")
def test_a_named_table_may_be_in_columns_as_windows_saves_them(ninefold):
    lines = [",".join(map(str, direction)) for direction in DIRECTIONS[[0, 1, 2, 2]]]
    Path("grad.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    ninefold("apply", "dwi.nii.gz", "--header-only", "-o", "copy.nii")
    last = load("copy.nii")
    save("last.nii", last.holding(last.voxels[..., 2]))
    Path("b.txt").write_text("0\n1000\n2000\n2000\n")
    tables = "--bvec", "grad.txt", "--bval", "b.txt", "--eddy", "off"
    ninefold("realign", "copy.nii", "last.nii", *FROM_FIRST, *tables, "--out-image", "all.nii")
    expected = np.loadtxt("out/realigned.bvec")[:, [0, 1, 2, 2]]
    assert_allclose(np.loadtxt("all.bvec"), expected, atol=0.003)


@pytest.mark.usefixtures("copied")
def test_bad_input_is_refused_and_nothing_is_lost(refused, head):
    def message(*words):
        return refused("realign", *words, "-o", "out")

    one = save("one.nii", head.holding(head.voxels[..., 0]))
    assert "one frame" in message(one)
    assert "same grid" in message(one, save("b.nii", head.holding(head.voxels[1:, ..., 1])))
    shifted = head.holding(head.voxels[..., 1]).times(matrix(shift=(0.1, 0, 0)))
    assert "0.45 mm" in message(one, save("b.nii", shifted))
    assert "from 0 to 2" in message("dwi.nii.gz", "--reference", 3)
    assert "would replace the input" in message("out/realigned.nii.gz")
    assert "dwi.bvec: the gradient table" in message("dwi.nii.gz", "--out-image", "dwi.nii")
    assert ".tfm" in message("dwi.nii.gz", "--out-transform", "t.fsl.mat")
    assert "no effect" in refused("realign", "dwi.nii.gz", "--interpolation", "linear")
    assert "converter" in message(*as_dicom(head, multiframe), "--bvec", "dwi.bvec")
    np.savetxt("dwi.bvec", np.ones((3, 4)))
    assert "but 3 x 4" in message("dwi.nii.gz")


@pytest.mark.usefixtures("copied")
@cases("damage", [lambda b: b[: -len(b) // 4], lambda b: b[:-8] + bytes(4) + b[-4:]])
@cases("threads", [1, 2])
def test_damage_is_noticed_though_no_image_is_written(refused, damage, threads):
    command = "realign", rewrite("dwi.nii.gz", damage), "--threads", threads
    assert "damaged" in refused(*command, "--out-json", "r.json")


@pytest.mark.usefixtures("copied")
def test_a_gzipped_series_leaves_no_temporary_file_and_needs_none(ninefold):
    os.mkdir("tmp")
    for folder in "tmp", "absent", "/proc":
        command = "realign", "dwi.nii.gz", *FROM_FIRST, "--eddy", "off", "--out-image", "a.nii"
        ninefold(*command, *on_device_of("out"), env={**os.environ, "TMPDIR": folder})
        assert_array_equal(load("a.nii").voxels, load("out/realigned.nii.gz").voxels)
    assert os.listdir("tmp") == []


@pytest.mark.usefixtures("copied")
def test_a_full_disk_leaves_the_earlier_run(refused):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))

    told = refused("realign", "dwi.nii.gz", "-o", "out", status=1, preexec_fn=limit)
    assert "realigned.nii.gz: cannot be written" in told


@pytest.mark.usefixtures("copied")
def test_a_folder_gives_up_only_an_earlier_runs_files(ninefold, refused):
    assert "would be replaced" in refused("register", "dwi.nii.gz", "dwi.nii.gz", "-o", "out")
    for name in os.listdir("out"):
        os.mkdir(f"has_{name}")
        Path(f"has_{name}", name).write_text("mine")
        assert name in refused("realign", "dwi.nii.gz", "-o", f"has_{name}")
    os.rename("dwi.nii.gz", "bold.nii.gz")
    ninefold("realign", "bold.nii.gz", "-o", "out")
    assert not list(Path("out").glob("*.bv*"))
    assert_allclose(
        FLIP @ result_in("out")["inputs"]["reference"]["lps_from_index"],
        load("bold.nii.gz").ras,
        atol=1e-4,
    )
