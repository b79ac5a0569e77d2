"""ninefold apply keeps what a header says while that stays true, and claims nothing else."""

import re
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from numpy.testing import assert_allclose
from volumes import FLIP, GRID, SCAN, Volume, blobs, load, matrix, nifti, save, save_transform

cases = pytest.mark.parametrize
TURN = matrix((12, -7, 25), (1, 2, 0))
SERIES = SCAN.holding(np.stack([SCAN.voxels] * 4, -1))
BVEC = np.array([[0, 1, 0, 0.6], [0, 0, 0.8, 0], [0, 0, -0.6, 0.8]])
BVAL = "0 1000 1000 250\n"


def ras_from_fsl(volume):
    axes = volume.ras[:3, :3] / volume.spacing
    return axes * ((-1, 1, 1) if np.linalg.det(axes) > 0 else 1)


def save_series(volume=SERIES):
    np.savetxt("dwi.bvec", BVEC, "%g")
    Path("dwi.bval").write_text(BVAL)
    return save("dwi.nii.gz", volume)


def nrrd_gradients(name):
    head = Path(name).read_bytes().split(b"\n\n")[0].decode()
    return np.loadtxt(re.findall("DWMRI_gradient_....:=(.*)", head)).T


@cases("mirrored", [False, True])
def test_gradients_turn_with_the_anatomy(ninefold, mirrored):
    series = Volume(SERIES.voxels, blobs(mirrored=mirrored).ras)
    stretched = save_transform("w.tfm", TURN @ matrix(scale=(1.1, 0.9, 1)))
    ninefold(
        "apply", save_series(series), "-r", save("grid.nii", GRID), "-t", stretched, "-o", "o.nii"
    )
    expected = TURN[:3, :3].T @ ras_from_fsl(series) @ BVEC
    assert_allclose(ras_from_fsl(GRID) @ np.loadtxt("o.bvec"), expected, atol=1e-5)
    assert Path("o.bval").read_text() == BVAL


def test_gradients_pass_through_nrrd(ninefold):
    turn = save_transform("w.tfm", TURN)
    ninefold("apply", save_series(), "--header-only", "-t", turn, "-o", "o.nrrd")
    lps = FLIP[:3, :3] @ TURN[:3, :3].T @ ras_from_fsl(SERIES) @ BVEC
    assert_allclose(nrrd_gradients("o.nrrd"), lps * [0, 1, 1, 0.5], atol=1e-5)
    ninefold("apply", "o.nrrd", "-r", "dwi.nii.gz", "--inverse-transform", turn, "-o", "back.nii")
    assert_allclose(np.loadtxt("back.bvec"), BVEC, atol=1e-5)
    assert_allclose(np.loadtxt("back.bval"), np.loadtxt("dwi.bval"), atol=1e-3)
    assert_allclose(load("back.nii").voxels, SERIES.voxels, atol=1)


def test_a_nrrds_measurement_frame_and_space_count(ninefold):
    Path("in.nrrd").write_bytes(
        b"NRRD0005\ntype: uchar\nencoding: raw\ndimension: 4\nspace: RAS\nsizes: 3 2 2 2\n"
        b"space directions: none (1,0,0) (0,1,0) (0,0,1)\nkinds: list space space space\n"
        b"measurement frame: (0,1,0) (0,0,1) (1,0,0)\nmodality:=DWMRI\nDWMRI_b-value:=800\n"
        b"DWMRI_gradient_0000:=0 0 0\nDWMRI_NEX_0000:=2\nDWMRI_gradient_0002:=1 0 0\n\n" + bytes(24)
    )
    ninefold("apply", "in.nrrd", "--header-only", "-o", "o.nrrd")
    assert_allclose(nrrd_gradients("o.nrrd").T, [(0, 0, 0), (0, 0, 0), (0, -1, 0)])


@cases(
    "text",
    [
        "\ufeff0\t1\t0\t0,6\r\n0\t0\t0,8\t0\r\n0\t0\t-0,6\t0,8\r\n\r\n",
        "# directions\nNaN,NaN,NaN\n1, 0, 0\n0,0.8,-0.6\n0.6,0,0.8",
        '"0";"1";"0";"0,6"\r0;0;0,8;0\r0;0;-0,6;0,8\r;;;\r',
    ],
)
def test_a_gradient_table_is_read_however_it_was_saved(ninefold, text):
    save_series()
    Path("dwi.bvec").write_bytes(text.encode())
    Path("dwi.bval").write_text("0,1000,1000,250")
    ninefold("apply", "dwi.nii.gz", "--header-only", "-o", "o.nii")
    assert_allclose(np.loadtxt("o.bvec"), BVEC, atol=1e-6)
    assert Path("o.bval").read_text() == BVAL


def test_a_name_through_a_missing_folder_replaces_no_input(refused):
    before = Path(save_series()).read_bytes()
    command = "apply", "dwi.nii.gz", "--header-only", "-o", "missing/../dwi.nii.gz"
    assert "its folder does not exist" in refused(*command)
    assert Path("dwi.nii.gz").read_bytes() == before


def test_gradient_tables_fit_the_frames_and_replace_no_others(ninefold, refused):
    command = "apply", save_series(), "-r", "dwi.nii.gz", "-o"
    assert "would replace the input" in refused(*command, "dwi.nii")
    Path("o.bvec").write_text("mine")
    assert "o.bvec" in refused(*command, "o.nii")
    ninefold("apply", "dwi.nii.gz", "--header-only", "-o", "dwi.nii")
    Path("dwi.bval").write_text("0 1000 1000")
    assert "dwi.bval" in refused(*command, "new.nii")


def test_slice_timing_lasts_only_while_slices_do(ninefold):
    image = nifti(SERIES)
    image.header.set_dim_info(0, 1, 2)
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_intent("t test", (17,), "contrast")
    for field, value in {"slice_code": 3, "slice_duration": 50, "toffset": 500}.items():
        image.header[field] = value
    image.header["descrip"] = "Zebedee"
    image.to_filename("in.nii")
    turn = "-t", save_transform("w.tfm", TURN)
    kept = {("--header-only", *turn): True, ("-r", "in.nii"): True, ("-r", "in.nii", *turn): False}
    for options, is_kept in kept.items():
        ninefold("apply", "in.nii", *options, "-o", "o.nii")
        header = nb.load("o.nii").header
        assert header.get_intent() == ("t test", (17,), "contrast") and header["toffset"] == 0.5
        timing = header.get_dim_info()[2], header["slice_code"], header["slice_duration"]
        assert timing == ((2, 3, pytest.approx(0.05)) if is_kept else (None, 0, 0))
        assert b"Zebedee" not in header.binaryblock


@cases("unit, step", [("hz", 40), ("unknown", 2), ("sec", 0)])
def test_no_time_step_is_invented(ninefold, unit, step):
    image = nifti(SERIES)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = step
    image.to_filename("in.nii")
    ninefold("apply", "in.nii", "-r", save("grid.nii", GRID), "-o", "o.nii")
    header = nb.load("o.nii").header
    assert (header.get_xyzt_units()[1], header["pixdim"][4]) == (unit, step)


@cases("options", [["--header-only"], ["--orthogonal"], ["-r", "bare.nii"]])
@cases("name", ["bare.nii", "old.hdr"])
def test_a_guessed_orientation_stays_a_guess(ninefold, name, options):
    nifti(SCAN, 0, 0).to_filename("bare.nii")
    nb.AnalyzeImage(*SCAN).to_filename("old.hdr")
    for out in "o.nii", "o.nrrd":
        ninefold("apply", name, *options, "-o", out)
        assert "no_orientation" in ninefold("info", out).stdout
    header = nb.load("o.nii").header
    assert 1 not in (header["sform_code"], header["qform_code"])


def test_a_format_that_cannot_mark_a_guess_is_refused(refused):
    nifti(SCAN, 0, 0).to_filename("bare.nii")
    assert "only a guess" in refused("apply", "bare.nii", "--header-only", "-o", "o.mgz")


def test_a_moved_header_is_no_longer_the_scanners(ninefold):
    nifti(GRID, 4, 4).to_filename("mni.nii")
    command = "apply", save("in.nii", SCAN), "--header-only", "-t", save_transform("w.tfm", TURN)
    for options, code in ([], 2), (["-r", "mni.nii"], 4):
        ninefold(*command, *options, "-o", "o.nii")
        assert nb.load("o.nii").header["sform_code"] == code


@cases(
    "table, moved",
    [
        ("x (cm),y (cm),z (cm)\n1,2,3", "0,2,3"),
        ("x [µm],y [µm],z [µm]\n1,2,3", "-9999,2,3"),
        ("x,y,z,unit\n1,2,3,metres", "0.99,2,3,metres"),
        ("Landmarks in cm (RAS)\nx,y,z\n1,2,3", "0,2,3"),
        ("# CoordinateSystem = 0\n# columns = id,x,y,z\na,1,2,3", "a,-9,2,3"),
        ("Found on 1 mm voxels\nx (mm),y (mm),z (mm)\n1,2,3", "-9,2,3"),
    ],
)
def test_points_move_in_their_own_unit(ninefold, table, moved):
    Path("in.csv").write_text(table)
    options = "--points-space", "ras", "-t", save_transform("w.tfm", matrix(shift=(10, 0, 0)))
    ninefold("apply", "in.csv", *options, "-o", "o.csv")
    assert Path("o.csv").read_text().splitlines()[-1] == moved
    ninefold("apply", "o.csv", *options, "--inverse", "-o", "back.csv")
    assert Path("back.csv").read_text().splitlines()[-1] == table.splitlines()[-1]


@cases(
    "table, cause",
    [
        ("x (voxel),y (voxel),z (voxel)\n1,2,3", "voxel indices"),
        ("Points in pixels\nx,y,z\n1,2,3", "voxel indices"),
        ("x (in),y (in),z (in)\n1,2,3", "no unit that is known"),
        ("x (cm),y (cm),z (mm)\n1,2,3", "more than one unit"),
        ("# CoordinateSystem = LPS\n# columns = id,x,y,z\na,1,2,3", "--points-space lps"),
        ("x,y,z,space\n1,2,3,LPS", "--points-space lps"),
    ],
)
def test_points_that_say_otherwise_are_refused(refused, table, cause):
    Path("in.csv").write_text(table)
    assert cause in refused("apply", "in.csv", "--points-space", "ras", "-o", "o.csv")
