"""Which volume each slice joins, where a DICOM series returns to the same positions."""

import numpy as np
import pytest
from dicoms import decimals, export, multiframe, planes, tags
from pydicom import uid
from volumes import SCAN, as_read, assert_same

cases = pytest.mark.parametrize
SERIES = SCAN.holding(SCAN.voxels[..., None] + 3000 * np.arange(3))


def volumes(**common):
    """Three lists of slices."""
    common["SeriesInstanceUID"] = uid.generate_uid()
    return [planes(SCAN.holding(SERIES.voxels[..., t]), **common) for t in range(3)]


def numbered(number, **common):
    """Each slice with its volume, and with the instance number that `number(t, k)` gives."""
    made = [(t, k, p) for t, volume in enumerate(volumes(**common)) for k, p in enumerate(volume)]
    for t, k, plane in made:
        plane.InstanceNumber = number(t, k)
    return [(t, plane) for t, _, plane in made]


def scrambled_at_two_positions(t, k):
    return 3 * k + (t + (k in (0, 9))) % 3


def philips(plane, owner, element, kind, value):
    plane.private_block(0x2005, f"Philips MR Imaging DD {owner}", create=True).add_new(
        element, kind, value
    )


STATEMENTS = {
    "time_point": lambda p, t: p.update({"TemporalPositionIdentifier": t + 1}),
    "pet_index": lambda p, t: p.update({"ImageIndex": 17 * t + 1}),
    "pet_time": lambda p, t: p.update({"FrameReferenceTime": 6e4 * t}),
    "midnight": lambda p, t: p.update(
        {"AcquisitionDate": f"2020010{1 + (t > 0)}", "AcquisitionTime": f"{(23 + t) % 24:02}0000"}
    ),
    "trigger": lambda p, t: p.update({"TriggerTime": 40 * t}),
    "echo": lambda p, t: p.update({"EchoTime": 5 + t}),
    "component": lambda p, t: p.update({"ImageType": ["ORIGINAL", "PRIMARY", "MRP"[t]]}),
    "philips_order": lambda p, t: philips(p, "006", 0x96, "IS", t + 1),
    "philips_gradient": lambda p, t: (
        philips(p, "005", 0x12, "IS", 1 + (t > 0)),
        philips(p, "005", 0x13, "IS", t or 3),
    ),
}


@cases("statement", STATEMENTS)
@cases("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian], ids=["ex", "im"])
def test_what_is_stated_comes_before_the_instance_number(ninefold, statement, syntax):
    made = numbered(lambda t, k: 100 - scrambled_at_two_positions(t, k))
    for t, plane in made:
        STATEMENTS[statement](plane, t)
        plane.file_meta.TransferSyntaxUID = syntax
    assert_same(as_read(ninefold, export([plane for _, plane in made]))[0], SERIES)


@cases("number", [lambda t, k: 17 * t + k, lambda t, k: 3 * k + t], ids=["volumes", "positions"])
def test_regular_instance_numbers_suffice(ninefold, number):
    assert_same(as_read(ninefold, export([plane for _, plane in numbered(number)]))[0], SERIES)


@cases("number", [lambda t, k: 1, lambda t, k: (17 * t + k) * 20 % 53], ids=["equal", "random"])
def test_other_instance_numbers_are_refused(refused, number):
    assert "unclear" in refused("info", export([plane for _, plane in numbered(number)]))


def test_gradients_correct_the_numbers_if_they_all_differ(ninefold, refused):
    made = numbered(scrambled_at_two_positions)
    for t, plane in made:
        plane.DiffusionBValue = 1000.0 * (t > 0)
    assert "b-values" in refused("info", export([plane for _, plane in made]))
    for t, plane in made:
        plane.DiffusionGradientOrientation = [float(t == 1), float(t == 2), 0.0]
    assert_same(as_read(ninefold, export([plane for _, plane in made]))[0], SERIES)


def test_volumes_that_lack_different_slices_are_not_mixed(refused):
    made = volumes()
    for t, volume in enumerate(made):
        for plane in volume:
            plane.TemporalPositionIdentifier = t + 1
    assert "time points" in refused("info", export(made[0][:9] + made[1] + made[2][9:]))


def test_one_multiframe_file_names_its_series(ninefold):
    files = [multiframe(volume)[0] for volume in volumes()]
    for t, file in enumerate(files):
        file.InstanceNumber = t + 1
    assert_same(as_read(ninefold, export(files) + "/i7")[0], SERIES)


def test_dimension_indices_order_the_frames_of_a_file(ninefold):
    made = volumes()
    (file,) = multiframe(made[2] + made[0] + made[1])
    for i, groups in enumerate(file.PerFrameFunctionalGroupsSequence):
        groups.FrameContentSequence = [tags(DimensionIndexValues=[i % 17, (i // 17 + 2) % 3])]
    assert_same(as_read(ninefold, export([file]))[0], SERIES)


def test_gated_spect_has_frames_and_projections_are_no_volume(ninefold, refused):
    made = [
        plane for volume in volumes(SOPClassUID=uid.NuclearMedicineImageStorage) for plane in volume
    ]
    file = made[0]
    file.set_pixel_data(np.array([plane.pixel_array for plane in made]), "MONOCHROME2", 16)
    file.SpacingBetweenSlices = decimals(SCAN.spacing[2])
    file.TimeSlotVector = np.repeat([1, 2, 3], 17).tolist()
    file.SliceVector = [*range(1, 18)] * 3
    assert_same(as_read(ninefold, export([file]))[0], SERIES)
    file.AngularViewVector = file.SliceVector
    del file.SliceVector
    assert "projections" in refused("info", export([file]))
