"""Remake the README's picture from the demo's public-domain photograph.

python docs/report_picture.py  # needs Playwright, and `chromium` on PATH
"""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from skimage.data import retina

import explain_tf
from fundus_tf.images.files import find_inputs
from fundus_tf.images.samples import with_lesions
from fundus_tf.workflows.explain import REPORT, explain

left = retina()
right = left[:, ::-1]
PHOTOGRAPHS = {
    "demo-1_left": with_lesions(left),
    "demo-1_right": right,
    "demo-2_left": left // 40,
    "demo-2_right": right,
    "demo-3_left": left,
    "demo-3_right": right,
}

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    for name, pixels in PHOTOGRAPHS.items():
        Image.fromarray(pixels).save(Path(folder, f"{name}.jpg"), quality=95)
    explain(explain_tf.load(), find_inputs(folder), Path(folder, "out"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 1150})
    page.goto(Path(folder, "out", REPORT).as_uri())
    page.click(".about > summary")
    page.screenshot(path=Path(__file__).with_name("report.jpg"), quality=85)
