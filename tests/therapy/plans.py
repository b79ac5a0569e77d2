"""Shapes in LPS mm, the DICOM objects that hold them, and a reader of contours."""

import nibabel as nb
import numpy as np
import pydicom
from clinic import contour, structure_set, write
from dicoms import SECRETS, decimals, tags
from matplotlib.path import Path as Polygon
from nibabel.affines import apply_affine
from pydicom import uid
from volumes import FLIP, Volume, matrix, save_transform


def blank(shape=(48, 44, 26), mm=(2, 2, 3), degrees=(0, 0, 0)):
    """About the origin."""
    lps = matrix(degrees, scale=mm) @ matrix(shift=(1 - np.array(shape)) / 2)
    return Volume(np.zeros(shape, "i2"), FLIP @ lps)


PLAN = blank()
MOVE = matrix((5, -4, 9), (2.3, -1.6, 1.9))  # From the later scan to the plan.


def move(lps=MOVE):
    return save_transform("move.tfm", FLIP @ lps @ FLIP)


def centres(volume):
    return apply_affine(FLIP @ volume.ras, np.moveaxis(np.indices(volume.voxels.shape), 0, -1))


def radii(points, centre):
    return np.linalg.norm(points - np.asarray(centre), axis=-1)


def bent(points):
    return points + 4 * np.sin(points[..., [1, 2, 0]] / 20)


def save_field(name, vectors, grid):
    image = nb.Nifti1Image(vectors[:, :, :, None].astype("f4"), grid.ras)
    image.header.set_intent("vector")
    image.to_filename(name)
    return name


def circle(centre, radius):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    return centre + radius * np.c_[np.cos(angles), np.sin(angles), 0 * angles]


def ball(centre, radius):
    """On the plan's slices."""
    depths = [z for z in centres(PLAN)[0, 0, :, 2] if abs(z - centre[2]) < radius]
    return [
        contour(circle((*centre[:2], z), np.sqrt(radius**2 - (z - centre[2]) ** 2))) for z in depths
    ]


def planned(*structures, frame="1.2.3", **more):
    made = structure_set(structures, frame)
    made.update(more)
    return write("rs.dcm", made)


def points_of(item):
    return np.array(item.ContourData, float).reshape(-1, 3)


def contours_in(name):
    made = pydicom.dcmread(name)
    drawn = {r.ReferencedROINumber: r.get("ContourSequence", []) for r in made.ROIContourSequence}
    return {item.ROIName: drawn[item.ROINumber] for item in made.StructureSetROISequence}


def filled(contours, volume, made):
    """As a reader draws them that goes by the slices named, and knows nothing of holes."""
    slices = {plane.SOPInstanceUID: k for k, plane in enumerate(made)}
    inside = np.zeros(volume.voxels.shape, bool)
    pixels = np.argwhere(~inside[..., 0])
    for item in contours:
        k = slices[item.ContourImageSequence[0].ReferencedSOPInstanceUID]
        index = apply_affine(np.linalg.inv(FLIP @ volume.ras), points_of(item))
        assert item.ContourGeometricType == "CLOSED_PLANAR" and abs(index[:, 2] - k).max() < 1e-3
        inside[..., k] |= Polygon(index[:, :2]).contains_points(pixels).reshape(inside.shape[:2])
    return inside


def dice(one, other):
    return 2 * np.sum(one & other) / (one.sum() + other.sum())


def dose(name, volume, frame="1.2.3", kind="u2", step=1e-3, **more):
    lps = FLIP @ volume.ras
    plan = tags(ReferencedSOPClassUID=uid.RTPlanStorage, ReferencedSOPInstanceUID="1.2.9")
    made = tags(
        SOPClassUID=uid.RTDoseStorage,
        Modality="RTDOSE",
        SeriesInstanceUID=uid.generate_uid(),
        FrameOfReferenceUID=frame,
        ImagePositionPatient=decimals(lps[:3, 3]),
        ImageOrientationPatient=decimals((lps[:3, :2] / volume.spacing[:2]).T),
        PixelSpacing=decimals(volume.spacing[[1, 0]]),
        GridFrameOffsetVector=decimals(volume.spacing[2] * np.arange(volume.voxels.shape[2])),
        DoseGridScaling=step,
        DoseUnits="GY",
        DoseType="EFFECTIVE",
        DoseSummationType="PLAN",
        ReferencedRTPlanSequence=[plan],
        **SECRETS,
    )
    pixels = np.rint(volume.voxels.T / step).astype(kind)
    made.set_pixel_data(np.zeros(pixels.shape, f"{kind[0]}2"), "MONOCHROME2", 16)
    bits = 8 * pixels.itemsize
    made.update({"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1} | more)
    made.PixelData = pixels.tobytes()
    return write(name, made)


def dose_in(name):
    made = pydicom.dcmread(name)
    row, column = np.array(made.ImageOrientationPatient, float).reshape(2, 3)
    sizes = np.array([*made.PixelSpacing[::-1], made.GridFrameOffsetVector[1]], float)
    lps = np.eye(4)
    lps[:3] = np.c_[np.c_[row, column, np.cross(row, column)] * sizes, made.ImagePositionPatient]
    return Volume(made.pixel_array.T * float(made.DoseGridScaling), FLIP @ lps)
