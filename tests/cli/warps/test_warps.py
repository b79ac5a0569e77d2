"""Displacement fields and splines in apply, evaluate and convert, against SimpleITK."""

import json
import resource
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from clinic import box, read_series, series, structure_set, write
from nibabel.affines import apply_affine
from numpy.linalg import inv, norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from volumes import FLIP, GRID, SCAN, Volume, W, load, matrix, save, save_transform, to_itk

cases = pytest.mark.parametrize
NODES = Volume(np.zeros((27, 25, 23), "u1"), matrix((5, 12, -9), (-43, -37, -33), (3.1, 3.4, 3.6)))
APPLY = "apply", "moving.nii", "-r", "fixed.nii", "-o", "out.nii"
POINTS = np.random.default_rng(1).uniform(-12, 12, (50, 3))


def vectors(seed=0):
    noise = np.random.default_rng(seed).normal(size=(*NODES.voxels.shape, 3))
    smooth = ndimage.gaussian_filter(noise, (4, 4, 4, 0), mode="wrap")
    return 1.5 * smooth / smooth.std()


def save_field(name, lps):
    image = sitk.GetImageFromArray(lps.transpose(2, 1, 0, 3), isVector=True)
    image.CopyInformation(to_itk(NODES))
    sitk.WriteImage(image, name)
    return name


def by_itk(*names):
    def one(name):
        if name.endswith((".tfm", ".h5", ".mat")):
            return sitk.ReadTransform(name)
        return sitk.DisplacementFieldTransform(sitk.ReadImage(name, sitk.sitkVectorFloat64))

    whole = sitk.CompositeTransform([one(name) for name in reversed(names)])
    whole.FlattenTransform()
    return whole


def mapped(transform, points=POINTS):
    return np.array([transform.TransformPoint(point) for point in points])


def resampled(transform, volume=SCAN, how=sitk.sitkLinear):
    image = sitk.Cast(to_itk(volume), sitk.sitkFloat32)
    return sitk.GetArrayFromImage(sitk.Resample(image, to_itk(GRID), transform, how)).T


def assert_resampled(transform):
    expected = resampled(transform)
    assert (expected > 0).sum() > 1000
    assert (np.abs(load("out.nii").voxels - expected) > 0.6).sum() <= 1  # One may lie on the edge.


def table(name, points):
    np.savetxt(name, points, delimiter=",", header="x,y,z", comments="")
    return name


def moved(ninefold, points, *chain):
    ninefold("apply", table("in.csv", points), "--points-space", "lps", *chain, "-o", "out.csv")
    return np.loadtxt("out.csv", delimiter=",", skiprows=1)


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    save("moving.nii", SCAN), save("fixed.nii", GRID)
    save_field("warp.nii.gz", vectors()), save_transform("t.tfm", W)


@cases("ending", ["nii", "nrrd", "nhdr", "mha", "mhd"])
def test_fields_and_matrices_mix_in_one_interpolation(ninefold, ending):
    chain = "warp.nii.gz", "t.tfm", save_field(f"second.{ending}", vectors(1))
    ninefold(*APPLY, *(word for name in chain for word in ("-t", name)))
    assert_resampled(by_itk(*chain))


def test_a_nifti_of_displacements_is_in_ras(ninefold):
    image = nb.Nifti1Image((vectors() * (-1, -1, 1))[:, :, :, None], NODES.ras)
    image.header.set_intent("displacement vector")
    image.to_filename("ras.nii")
    ninefold(*APPLY, "-t", "ras.nii")
    assert_resampled(by_itk("warp.nii.gz"))


@cases("name", ["s.tfm", "s.h5", "s.mat", "both.h5", "both.tfm"])
def test_splines_and_composites(ninefold, name):
    spline = sitk.BSplineTransformInitializer(to_itk(NODES), (5, 4, 6))
    spline.SetParameters(np.random.default_rng(0).normal(0, 2, spline.GetNumberOfParameters()))
    whole = by_itk("warp.nii.gz", "t.tfm") if "both" in name else spline
    if "both" in name:
        whole.AddTransform(spline)
    sitk.WriteTransform(whole, name)
    ninefold(*APPLY, "-t", name)
    assert_resampled(whole)
    assert_allclose(moved(ninefold, mapped(whole), "-t", name), POINTS, atol=2e-3)


@cases("ending", ["nii.gz", "nrrd", "mha"])
def test_a_chain_becomes_one_field(ninefold, ending):
    ninefold("convert", "warp.nii.gz", f"one.{ending}", "--then", "t.tfm")
    expected = mapped(by_itk("warp.nii.gz", "t.tfm"))
    assert_allclose(mapped(by_itk(f"one.{ending}")), expected, atol=1e-3)
    ninefold("convert", "t.tfm", f"flat.{ending}", "--fixed", "fixed.nii")
    assert sitk.ReadImage(f"flat.{ending}").GetSize() == GRID.voxels.shape
    ninefold(*APPLY, "-t", f"flat.{ending}")
    assert_resampled(by_itk("t.tfm"))


@cases("linear", [W, matrix((100, 20, 170), (90, -60, 5)), np.diag([-1.0, 1, 1, 1])])
def test_a_field_is_inverted_whatever_it_holds(ninefold, linear):
    ninefold("convert", "warp.nii.gz", "one.nii", "--then", save_transform("far.tfm", linear))
    there = mapped(by_itk("one.nii"))
    assert_allclose(moved(ninefold, there, "-t", "one.nii"), POINTS, atol=2e-3)
    assert_allclose(moved(ninefold, POINTS, "--inverse-transform", "one.nii"), there, atol=1e-3)


def test_an_image_goes_through_an_inverse_as_through_its_file(ninefold):
    ninefold("convert", "warp.nii.gz", "back.nii", "--inverse", "--moving", "fixed.nii")
    nodes = apply_affine(FLIP @ GRID.ras, [(9, 12, 7), (3, 20, 4), (15, 6, 10)])
    assert_allclose(mapped(by_itk("back.nii", "warp.nii.gz"), nodes), nodes, atol=2e-3)
    ninefold(*APPLY, "-t", "warp.nii.gz", "--inverse")
    assert_resampled(by_itk("back.nii"))


def fsl_from_index(volume):
    sizes = np.diag([*volume.spacing, 1])
    flip = matrix(shift=(volume.voxels.shape[0] - 1, 0, 0), scale=(-1, 1, 1))
    return sizes @ flip if np.linalg.det(volume.ras) > 0 else sizes


@cases("intent, relative", [(2006, True), (0, True), (0, False)])
@cases("mirror", [1, -1])
def test_fsls_fields_lead_to_its_millimetres(ninefold, refused, intent, relative, mirror):
    grid = GRID.times(matrix(shift=(10 - 10 * mirror, 0, 0), scale=(mirror, 1, 1)))
    index = np.moveaxis(np.indices(grid.voxels.shape), 0, -1)
    lps = apply_affine(FLIP @ grid.ras, index).reshape(-1, 3)
    there = mapped(by_itk("warp.nii.gz", "t.tfm"), lps).reshape(index.shape)
    field = apply_affine(fsl_from_index(SCAN) @ inv(FLIP @ SCAN.ras), there)
    shifts = field - apply_affine(fsl_from_index(grid), index)
    image = nb.Nifti1Image(shifts if relative else field, grid.ras)
    image.header["intent_code"] = intent
    image.to_filename("fnirt.nii")
    ninefold(*APPLY, "-t", "fsl:fnirt.nii")
    assert_resampled(by_itk("warp.nii.gz", "t.tfm"))
    assert "fsl:fnirt.nii" in refused(*APPLY, "-t", "fnirt.nii")
    assert "--moving" in refused("convert", "fsl:fnirt.nii", "itk.nii")
    scans = "--fixed", save("grid.nii", grid), "--moving", "moving.nii"
    ninefold("convert", "warp.nii.gz", "fsl:ours.nii", "--then", "t.tfm", *scans)
    assert_allclose(load("ours.nii").voxels, shifts, atol=1e-3)


def test_fsls_field_takes_matrices_on_both_sides(ninefold):
    save("before.nii", NODES), save("after.nii", Volume(SCAN.voxels[:9], matrix(scale=3)))
    near, far = save_transform("near.tfm", matrix((2, 0, -3), (1, 2, 0))), "t.tfm"
    for source, name, fixed, moving in (
        (near, "post.mat", "fixed.nii", "before.nii"),
        ("warp.nii.gz", "field.nii", "before.nii", "after.nii"),
        (far, "pre.mat", "after.nii", "moving.nii"),
    ):
        ninefold("convert", source, f"fsl:{name}", "--fixed", fixed, "--moving", moving)
    ninefold(*APPLY, "-t", "fsl:post.mat", "-t", "fsl:field.nii", "-t", "fsl:pre.mat")
    assert_resampled(by_itk(near, "warp.nii.gz", far))


def test_no_field_is_written_that_fsl_would_mirror(refused):
    nb.Nifti1Image(GRID.voxels, None).to_filename("bare.nii")
    scans = "--fixed", "bare.nii", "--moving", "moving.nii"
    assert "--orthogonal" in refused("convert", "warp.nii.gz", "fsl:out.nii", *scans)


def test_each_frame_takes_its_own_transform_and_the_warp(ninefold):
    moves = [np.eye(4), matrix((2, 0, 1), (1, 0, -1)), matrix((0, -2, 0), (0, 1, 0))]
    names = [save_transform(f"{n}.tfm", move) for n, move in enumerate(moves)]
    Path("each.tfm").write_text("".join(Path(name).read_text() for name in names))
    save("moving.nii", SCAN.holding(np.stack([SCAN.voxels + 1] * 3, -1)))
    ninefold(
        *APPLY, "-t", "warp.nii.gz", "-t", "t.tfm", "-t", "each.tfm", "--interpolation", "linear"
    )
    each = [
        resampled(by_itk("warp.nii.gz", "t.tfm", n), SCAN.holding(SCAN.voxels + 1)) for n in names
    ]
    for found, expected in zip(np.moveaxis(load("out.nii").voxels, -1, 0), each):
        assert_allclose(found[expected > 0], expected[expected > 0], atol=0.6)
        assert not found[(expected == 0) & (each[0] == 0)].any()
    assert (load("out.nii").voxels[..., 1] > 0).sum() > (each[1] > 0).sum()


def test_a_warped_series_need_not_fit_in_memory(ninefold):
    frame = np.random.default_rng(0).random((64, 64, 64), "f4")
    save("in.nii", Volume(np.broadcast_to(frame[..., None], (64, 64, 64, 128)), np.eye(4)))

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    words = "apply", "in.nii", "-r", "in.nii", "-t", "warp.nii.gz", "--device", "cpu"
    ninefold(*words, "--threads", 1, "-o", "one.nii", preexec_fn=limit)
    ninefold(*words, "--threads", 2, "-o", "two.nii")
    assert Path("one.nii").read_bytes() == Path("two.nii").read_bytes()


def test_a_coarse_grid_takes_the_mean_over_each_warped_voxel(ninefold):
    fine = Volume(np.zeros((24, 24, 24), "u1"), matrix(shift=[-11.5] * 3))
    (
        save("fine.nii", fine),
        save("fixed.nii", Volume(fine.voxels[:4, :4, :4], matrix(shift=[-9] * 3, scale=6))),
    )
    stripes = np.indices((60, 60, 60)).sum(0) % 2 * 100 + np.arange(60, dtype="f4") / 3
    save("moving.nii", Volume(stripes.astype("f4"), matrix(shift=[-30] * 3)))
    ninefold("apply", "moving.nii", "-r", "fine.nii", "-t", "warp.nii.gz", "-o", "fine_out.nii")
    ninefold(*APPLY, "-t", "warp.nii.gz")
    means = load("fine_out.nii").voxels.reshape(4, 6, 4, 6, 4, 6).mean((1, 3, 5))
    assert_allclose(load("out.nii").voxels, means, atol=2)


def test_labels_landmarks_and_the_way_back_are_measured(ninefold):
    labels = np.zeros(SCAN.voxels.shape, "u1")
    labels[8:15, 6:12, 5:8], labels[8:15, 6:12, 8:12] = 3, 8
    save("moving.nii", SCAN.holding(labels))
    chain = "-t", "warp.nii.gz", "-t", "t.tfm"
    ninefold(*APPLY, *chain)
    assert set(np.unique(load("out.nii").voxels)) == {0, 3, 8}
    back = "--then", "t.tfm", "--inverse", "--moving", "moving.nii"
    ninefold("convert", "warp.nii.gz", "back.nii", *back)
    save("inner.nii", Volume(labels[:9, :9, :9], matrix(shift=[-8] * 3, scale=2)))
    there = mapped(by_itk("warp.nii.gz", "t.tfm"))
    ninefold(
        *("evaluate", *chain, "--fixed-labels", "out.nii", "--moving-labels", "moving.nii"),
        *("--fixed-points", table("a.csv", POINTS), "--moving-points", table("b.csv", there)),
        *("--points-space", "lps", "--reverse", "back.nii", "--fixed", "inner.nii"),
        *("--out-json", "all.json"),
    )
    found = json.loads(Path("all.json").read_text())
    assert [label["dice"] for label in found["labels"]] == [1, 1]
    assert found["landmarks"]["max_mm"] < 1e-3
    assert 0 < found["inverse_consistency_mm"] < 0.1


def test_a_structure_and_a_series_follow_a_warp(ninefold, refused):
    made, mask = series("ct", SCAN), np.zeros(SCAN.voxels.shape, "u1")
    series("plan", GRID)
    mask[6:17, 5:14, 4:13] = 1
    contours = [box(SCAN, (6, 5), (16, 13), k, made) for k in range(4, 13)]
    write("rs.dcm", structure_set([("GTV", contours)], made[0].FrameOfReferenceUID))
    ninefold("apply", "rs.dcm#GTV", *APPLY[2:], "-t", "warp.nii.gz")
    expected = resampled(by_itk("warp.nii.gz"), SCAN.holding(mask), sitk.sitkNearestNeighbor)
    assert (load("out.nii").voxels != expected).sum() < 0.04 * expected.sum()
    pair = "--fixed-labels", "out.nii", "--moving-labels", "rs.dcm#GTV"
    ninefold("evaluate", "-t", "warp.nii.gz", *pair, "--out-json", "dice.json")
    assert json.loads(Path("dice.json").read_text())["labels"][0]["dice"] > 0.98
    onto = "-r", "plan", "-t", "warp.nii.gz", "-o", "dicom:out"
    ninefold("apply", "ct", *onto)
    assert len(read_series("out")) == GRID.voxels.shape[2]
    series("pet", SCAN, "PT", DecayCorrection="NONE", CorrectedImage=["ATTN"])
    assert "decay" in refused("apply", "pet", *onto)


def test_a_field_that_folds_is_applied_but_not_inverted(ninefold, refused):
    save_field("folded.nii", 12 * vectors())
    ninefold(*APPLY, "-t", "folded.nii", "--interpolation", "nearest")
    assert load("out.nii").voxels.any()
    assert "cannot be inverted" in refused(*APPLY, "--inverse-transform", "folded.nii")
    assert "cannot be inverted" in refused("convert", "folded.nii", "back.nii", "--inverse")
    there = moved(ninefold, POINTS, "-t", "folded.nii", "--inverse")
    assert norm(there - mapped(by_itk("folded.nii")), axis=1).max() < 1e-2


@cases("ending", ["nii", "nrrd", "mha"])
def test_a_field_needs_three_finite_numbers(refused, ending):
    for count in (2, 4):
        wrong = save_field(f"wrong.{ending}", np.tile(vectors(), 2)[..., :count])
        assert f"{count} components" in refused(*APPLY, "-t", wrong)
    holed = vectors()
    holed[3, 4, 5, 1] = np.nan
    assert "(3, 4, 5)" in refused(*APPLY, "-t", save_field(f"holed.{ending}", holed))


@cases("code, name", [(1007, "NREG_TRANS"), (1007, "Mapping"), (2007, "")])
def test_other_tools_vectors_are_not_taken_for_itks(refused, code, name):
    image = nb.Nifti1Image(vectors()[:, :, :, None], NODES.ras)
    image.header["intent_code"], image.header["intent_name"] = code, name
    image.to_filename("other.nii")
    assert "not displacements" in refused(*APPLY, "-t", "other.nii")


@cases(
    "words, cause",
    [
        ("convert warp.nii.gz out.tfm", "only with a matrix"),
        ("convert t.tfm out.lta --then warp.nii.gz", "only with a matrix"),
        ("convert warp.nii.gz out.nii --halfway", "--halfway"),
        ("convert t.tfm out.nii", "--fixed"),
        ("convert warp.nii.gz warp.nii.gz --inverse", "replace the input"),
        ("apply moving.nii -t warp.nii.gz --header-only -o out.nii", "--header-only"),
        ("apply moving.nii -t warp.nii.gz --orthogonal -o out.nii", "--reference"),
        ("register moving.nii moving.nii --init warp.nii.gz -o out", "non-linear"),
    ],
)
def test_what_a_warp_cannot_do_is_refused(refused, words, cause):
    assert cause in refused(*words.split())


def test_gradients_are_refused_but_traces_pass(ninefold, refused):
    save("moving.nii", SCAN.holding(np.stack([SCAN.voxels] * 2, -1)))
    np.savetxt("moving.bval", [[0, 1000]], "%d"), np.savetxt("moving.bvec", np.eye(3, 2, 1))
    assert "gradients" in refused(*APPLY, "-t", "warp.nii.gz")
    Path("moving.bvec").unlink()
    ninefold(*APPLY, "-t", "warp.nii.gz")
    assert_array_equal(np.loadtxt("out.bval"), [0, 1000])
