"""ninefold apply: chains, interpolations, types, points, and what it leaves on the disk."""

import csv
import resource
import signal
import subprocess
import time
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.linalg import inv
from numpy.testing import assert_allclose, assert_array_equal
from volumes import (
    FLIP,
    GRID,
    SCAN,
    SHEAR,
    Volume,
    W,
    assert_same,
    assert_shows,
    load,
    matrix,
    nifti,
    sample,
    save,
    save_transform,
)

cases = pytest.mark.parametrize
V = matrix((-5, 8, 3), (1, 2, -2))


@pytest.fixture
def applied(ninefold):
    def run(volume, *options, grid=GRID, out="out.nii"):
        save("in.nii", volume)
        ninefold("apply", "in.nii", "--reference", save("grid.nii", grid), "-o", out, *options)
        return load(out)

    save_transform("w.tfm", W)
    save_transform("v.h5", V)
    return run


@cases(
    "options, w",
    [
        ("", np.eye(4)),
        ("--transform w.tfm --inverse", inv(W)),
        ("--transform w.tfm --transform v.h5", V @ W),
        ("--inverse-transform v.h5 --transform w.tfm", W @ inv(V)),
        ("--transform w.tfm --inverse-transform v.h5 --inverse", inv(W) @ V),
    ],
)
def test_chain(applied, options, w):
    assert_shows(applied(SCAN, *options.split()), SCAN, w, atol=0.51)


def test_fsl_matrix_takes_its_images_from_the_command(ninefold, applied, refused):
    forward = applied(SCAN, "--transform", "w.tfm")
    ninefold("convert", "w.tfm", "w.fsl.mat", "--fixed", "grid.nii", "--moving", "in.nii")
    assert_allclose(applied(SCAN, "--transform", "w.fsl.mat").voxels, forward.voxels, atol=1)
    back = "apply", "out.nii", "--reference", "in.nii", "--inverse-transform", "w.fsl.mat"
    assert "--fixed" in refused(*back, "-o", "back.nii")
    ninefold(*back, "--fixed", "grid.nii", "--moving", "in.nii", "-o", "back.nii")
    assert_shows(load("back.nii"), load("out.nii"), inv(W), atol=0.51)


@cases("name, order, atol", [("nearest", 0, 0), ("cubic", 3, 1), ("sinc", 3, 15)])
def test_interpolation(applied, name, order, atol):
    found = applied(SCAN, "--interpolation", name, "--type", "float32")
    expected, depth = sample(SCAN, GRID, order=order)
    assert np.mean(abs(found.voxels - expected)[depth > 4] <= atol) > 0.99


@cases("interpolation", ["nearest", "label"])
@cases("dtype, base", [("u4", 2**32 - 9), ("i4", 2**30), ("u8", 2**63 + 1), ("f8", 2**40)])
def test_wide_labels_stay_exact(applied, interpolation, dtype, base):
    small = SCAN.voxels // 400 + 1
    expected = applied(SCAN.holding(small), "--interpolation", interpolation, "--fill", 0).voxels
    wide = small.astype(dtype) + np.array(base, dtype)
    found = applied(SCAN.holding(wide), "--interpolation", interpolation).voxels
    assert found.dtype == dtype and len(np.unique(found)) > 4
    assert_array_equal(found, (expected.astype(dtype) + np.array(base, dtype)) * (expected > 0))


def test_values_are_rounded_and_clamped(applied):
    signed = SCAN.holding((SCAN.voxels.astype("f4") - 1000) * 0.37)
    exact = applied(signed).voxels
    assert exact.min() < -128 and exact.max() > 127
    assert_allclose(applied(signed, "--type", "int8").voxels, exact.clip(-128, 127), atol=0.5)


@cases("out", ["out.nii.gz", "out.nrrd", "out.mha", "out.mgz"])
def test_other_readers_see_every_frame_and_the_time_step(ninefold, out):
    frames = SCAN.holding(np.stack([SCAN.voxels, 2 * SCAN.voxels[::-1]], -1))
    image = nifti(frames)
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4] = 750
    image.to_filename("in.nii")
    ninefold("apply", "in.nii", "--reference", save("grid.nii", GRID), "-o", out)
    assert_allclose(load(out).ras, GRID.ras, atol=1e-4)
    assert_shows(load(out), frames, atol=0.51)
    step = (
        nb.load(out).header["tr"] / 1000 if ".mgz" in out else sitk.ReadImage(out).GetSpacing()[3]
    )
    assert step == 0.75


@cases("sform, qform", [(4, 4), (2, 0), (0, 1)])
def test_output_has_the_references_form_codes(ninefold, sform, qform):
    nifti(GRID, sform, qform).to_filename("grid.nii")
    ninefold("apply", save("in.nii", SCAN), "--reference", "grid.nii", "-o", "out.nii")
    header = nb.load("out.nii").header
    assert (header["sform_code"], header["qform_code"]) == (sform, qform)
    assert_allclose(header.get_qform(), GRID.ras, atol=1e-4)


@cases("out", ["out.nii", "out.nrrd", "out.mha", "out.mgz"])
def test_header_only_keeps_voxels_and_shear(ninefold, out):
    save("in.nii", SCAN.times(SHEAR))
    ninefold(
        "apply", "in.nii", "--transform", save_transform("w.tfm", W), "--header-only", "-o", out
    )
    assert_same(load(out), Volume(SCAN.voxels, inv(W) @ SCAN.ras @ SHEAR))


@cases("space, w", [("ras", W), ("lps", FLIP @ W @ FLIP)])
def test_points_move_as_the_image_would(ninefold, refused, space, w):
    Path("in.csv").write_bytes(
        b"\xef\xbb\xbfLandmarks\r\nName;Z;X;Y\r\n\r\n=tip, left;3,5;-1;2\r\n"
    )
    command = "apply", "in.csv", "--transform", save_transform("w.tfm", W), "-o", "out.csv"
    assert "--points-space" in refused(*command)
    ninefold(*command, "--points-space", space)
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert row["Name"] == "'=tip, left"
    assert_allclose([float(row[axis]) for axis in "XYZ"], (inv(w) @ [-1, 2, 3.5, 1])[:3])


def test_a_row_of_totals_is_not_moved_as_a_point(ninefold, refused):
    Path("in.csv").write_text("name,x,y,z\nnose,1,2,3\near,4,5,6\nTotal,5,7,9\n")
    transform = save_transform("w.tfm", W)
    options = "--transform", transform, "--points-space", "ras", "-o", "out.csv"
    assert "line 4" in refused("apply", "in.csv", *options)
    assert not Path("out.csv").exists()
    Path("in.csv").write_text("name,x,y,z,resection\nnose,1,2,3,partial\near,4,5,6,total\n")
    ninefold("apply", "in.csv", *options)
    assert Path("out.csv").read_text().endswith(",total\n")


@cases(
    "options, culprit",
    [
        ("-o out.nii", "--reference"),
        ("--header-only --fill 3 -o out.nii", "--fill"),
        ("--reference in.nii --inverse -o out.nii", "--inverse"),
        ("--reference in.nii --type int12 -o out.nii", "--type"),
        ("--reference in.nii --fill nan --type int32 -o out.nii", "int32 cannot hold nan"),
        ("--reference in.nii --fill 40000 -o out.nii", "int16 cannot hold 40000"),
        ("--reference in.nii --spacing 1,2 -o out.nii", "--spacing"),
        ("--reference in.nii -o out.png", "out.png"),
        ("--reference in.nii -o absent/out.nii", "absent/out.nii"),
        ("--reference absent.nii -o out.nii", "absent.nii"),
        ("--reference in.nii -o link.nii", "replace the input"),
    ],
)
def test_bad_command_is_refused(refused, options, culprit):
    Path("link.nii").symlink_to(save("in.nii", SCAN))
    assert culprit in refused("apply", "in.nii", *options.split())


@cases("out", ["out.nii", "out.nii.gz", "out.nrrd", "out.mha", "out.mgz"])
def test_full_disk_leaves_the_old_file(refused, out):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    Path(out).write_text("old")
    command = "apply", save("in.nii", SCAN), "--reference", "in.nii", "-o", out
    assert out in refused(*command, status=1, preexec_fn=limit)


@cases("number", [signal.SIGINT, signal.SIGKILL])
def test_signal_while_writing_leaves_the_old_file(program, number):
    save("in.nii", SCAN.holding(np.stack([SCAN.voxels] * 300, -1)))
    save("grid.nii.gz", Volume(np.zeros((150, 150, 150), "u1"), SCAN.ras @ matrix(scale=0.1)))
    Path("out.nii.gz").write_text("old")
    before = set(Path().iterdir())
    command = "apply in.nii --reference grid.nii.gz --device cpu -o out.nii.gz"
    # A shell's background job starts with SIGINT ignored, and the program would leave it so.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([program, *command.split()], **heed) as process:
        while process.poll() is None and not any(map(is_growing, set(Path().iterdir()) - before)):
            time.sleep(0.005)
        process.send_signal(number)
    assert process.returncode == -number
    assert Path("out.nii.gz").read_text() == "old"
    assert number == signal.SIGKILL or set(Path().iterdir()) == before


def is_growing(path):
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:  # The trial file that shows the folder to be writable.
        return False
