import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from fundus_tf.images.files import find_inputs
from fundus_tf.report import pages, pictures
from fundus_tf.workflows.explain import explain
from tests.pictures import other_eye, save, tiny_explain

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()


def test_the_report_in_a_browser(page, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PER_PAGE", 3)
    for number in range(4):
        save(tmp_path / "in" / f"{number}{HOSTILE}.png", other_eye(number))
    (tmp_path / "in/broken.jpg").touch()
    model = tiny_explain()
    model.configure(keywords=[HOSTILE, "exudates"])
    table = explain(model, find_inputs(tmp_path / "in"), tmp_path / "out").dropna()
    severity = table.assign(total=table.filter(like="p_").sum(axis=1))
    worst_first = severity.sort_values(["grade", "total"], ascending=False)["image"].tolist()

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator(".worklist .name").all_inner_texts() == worst_first[:3]
    assert page.locator(".card h2").all_inner_texts() == worst_first[:3]
    assert "not a medical device" in page.inner_text(".notice")
    assert "broken.jpg" in page.inner_text(".not-graded")
    assert HOSTILE in page.inner_text(".rules")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 1)")

    card = page.locator(".card").first
    before = card.locator(".photograph").screenshot()
    card.get_by_label("exudates").uncheck()
    assert card.locator(".photograph").screenshot() != before

    page.click(".pages a")
    assert page.locator(".card h2").all_inner_texts() == worst_first[3:]
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_a_result_shows_itself_in_a_notebook(page, tmp_path):
    result = tiny_explain().explain(save(tmp_path / "eye.png", other_eye(0)))
    page.set_content(result._repr_html_())
    assert (
        page.frame_locator("iframe").locator(".sentences li").all_inner_texts() == result.sentences
    )


def test_lightness_shows_the_foreground_and_hue_the_map():
    maps = np.float32([[[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]])
    code = pictures.colour_code(maps, tiny_explain().settings)
    lab = cv2.cvtColor(code.astype("f") / 255, cv2.COLOR_RGB2Lab)[0]
    np.testing.assert_allclose(lab[:, 0], [0, 35, 70, 70], atol=4)
    assert lab[1, 1:] @ lab[2, 1:] > 0 > lab[2, 1:] @ lab[3, 1:]
