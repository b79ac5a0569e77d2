"""Writes the project's regression suite into a folder: make_scans.py PROGRAM FOLDER.

The scans are the T1 and the grey matter of the ICBM 152 (2009a) template, by Fonov, Collins and
colleagues at the Montreal Neurological Institute, as nilearn ships them, in 3 mm voxels.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nb
from nilearn.datasets import GM_MNI152_FILE_PATH, MNI152_FILE_PATH
from scipy import ndimage

CASES = {
    "same": "t1.nii.gz --seed 1",
    "grey": "grey.nii.gz --seed 2",
    "inverted": "t1.nii.gz --seed 3 --dof 6 --invert",
    "slab": "t1.nii.gz --seed 4 --slab 45",
    "thick": "t1.nii.gz --seed 5 --voxel-size 2,2,7",
}


def main(program, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in (("t1", MNI152_FILE_PATH), ("grey", GM_MNI152_FILE_PATH)):
        image = nb.load(source)
        means = ndimage.uniform_filter(image.get_fdata(dtype="f4"), 3)
        nb.Nifti1Image(means, image.affine).slicer[::3, ::3, ::3].to_filename(
            folder / f"{name}.nii.gz"
        )
    for name, words in CASES.items():
        subprocess.run([program, "perturb", *words.split(), "-o", name], cwd=folder, check=True)
    shutil.copy(Path(__file__).with_name("suite.csv"), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
