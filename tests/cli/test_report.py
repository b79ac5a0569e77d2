"""report.html, driven in headless Chromium."""

import base64
import io
import json
import re
from itertools import pairwise
from pathlib import Path

import nibabel as nb
import numpy as np
import pydicom
import pytest
from clinic import series
from matplotlib.image import imread
from playwright.sync_api import expect
from volumes import Volume, load, matrix

AWKWARD_NAME = '<!--<script><b id=injected> "Zoë\'s" &amp; $(scan).nii.gz'


@pytest.fixture
def open_report(open_page):
    def visit(folder):
        page = open_page(Path(folder) / "report.html")
        expect(page.locator(".panels.chosen")).to_be_visible(timeout=30_000)
        return page

    return visit


@pytest.fixture(scope="module")
def folder(ninefold, brains, tmp_path_factory):
    made = tmp_path_factory.mktemp("report")
    (made / AWKWARD_NAME).symlink_to(brains.moving)
    ninefold("register", brains.fixed, AWKWARD_NAME, "-o", ".", cwd=made)
    return made


@pytest.fixture
def page(open_report, folder):
    return open_report(folder)


def picture(page, label="Axial, after"):
    url = page.locator(f".chosen [aria-label='{label}']").evaluate("canvas => canvas.toDataURL()")
    return 255 * imread(io.BytesIO(base64.b64decode(url.split(",")[1])))[..., :3].reshape(-1, 3)


def test_the_verdict_and_numbers_are_the_results(page, folder):
    result = json.loads((folder / "result.json").read_text())
    expect(page.locator("#verdict")).to_contain_text("Confident")
    for reason in result["reasons"]:
        expect(page.locator("#notes")).to_contain_text(reason["message"])
    shown = [
        float(text.split()[0]) for text in page.locator("#parameters td").all_inner_texts()[1:]
    ]
    expected = result["rotation_deg"] + result["translation_mm"] + result["scale"]
    assert shown == pytest.approx(expected, abs=0.0051)
    expect(page.locator("#methods")).to_contain_text(f"{result['grid']['candidates']:,} candidate")
    expect(page.locator("#run")).to_contain_text(result["device"])
    assert not re.search("undefined|NaN", page.locator("body").inner_text())


def test_file_names_stay_text(page):
    expect(page.locator("#title")).to_contain_text(AWKWARD_NAME)
    expect(page.locator("#inputs")).to_contain_text(AWKWARD_NAME)
    expect(page.locator("#injected")).to_have_count(0)


def test_modes_switch_by_mouse_and_by_key(page):
    seen = []
    for name in ["Edges", "Checkerboard", "Fusion"]:
        page.get_by_role("button", name=name).click()
        seen.append(picture(page, "Axial, before"))
    assert len({pixels.tobytes() for pixels in seen}) == 3
    for key, pixels in zip("123", seen):
        page.keyboard.press(key)
        assert (picture(page, "Axial, before") == pixels).all()


def test_fusion_is_grey_only_after_registration(page):
    page.keyboard.press("3")
    for plane in ["Axial", "Coronal", "Sagittal"]:
        before, after = (picture(page, f"{plane}, {stage}") for stage in ("before", "after"))
        assert np.ptp(after, axis=1).mean() < 3 and np.ptp(before, axis=1).mean() > 20


def test_flicker_alternates(page):
    page.keyboard.press("4")
    for scan in ["fixed", "moving"]:
        expect(page.locator("#legend")).to_contain_text(f"Now: {scan}")


def test_slices_step_by_key_and_by_mouse(page):
    middle = picture(page)
    page.keyboard.press("ArrowRight")
    assert (picture(page) != middle).any()
    page.get_by_role("button", name="Axial slice 5").click()
    assert (picture(page) == middle).all()


@pytest.mark.parametrize("width", [400, 1440])
def test_all_planes_share_one_true_scale(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    zooms = page.locator(".after .panel canvas").evaluate_all(
        "all => all.flatMap(c => [c.clientWidth / c.width, c.clientHeight / c.height])"
    )
    assert zooms == pytest.approx([zooms[0]] * 6, rel=0.02)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_narrow_screen_stacks_the_planes_and_a_wide_one_lines_them_up(page):
    def boxes(width):
        page.set_viewport_size({"width": width, "height": 900})
        return [panel.bounding_box() for panel in page.locator(".after .panel").all()]

    narrow, wide = boxes(360), boxes(1440)
    assert all(a["y"] + a["height"] <= b["y"] for a, b in pairwise(narrow))
    assert min(box["width"] for box in narrow) > 240
    assert all(a["x"] + a["width"] <= b["x"] for a, b in pairwise(wide))


def test_every_score_is_a_share_of_the_best(page, folder):
    result = json.loads((folder / "result.json").read_text())
    shares = [f"score {round(100 * r['score'] / result['score'])} %" for r in result["rivals"]]
    assert re.findall("score .*", page.locator("#poses").inner_text()) == ["score 100 %", *shares]
    for part in ("#maps .key", "#profiles svg"):
        assert all("100 %" in text for text in page.locator(part).all_text_contents())
    assert "fitness" not in page.locator("body").inner_text()


def test_the_landscape_turns(page):
    expect(page.locator("#maps svg")).to_have_count(3)
    expect(page.locator("#profiles polyline")).to_have_count(9)
    first = page.locator("#maps").inner_html()
    page.get_by_role("button", name=re.compile("y.z")).click()
    assert first != page.locator("#maps").inner_html()


def test_every_local_shift_is_drawn_from_three_sides(page, folder):
    cells = json.loads((folder / "result.json").read_text())["local_shifts"]
    assert cells
    expect(page.locator("#shifts .shift")).to_have_count(3 * len(cells))
    expect(page.locator("#millimetres")).to_contain_text("uncertain by about")


def test_each_rival_has_a_picture_and_a_pick(ninefold, open_report, eggs):
    ninefold("register", *eggs, "--dof", 6, "-o", "out", status=3)
    rivals = json.loads(Path("out/result.json").read_text())["rivals"]
    page = open_report("out")
    expect(page.locator("#verdict")).to_contain_text("Ambiguous")
    picks = [f"--pick {n + 1}" for n in range(len(rivals))]
    assert picks and page.locator(".pose code").all_inner_texts() == picks
    widths = page.locator(".pose img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) == len(rivals) + 1 and all(widths)


@pytest.mark.parametrize("dof", [3, 6, 7, 9, 12])
def test_the_options_are_listed_as_the_command_line_spells_them(ninefold, open_report, brains, dof):
    words = "--dof", dof, "--local", "--lock", "tx,tz", "--max-rotation", 0.5, "-o", "out"
    ninefold("register", brains.fixed, brains.fixed, *words, status=(0, 3))
    page = open_report("out")
    listed = " ".join(page.locator("#options > *").all_text_contents())
    assert listed == (
        f"--dof {dof} --scale-axes fixed --lock tx,tz --max-rotation 0.5 --mirror off "
        "--effort normal --local yes --metric auto"
    )
    expect(page.locator("#methods")).to_contain_text(f"{dof} degrees of freedom")


@pytest.mark.parametrize("options", ["--local", "--grid tx=900:990:4 --no-refine"])
def test_a_failed_search_without_a_full_grid(ninefold, open_report, brains, noise, options):
    ninefold("register", brains.fixed, noise, *options.split(), "-o", "out", status=3)
    expect(open_report("out").locator("#verdict")).to_contain_text("No match")


def test_no_identifier_from_a_dicom_header_reaches_an_output(ninefold, brains):
    uid = pydicom.uid.generate_uid
    private = {
        "PatientName": "Private^Name",
        "PatientID": "PrivateId",
        "PatientBirthDate": "19310417",
        "AccessionNumber": "PrivateAccession",
        "InstitutionName": "PrivateHospital",
        "SeriesDescription": "PrivateDescription",
        **{key: uid() for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")},
    }
    Path("dicom").mkdir()
    for k, plane in enumerate(np.asarray(nb.load(brains.fixed).dataobj, "u2").T):
        file = pydicom.Dataset()
        file.update(private | {"SOPClassUID": pydicom.uid.MRImageStorage, "Modality": "MR"})
        file.ImagePositionPatient, file.PixelSpacing = [98, 134, 3 * k - 72], [4, 3]
        file.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
        file.set_pixel_data(np.ascontiguousarray(plane), "MONOCHROME2", 16)
        file.save_as(f"dicom/{private['PatientID']}.{k}.dcm", enforce_file_format=True)
    extra = [
        "--out-snapshot",
        "out/s.png",
        "--out-transform",
        "out/t.lta",
        "--out-image",
        "out/i.nii",
    ]
    done = ninefold("register", "dicom", "dicom", "--local", "-o", "out", *extra)
    said = (
        done.stdout + done.stderr + "".join(p.read_text("latin-1") for p in Path("out").iterdir())
    )
    assert [value for value in private.values() if value in said] == []


def test_a_zoom_enlarges_and_a_drag_pans(page):
    canvas = page.locator(".after .panel canvas").first
    whole = canvas.bounding_box()
    page.keyboard.press("+")
    zoomed = canvas.bounding_box()
    assert zoomed["width"] == pytest.approx(2 * whole["width"], abs=1)
    x, y = whole["x"] + 100, whole["y"] + 100
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y)
    page.mouse.up()
    assert canvas.bounding_box()["x"] == pytest.approx(zoomed["x"] + 30, abs=1)
    page.locator("#zooms button").first.click()
    assert canvas.bounding_box() == pytest.approx(whole, abs=0.1)
    expect(page.locator("#windows button, #views button, #stages button")).to_have_count(0)


TITLE = 'Case <b id=injected>7</b> "}; \\'


@pytest.fixture(scope="module")
def clinical(ninefold, brains, tmp_path_factory):
    """A CT with lung in place of white matter, and a PET that lies elsewhere and is turned."""
    made = tmp_path_factory.mktemp("clinical")
    brain = load(str(brains.fixed))
    units = np.select([brain.voxels > 205, brain.voxels > 30], [-750, brain.voxels // 4], -1000)
    ct = series(str(made / "Doe_ct"), brain.holding(units.astype("i2")))
    pose = matrix((0, 0, 6), (-8, 5, 12)) @ brain.ras
    series(str(made / "Doe_pet"), Volume((units + 1000).astype("i2"), pose), "PT")
    words = "register", "Doe_ct", "Doe_pet", "--dof", 6, "--no-strict"
    words += "--fixed-series", ct[0].SeriesInstanceUID
    ninefold(*words, "-o", "plain", cwd=made)
    ninefold(*words, "--region-box=10,20,0:40,40,24", "--title", TITLE, "-o", "out", cwd=made)
    return made


def test_the_heading_is_the_title_or_else_the_modalities(open_report, clinical):
    expect(open_report(clinical / "plain").locator("#title")).to_have_text("PET moved onto CT")
    page = open_report(clinical / "out")
    expect(page.locator("#title")).to_have_text(TITLE)
    expect(page.locator("#pair")).to_contain_text("PET moved onto CT")
    expect(page.locator("#injected")).to_have_count(0)
    uid = json.loads((clinical / "out/result.json").read_text())["inputs"]["fixed"]["series"]
    assert not re.search(f"Doe_|{uid}", (clinical / "out/report.html").read_text())


def test_shifts_and_turns_are_given_as_directions(open_report, clinical):
    page = open_report(clinical / "plain")
    words = page.locator("#parameters small").all_inner_texts()
    assert words[2:6] == ["front to left", "left", "anterior", "superior"]
    pattern = r"by [\d.]+\smm left, [\d.]+\smm anterior and 1[12][\d.]+\smm superior"
    expect(page.locator("#directions")).to_contain_text(re.compile(pattern))


def test_no_direction_is_named_where_the_sides_are_unknown(ninefold, open_report, brains):
    image = nb.Nifti1Image(load(str(brains.fixed)).voxels, None)
    image.header.set_zooms((3, 4, 3))
    image.to_filename("bare.nii")
    ninefold("register", brains.fixed, "bare.nii", "--dof", 6, "-o", "out", status=(0, 3))
    page = open_report("out")
    assert not re.search("anterior|posterior", page.locator("header").inner_text())


def test_a_window_shows_the_lungs(open_report, clinical):
    page = open_report(clinical / "plain")
    page.keyboard.press("2")
    soft = picture(page)[:, 0]
    page.get_by_role("button", name="Lung").click()
    expect(page.locator("#legend")).to_contain_text("level -500, width 1400")
    lung = np.abs(picture(page)[:, 0] - 255 * (0.5 + (-750 + 500) / 1400)) < 6
    assert lung.mean() > 0.03 and np.median(soft[lung]) == 0


def test_every_slice_of_a_region_shows_its_outline_at_true_size(open_report, clinical):
    page = open_report(clinical / "out")
    sizes = "all => all.map(path => [path.getBBox().width, path.getBBox().height])"
    assert np.all(np.array(page.locator(".chosen .filmstrip .region").evaluate_all(sizes)) > 0)
    data = json.loads(page.locator("#data").text_content())["viewer"]
    for name, view in zip(("Region", "Whole scan"), data["views"], strict=True):
        page.get_by_role("button", name=name).click()
        outlines = page.locator(".chosen .after .panel .region").evaluate_all(sizes)
        in_mm = np.array(outlines) * view["planes"][0]["pixel_mm"]
        assert in_mm == pytest.approx(np.array([[30, 20], [30, 24], [20, 24]]), abs=4)


def test_the_printed_page_has_every_slice_and_a_form_but_no_controls(open_report, clinical):
    page = open_report(clinical / "out")
    page.get_by_role("textbox", name="Comments").press_sequentially("3 mm")
    expect(page.locator("#legend")).to_contain_text("outline")  # Typing has not changed the mode.
    page.emulate_media(media="print")
    expect(page.locator(".filmstrip canvas:visible")).to_have_count(2 * 3 * 9)
    expect(page.locator(".choices:visible, #print:visible, #maps:visible")).to_have_count(0)
    expect(page.locator("#review input:visible")).to_have_count(5)
    expect(page.locator("#review")).to_contain_text("3 mm")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 4


def test_a_warp_shows_with_its_grid_and_its_jacobian(ninefold, open_report, bent):
    ninefold("register", *bent, "--warp", "-o", "out")
    page = open_report("out")
    expect(page.locator("#millimetres")).to_contain_text("least Jacobian")
    page.keyboard.press("3")
    warped = np.ptp(picture(page), axis=1).mean()
    page.get_by_role("button", name="Linear").click()
    assert warped < np.ptp(picture(page), axis=1).mean() / 2
    page.get_by_role("button", name="Warped").click()

    # The lines that run across lean as the waves do, by about a twelfth.
    page.keyboard.press("5")
    plane = json.loads(page.locator("#data").text_content())["viewer"]["views"][0]["planes"][0]
    path = page.locator(".after .panel .bent").first.get_attribute("d")
    ends = np.array(re.findall(r"[-\d.]+", path), float).reshape(-1, 2, 2) * plane["pixel_mm"]
    steps = np.abs(ends[:, 1] - ends[:, 0])
    steps = steps[steps[:, 0] > 2 * steps[:, 1]]
    assert 0.03 < steps[:, 1].sum() / steps[:, 0].sum() < 0.12

    grey = picture(page)
    page.keyboard.press("6")
    assert np.ptp(grey, axis=1).max() == 0 and np.ptp(picture(page), axis=1).max() > 20
    expect(page.locator("#jacobian-key")).to_be_visible()
