"""Made-up scans with known geometry, saved in each format by other people's writers.

A volume's matrix takes voxel indices to RAS mm, and a matrix called `w` takes fixed points to
moving ones in RAS mm.
"""

from pathlib import Path
from typing import NamedTuple

import nibabel as nb
import numpy as np
import SimpleITK as sitk
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.transform import Rotation

FLIP = np.diag([-1.0, -1, 1, 1])
SHEAR = np.array([[1, 0, 0, 0], [0, 1, 0.35, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


class Volume(NamedTuple):
    voxels: np.ndarray
    ras: np.ndarray

    @property
    def spacing(self):
        return np.linalg.norm(self.ras[:3, :3], axis=0)

    def holding(self, voxels):
        return Volume(voxels, self.ras)

    def times(self, matrix):
        return Volume(self.voxels, self.ras @ matrix)


def matrix(degrees=(0, 0, 0), shift=(0, 0, 0), scale=1):
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return nb.affines.from_matvec(turn * scale, shift)


def blobs(shape=(23, 19, 17), seed=0, mirrored=False):
    """Smooth random values from 0 to 2000, on an oblique grid about the origin."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5)
    voxels = np.round(2000 * (field - field.min()) / np.ptp(field)).astype("i2")
    ras = matrix((11, -17, 23), (3, -2, 4), (-1.5 if mirrored else 1.5, 1.9, 2.3))
    return Volume(voxels, ras @ matrix(shift=-np.array(shape) / 2))


SCAN = blobs()
GRID = Volume(np.zeros((21, 26, 15), "u1"), matrix((-8, 5, 14), (-15, -24, -21), (2, 1.7, 2.9)))
W = matrix((9, -6, 13), (2, -3, 1), (1.08, 0.93, 1.03))


def slope(volume):
    """Values linear in the index, which any regridding keeps."""
    return volume.holding(np.tensordot([11, 17, 29], np.indices(volume.voxels.shape), 1))


def to_itk(volume):
    image, lps = sitk.GetImageFromArray(volume.voxels.T), FLIP @ volume.ras
    image.SetOrigin(lps[:3, 3])
    image.SetSpacing(volume.spacing)
    image.SetDirection((lps[:3, :3] / volume.spacing).ravel())
    return image


def from_itk(image):
    n = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
    lps = nb.affines.from_matvec(axes[:3, :3], image.GetOrigin()[:3])
    return Volume(sitk.GetArrayFromImage(image).T, FLIP @ lps)


def save(name, volume, compress=True):
    if name.endswith((".nrrd", ".nhdr", ".mha", ".mhd")):
        sitk.WriteImage(to_itk(volume), name, compress)
    elif name.endswith((".mgh", ".mgz")):
        nb.MGHImage(*volume).to_filename(name)
    else:
        nb.save(nifti(volume), name)
    return name


def nifti(volume, sform=1, qform=1):
    image = nb.Nifti1Image(*volume, dtype=volume.voxels.dtype)
    image.set_qform(volume.ras, qform)
    image.set_sform(volume.ras, sform)
    return image


def load(name):
    if name.endswith((".nrrd", ".mha")):
        return from_itk(sitk.ReadImage(name))
    image = nb.load(name, mmap=False)
    return Volume(np.asarray(image.dataobj), image.affine)


def save_transform(name, w):
    lps = FLIP @ w @ FLIP
    sitk.WriteTransform(sitk.AffineTransform(lps[:3, :3].ravel(), lps[:3, 3]), name)
    return name


def rewrite(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))
    return name


def sample(volume, grid, w=None, order=1):
    """The volume's values on the grid, and each point's distance inside its outermost voxels."""
    to_index = np.linalg.inv(volume.ras) @ (np.eye(4) if w is None else w) @ grid.ras
    index = nb.affines.apply_affine(to_index, np.indices(grid.voxels.shape[:3]).T).T
    values = ndimage.map_coordinates(volume.voxels.astype(float), index, order=order, mode="mirror")
    return values, np.minimum(index.T, np.array(volume.voxels.shape) - 1 - index.T).T.min(0)


def assert_shows(found, truth, w=None, atol=0.1, margin=0.0):
    """Wherever the two overlap, `found` has the values that `truth` has there."""
    assert found.voxels.shape[3:] == truth.voxels.shape[3:]
    for frame in np.ndindex(truth.voxels.shape[3:]):
        expected, depth = sample(truth.holding(truth.voxels[..., *frame]), found, w)
        inside = depth > margin
        assert inside.sum() > 100
        assert_allclose(found.voxels[..., *frame][inside], expected[inside], atol=atol)


def assert_same(found, truth):
    assert_allclose(found.ras, truth.ras, atol=1e-3)
    assert_allclose(found.voxels, truth.voxels, atol=1e-3)


def as_read(ninefold, name, *options):
    """The image as the program understands it, and its warnings."""
    done = ninefold("apply", name, "--header-only", "-o", "as_read.nii", *options)
    return load("as_read.nii"), done.stderr
