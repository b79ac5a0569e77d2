"""DICOM series made with pydicom from the scans of volumes.py."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from volumes import FLIP

SECRETS = {"PatientName": "Secret^Name", "PatientID": "SecretID", "AccessionNumber": "SecretNumber"}


def tags(**values):
    made = pydicom.Dataset()
    made.update(values)
    return made


def decimals(values):
    return [f"{value:.7f}" for value in np.ravel(values)]


def planes(volume, number=4, slopes=(1,), **more):
    lps, series = FLIP @ volume.ras, uid.generate_uid()
    made = []
    for k in range(volume.voxels.shape[2]):
        step = slopes[k % len(slopes)]
        plane = tags(
            SOPClassUID=uid.CTImageStorage,
            Modality="CT",
            SeriesInstanceUID=series,
            SeriesNumber=number,
            SeriesDescription=f"scan {number}",
            ImagePositionPatient=decimals((lps @ [0, 0, k, 1])[:3]),
            ImageOrientationPatient=decimals((lps[:3, :2] / volume.spacing[:2]).T),
            PixelSpacing=decimals(volume.spacing[[1, 0]]),
            RescaleSlope=step,
            RescaleIntercept=-100,
            **SECRETS,
        )
        plane.update(more)
        plane.set_pixel_data(
            ((volume.voxels[..., k].T + 100) / step).astype("i2"), "MONOCHROME2", 16
        )
        made.append(plane)
    return made


def multiframe(made):
    def item(source, *names):
        return [tags(**{name: source[name].value for name in names})]

    whole = tags(SOPClassUID=uid.EnhancedCTImageStorage, Modality="CT", **SECRETS)
    whole.SeriesInstanceUID = made[0].SeriesInstanceUID
    whole.PerFrameFunctionalGroupsSequence = [
        tags(
            PlanePositionSequence=item(plane, "ImagePositionPatient"),
            PlaneOrientationSequence=item(plane, "ImageOrientationPatient"),
            PixelValueTransformationSequence=item(plane, "RescaleSlope", "RescaleIntercept"),
        )
        for plane in made
    ]
    whole.SharedFunctionalGroupsSequence = [
        tags(PixelMeasuresSequence=item(made[0], "PixelSpacing"))
    ]
    whole.set_pixel_data(np.array([plane.pixel_array for plane in made]), "MONOCHROME2", 16)
    return [whole]


def export(made, folder="study", stem="i"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for place, plane in enumerate(made):
        plane.save_as(f"{folder}/{stem}{place * 7 % 101}", enforce_file_format=True)
    return folder
