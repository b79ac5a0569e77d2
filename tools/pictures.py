"""Renews the manual's pictures from the last ./run demo: pictures.py CHROMIUM."""

import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
DEMO, PICTURES = ROOT / "build/demo", ROOT / "docs/pictures"


def main() -> None:
    shutil.copy(DEMO / "snapshot.png", PICTURES)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(sys.argv[1]))
        page = browser.new_page(viewport={"width": 1200, "height": 762})
        page.goto((DEMO / "aligned/report.html").as_uri())
        page.wait_for_selector(".filmstrip")
        page.screenshot(path=PICTURES / "report.png")
        for section in ["rivals", "landscape", "sharpness"]:
            page.locator(f"#{section}").screenshot(path=PICTURES / f"{section}.png")
    for path in PICTURES.glob("*.png"):  # A palette keeps the repository small.
        Image.open(path).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(path)


if __name__ == "__main__":
    main()
