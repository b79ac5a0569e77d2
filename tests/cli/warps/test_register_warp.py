"""What register --warp writes, and how the other commands take it."""

import csv
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from clinic import read_series, series
from nibabel.affines import apply_affine
from numpy.linalg import det, inv, norm
from numpy.testing import assert_allclose, assert_array_equal
from test_warps import by_itk, mapped
from volumes import FLIP, SHEAR, load, save

cases = pytest.mark.parametrize
POINTS = np.random.default_rng(0).uniform((-40, -22, -30), (40, 58, 50), (60, 3))
STILL = "--local", "--dof", 6, "--no-strict"


@pytest.fixture(scope="module")
def made(ninefold, bent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warped")
    outputs = "-o out --out-jacobian jacobian.nii --out-transform whole.nrrd --out-snapshot s.png"
    more = "--out-transform", "fsl:fnirt.nii.gz"
    done = ninefold("register", *bent, "--warp", *outputs.split(), *more, cwd=folder)
    return folder, done.stdout


@pytest.fixture
def result(made):
    shutil.copytree(made[0], ".", dirs_exist_ok=True)
    return json.loads(Path("out/result.json").read_text())


def both_parts(folder="out"):
    return by_itk(f"{folder}/warp.nii.gz", f"{folder}/transform.tfm")


def test_itk_takes_the_files_to_the_truth_and_back(bent, made, result):
    found = mapped(both_parts(), POINTS)
    linear = mapped(by_itk("out/transform.tfm"), POINTS)
    truth = bent.matches(POINTS)
    assert norm(found - truth, axis=1).mean() < norm(linear - truth, axis=1).mean() / 3
    back = mapped(by_itk("out/warp.nii.gz", "out/inverse_warp.nii.gz"), POINTS)
    assert norm(back - POINTS, axis=1).max() < 0.2
    assert_allclose(mapped(by_itk("whole.nrrd"), POINTS), found, atol=1e-3)
    assert f"warp         {result['warp']['rms_mm']:.2f} mm RMS" in made[1]
    assert [result["options"][key] for key in ("warp", "stiffness")] == [True, "auto"]


def test_the_image_is_interpolated_once_through_both_parts(ninefold, bent, result):
    fixed, moving = (sitk.ReadImage(scan, sitk.sitkFloat32) for scan in bent)
    expected = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, both_parts())).T
    ours = load("out/resampled.nii.gz").voxels
    assert np.quantile(np.abs(ours - expected), 0.999) < 0.6
    for name in "out", "out/", "out/result.json", "fsl:fnirt.nii.gz":
        done = ninefold("apply", bent.moving, "-r", bent.fixed, "-t", name, "-o", "again.nii")
        assert np.quantile(np.abs(load("again.nii").voxels - ours), 0.999) <= 1 and not done.stderr


def test_the_jacobian_is_of_the_whole_transform(result):
    field = load("out/warp.nii.gz")
    slopes = np.stack(np.gradient(field.voxels[:, :, :, 0], axis=(0, 1, 2)), -1)
    own = det(np.eye(3) + slopes @ inv((FLIP @ field.ras)[:3, :3]))
    assert_allclose(load("jacobian.nii").voxels, own * det(result["moving_from_fixed_lps"]), 1e-4)


def test_the_way_back_takes_the_stored_inverse_or_else_solves_for_it(ninefold, bent, result):
    def back(*links):
        ninefold("apply", bent.fixed, "-r", bent.moving, *links, "-o", "back.nii")
        return load("back.nii").voxels

    stored = back("-t", "out", "--inverse")
    linear = "--inverse-transform", "out/transform.tfm"
    assert_allclose(stored, back(*linear, "-t", "out/inverse_warp.nii.gz"), atol=0.01)
    folding = result | {"warp": result["warp"] | {"min_jacobian": -0.1}}
    Path("out/result.json").write_text(json.dumps(folding))
    solved = back("-t", "out", "--inverse")
    assert 0 < np.abs(solved - stored).mean() < 0.2
    Path("out/result.json").write_text(json.dumps(result))
    Path("out/inverse_warp.nii.gz").unlink()
    assert_array_equal(back("-t", "out", "--inverse"), solved)


def test_the_linear_part_never_passes_for_the_whole(ninefold, refused, bent, result):
    apply = "apply", bent.moving, "-r", bent.fixed, "-o", "x.nii", "-t"
    assert "only the linear part" in ninefold(*apply, "out/transform.tfm").stderr
    assert (
        "only the linear part"
        in ninefold(*apply, "out", "--inverse-transform", "out/transform.tfm").stderr
    )
    assert not ninefold(*apply, "out/warp.nii.gz", "-t", "out/transform.tfm").stderr
    assert "only with a matrix" in refused("convert", "out", "x.tfm")
    assert "only a linear" in refused("convert", "out", "x.nii", "--halfway")
    assert "only a matrix" in refused(
        "apply", bent.moving, "-t", "out", "--header-only", "-o", "x.nii"
    )
    assert "name out/transform.tfm" in refused("register", *bent, "--init", "out")
    shutil.copy("out/transform.tfm", "copy.tfm")
    assert "only the linear part" in ninefold(*apply, "copy.tfm", "-t", "out/warp.nii.gz").stderr
    assert "replace the input" in refused("convert", "out", "out/warp.nii.gz")
    shutil.copy("out/result.json", "alone.json")
    assert "not beside it" in refused(*apply, "alone.json")
    shutil.copy("out/inverse_warp.nii.gz", "out/warp.nii.gz")
    assert "not beside it" in refused(*apply, "out")


@cases(
    "options, cause",
    [
        ("--warp --out-transform t.fsl.mat", "the warp would be lost"),
        ("--warp-along j --out-transform t.tfm --out-inverse-warp w.nii", "the warp would be lost"),
        ("--warp -o out --out-transform t.dcm", "would pass for the whole"),
        ("--warp --out-warp w.tfm", "only with a matrix"),
        ("--warp --out-warp w.mhd", "two files"),
        ("--warp --out-warp fsl:w.nii", "--out-transform"),
        ("--warp --out-jacobian dicom:j", "not written as DICOM"),
        ("--out-warp w.nii", "without --warp"),
        ("--out-jacobian j.nii", "without --warp"),
        ("--stiffness 2", "without --warp"),
        ("--warp --stiffness soft", "auto or a number"),
        ("--warp --stiffness 0", "--stiffness"),
        ("--warp-along y", "i, j or k"),
        ("--title case", "without -o"),
    ],
)
def test_what_would_be_lost_or_ignored_is_refused(refused, brains, options, cause):
    assert cause in refused("register", *brains, *options.split())


def test_a_linear_run_removes_an_earlier_warp_but_leaves_a_strangers(
    ninefold, refused, bent, result
):
    again = "register", bent.fixed, bent.fixed, *STILL, "-o", "out"
    ninefold(*again)
    assert not list(Path("out").glob("*warp*"))
    assert json.loads(Path("out/result.json").read_text())["warp"] is None
    Path("out/warp.nii.gz").write_text("another tool's")
    ninefold(*again)
    assert Path("out/warp.nii.gz").read_text() == "another tool's"
    assert "would be replaced" in refused(*again, "--warp")
    ninefold("convert", "out", "linear.tfm")
    assert Path("linear.tfm").read_text() == Path("out/transform.tfm").read_text()


def test_a_field_on_a_sheared_grid_is_written_where_itk_can_place_it(ninefold, bent):
    fixed = load(str(bent.fixed))
    shear = np.eye(4) + (SHEAR - np.eye(4)) / 10
    save("sheared.nii", fixed.times(shear))
    ninefold("register", "sheared.nii", bent.moving, "--warp", "--no-strict", "-o", "out")
    lps = FLIP @ fixed.ras
    truth = bent.matches(apply_affine(lps @ inv(lps @ shear), POINTS))
    assert norm(mapped(both_parts(), POINTS) - truth, axis=1).mean() < 1
    vectors = np.squeeze(load("out/warp.nii.gz").voxels)
    assert np.all(norm(vectors, axis=-1) > 0), "the field ends in a cliff within its file"


def test_a_dicom_series_is_written_through_the_warp(ninefold, bent, brains):
    for name, scan in ("fixed", bent.fixed), ("moving", brains.fixed):
        volume = load(str(scan))
        series(name, volume.holding(volume.voxels.astype("i2")), "MR")
    ninefold(
        "register", "fixed", "moving", *STILL, "--warp", "-o", "out", "--out-image", "dicom:new"
    )
    ninefold("apply", "moving", "-r", "fixed", "-t", "out", "-o", "dicom:again")
    assert all("Warped" in read_series(name)[0].SeriesDescription for name in ("new", "again"))
    ninefold("apply", "new", "-r", "out/resampled.nii.gz", "-o", "new.nii")
    assert_allclose(load("new.nii").voxels, load("out/resampled.nii.gz").voxels, atol=1)


def test_a_field_that_hardly_shrinks_is_still_ordinary_gzip(ninefold, result):
    ninefold("convert", "out/warp.nii.gz", "plain.nii")
    unpacked = gzip.decompress(Path("out/warp.nii.gz").read_bytes())
    assert unpacked[352:] == Path("plain.nii").read_bytes()[352:]


def test_a_batch_writes_the_fields_of_the_rows_that_warp(ninefold, bent, result):
    rows = f"a,{bent.fixed},{bent.moving},--warp\nb,{bent.fixed},{bent.fixed},--local\n"
    Path("pairs.csv").write_text("id,fixed,moving,options\n" + rows)
    batch = "batch", "pairs.csv", "-o", "cohort", "--outputs", "transform,json"
    ninefold(*batch)
    assert_array_equal(load("cohort/a/warp.nii.gz").voxels, load("out/warp.nii.gz").voxels)
    assert not list(Path("cohort/b").glob("*warp*"))
    a, b = csv.DictReader(Path("cohort/summary.csv").read_text().splitlines())
    assert float(a["warp_rms_mm"]) == pytest.approx(result["warp"]["rms_mm"], rel=1e-5)
    assert b["warp_rms_mm"] == ""
    assert "2 from an earlier run" in ninefold(*batch).stdout
    ninefold("convert", "cohort/a", "a.nrrd")
    assert_allclose(load("a.nrrd").voxels, load("whole.nrrd").voxels, atol=1e-4)


def test_a_suite_compares_the_whole_transform(ninefold, bent, result):
    def check(expected, *options, status):
        row = f"a,{bent.fixed},{bent.moving},{expected},0.01\n"
        Path("suite.csv").write_text("id,fixed,moving,expected,tolerance_mm\n" + row)
        return ninefold("check", "suite.csv", *options, status=status).stdout

    assert "only with a matrix" in check("new.tfm", "--warp", "--record", status=2)
    check("new.nii.gz", "--warp", "--record", status=0)
    assert_allclose(mapped(by_itk("new.nii.gz"), POINTS), mapped(both_parts(), POINTS), atol=1e-3)
    check("out", "--warp", status=0)
    assert "over the tolerance" in check("new.nii.gz", status=3)


def test_an_inverse_field_covers_the_moving_scan_or_asks_for_it(ninefold, refused, bent, result):
    ninefold("convert", "out", "back.nii", "--inverse")
    ninefold("convert", "out", "named.nii", "--inverse", "--moving", bent.moving)
    assert_allclose(load("back.nii").ras, load("named.nii").ras, atol=1e-4)
    assert_allclose(load("back.nii").voxels, load("named.nii").voxels, atol=1e-3)
    assert "--moving" in refused(
        "convert", "out/warp.nii.gz", "x.nii", "--then", "out/transform.tfm", "--inverse"
    )


def test_a_row_vouches_for_what_it_keeps_and_a_later_run_leaves_none_of_it(ninefold, refused, bent):
    Path("pairs.csv").write_text(f"id,fixed,moving\na,{bent.fixed},{bent.moving}\n")
    batch = "batch", "pairs.csv", "-o", "cohort", "--warp", "--outputs"
    assert "--title has no effect" in refused(*batch, "json", "--title", "case")
    ninefold(*batch, "transform,json,jacobian", "--transform-formats", "tfm,fsl")
    ninefold(*batch, "json,snapshot")
    ninefold("convert", "cohort/a", "whole.nii")
    shutil.copytree("cohort/a", "copy")
    ninefold("register", bent.fixed, bent.fixed, *STILL, "-o", "copy")
    left = {path.name for path in Path("copy").iterdir()}
    assert left == {"transform.tfm", "resampled.nii.gz", "result.json", "report.html"}


def test_a_linear_batch_leaves_another_programs_warp(ninefold, bent):
    Path("pairs.csv").write_text(f"id,fixed,moving\na,{bent.fixed},{bent.fixed}\n")
    Path("cohort/a").mkdir(parents=True)
    own = [Path("cohort/a/warp.nii.gz"), Path("cohort/a/jacobian.nii.gz")]
    for path in own:
        path.write_text("another tool's")
    ninefold("batch", "pairs.csv", "-o", "cohort", *STILL, "--outputs", "transform")
    assert all(path.read_text() == "another tool's" for path in own)
