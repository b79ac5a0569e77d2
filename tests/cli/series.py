"""Small series of a real brain that moves in known ways."""

import functools
import json
from pathlib import Path

import nibabel as nb
import numpy as np
from nilearn.datasets import MNI152_FILE_PATH
from scipy import ndimage
from volumes import FLIP, Volume, matrix, nifti

# Each takes the still head's points to the frame's, in RAS mm.
MOVES = [np.eye(4), matrix((3, -2, 4), (1, -2, 1.5)), matrix((-4, 3, 2), (-2, 1, 2.5))]
OBLIQUE = matrix((20, -10, 15))
LEFT_HANDED = matrix(scale=(-1, 1, 1))


@functools.cache
def _brain():
    image = nb.load(MNI152_FILE_PATH).slicer[::2, ::2, ::2]
    return Volume(ndimage.gaussian_filter(image.get_fdata(dtype="f4"), 1), image.affine)


def moving_head(moves=MOVES, axes=None, shape=(42, 46, 38)):
    """In voxels of 4.5 mm along `axes`, about one centre whatever those are."""
    middle = matrix(shift=(1 - np.array(shape)) / 2)
    ras = matrix(shift=(3, -15, 5), scale=4.5) @ (np.eye(4) if axes is None else axes) @ middle
    voxels, own = _brain()
    frames = [
        ndimage.affine_transform(voxels, np.linalg.inv(m @ own) @ ras, output_shape=shape, order=1)
        for m in moves
    ]
    noise = np.random.default_rng(0).random((*shape, len(moves)))
    return Volume(np.round(4 * (np.stack(frames, -1) + noise)).astype("i2"), ras)


def save_series(name, volume):
    image = nifti(volume)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 0.8
    image.to_filename(name)
    return name


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_text())


def on_device_of(folder):
    """The option to compute where that result did, since a CPU and a GPU round differently."""
    return "--device", result_in(folder)["device"].split()[0]


def moves_in(result):
    return np.array([FLIP @ frame["moving_from_fixed_lps"] @ FLIP for frame in result["frames"]])


def save_moves(name, moves):
    """As fMRIPrep writes a transform for each frame."""
    lines = ["#Insight Transform File V1.0"]
    for number, move in enumerate(moves):
        lps = FLIP @ move @ FLIP
        lines += [
            f"#Transform {number}",
            "Transform: AffineTransform_float_3_3",
            "Parameters: " + " ".join(map(str, [*lps[:3, :3].ravel(), *lps[:3, 3]])),
            "FixedParameters: 0 0 0",
            "",
        ]
    Path(name).write_text("\n".join(lines))
    return name
