import datetime
import io
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.images.files import find_inputs
from fundus_tf.labels.labels import ICDR_LABELS, at_least
from fundus_tf.report import pages
from fundus_tf.report.pages import Page, Sheet
from fundus_tf.workflows.evaluate import evaluate
from fundus_tf.workflows.explain import explain
from tests.pictures import save
from tests.spots import MODERATE, SEVERE, spot_explain, spot_eyewes, spotted

HOSTILE = "<img src=x onerror=alert(1)>'\"{{7*7}}<!--<script>"
LONG = "W" * 60
ZOOM = "viewer => viewer.panzoom.getScale()"


@pytest.fixture(scope="module", params=[spot_explain, spot_eyewes])
def day(request, tmp_path_factory):
    """Five patients. The last few cards don't fit in the page."""
    folder, model = tmp_path_factory.mktemp("day"), request.param()
    model.configure(keywords=[f"</script>{HOSTILE}", "blots"][: len(model.settings.keywords)])
    eyes = {
        "Zoë_left": spotted(SEVERE),
        "Zoë_right": spotted(),
        f"{HOSTILE}_right": spotted((0, 0, 200)),
        "dark_left": spotted() // 40,
        "dark_right": spotted(),
        f"{LONG}_left": spotted(),
        **{f"many_{eye}_{n}": spotted() for eye in ("left", "right") for n in (1, 2)},
    }
    for name, pixels in eyes.items():
        save(folder / "in" / f"{name}.png", pixels)
    (folder / "in" / f"{HOSTILE}_left.png").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "EMBEDDED_BYTES", 60_000)
        explain(model, find_inputs(folder / "in"), folder / "out", per_eye=True)
    patients = pd.read_csv(folder / "out/patients.csv")
    return SimpleNamespace(model=model, out=folder / "out", patients=patients)


@pytest.fixture
def report(page, day):
    page.goto((day.out / "report.html").as_uri())
    expect(page.locator(".card")).to_have_count(11)
    return page


def titles(page):
    return page.locator(".sheet h2 span.name")


def printed(page, paper="A4"):
    sheets = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
    return [" ".join(sheet.extract_text().split()) for sheet in sheets]


def test_each_patient_has_a_decision_and_its_reason_under_the_rule(report, day):
    assert titles(report).all_inner_texts() == day.patients["patient"].tolist()
    assert report.locator(".sheet h2 .badge").all_inner_texts() == day.patients["decision"].tolist()
    assert report.locator(".reason").all_inner_texts() == day.patients["reason"].tolist()
    for name, count in day.patients["decision"].value_counts().items():
        assert report.inner_text(f"[data-group={name}] b") == str(count)
    text, has_grades = report.inner_text("body"), day.model.settings.labels.is_icdr
    assert "referral cut-off of 0.10" in report.inner_text("#rule")
    assert f"{day.model.method_name} model {day.model.identity()[:8]}" in text
    assert datetime.date.fromisoformat(report.inner_text(".stamp")[:10]).year > 2020
    assert "glaucoma" in text and "not a medical device" in text
    assert ("gives no grades" not in text) == ("urgent" in report.inner_text("nav")) == has_grades
    assert "worst first" not in text


def test_users_text_stays_text(report):
    assert HOSTILE in titles(report).all_inner_texts()
    assert f"</script>{HOSTILE}" in report.locator(".evidence").last.inner_text()
    assert report.locator("img[src=x]").count() == 0


def test_the_evidence_adds_up_to_each_verdict(report):
    for table in report.locator(".evidence").all():
        parts, (total,), (needed,), (verdict,) = (
            [row.locator("td").all_inner_texts() for row in table.locator(f".{kind}").all()]
            for kind in ("part", "total", "needed", "verdict")
        )
        total, needed = np.array(total, float), np.array(needed, float)
        assert np.array(parts, float).sum(0) == pytest.approx(total, abs=1e-9)
        assert np.where(total >= needed, "yes", "no").tolist() == verdict


def test_search_and_filters_find_who_must_be_photographed_again(report):
    report.click("[data-group=retake]")
    expect(titles(report)).to_have_text([HOSTILE, "dark"])
    expect(report.locator(".refused")).to_contain_text(["damaged file", "too dark"])
    report.wait_for_function("() => document.querySelector('.thumbnail').naturalWidth > 1")
    report.click("[data-group=retake]")
    report.keyboard.press("/")
    report.keyboard.type("ZOE")
    expect(titles(report)).to_have_text(["Zoë"])
    report.fill("[type=search]", "nobody")
    expect(report.get_by_role("status").first).to_have_text("0 patients")


def test_an_eye_is_checked_from_the_keyboard(report):
    viewer, press = report.locator("lesion-viewer").nth(1), report.keyboard.press
    press("j")
    expect(report.locator(".sheet").first).to_be_focused()
    for _ in range(40):
        if report.locator(".frame:focus").get_by_alt_text("Zoë_left").count() == 0:
            press("Tab")
    expect(viewer.locator(".frame")).to_be_focused()
    expect(viewer.locator(".marks")).to_be_visible()
    press("p")
    expect(viewer.locator(".marks")).to_be_hidden()
    press("m")
    expect(viewer.locator(".maps")).to_be_visible()
    press("m")

    press("n")
    expect(viewer).to_have_class("zoomed")
    frame, line = (viewer.locator(part).bounding_box() for part in (".frame", "path.line"))
    for start, length in (("x", "width"), ("y", "height")):
        middle = frame[start] + frame[length] / 2
        assert line[start] + line[length] / 2 == pytest.approx(middle, abs=frame[length] / 10)
    press("ArrowRight")
    assert viewer.evaluate("viewer => viewer.panzoom.getPan().x") < -0.11 * frame["width"]
    press("0")
    assert viewer.evaluate(ZOOM) == 1
    press("j")
    expect(report.locator(".sheet").nth(1)).to_be_focused()
    press("k")
    expect(report.locator(".sheet").first).to_be_focused()


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_it_fits_the_screen_and_works_by_pointer(report, width):
    report.set_viewport_size({"width": width, "height": 800})
    report.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert report.evaluate("document.documentElement.scrollWidth") <= width
    card = report.locator(".card").nth(1)
    card.locator(".frame").click()
    expect(card.locator("lesion-viewer")).to_have_class("zoomed")
    card.get_by_label("Fit the whole").click()
    assert card.locator("lesion-viewer").evaluate(ZOOM) == 1
    card.locator(".close-ups button").first.click()
    expect(card.locator("output")).to_contain_text("Strongest point")
    card.get_by_role("checkbox").last.uncheck()
    expect(card.locator("path.line")).to_be_hidden()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_patient_prints_on_a_sheet_of_their_own(report, day, paper):
    stamp, sheets = report.inner_text(".stamp"), printed(report, paper)
    assert len(sheets) == len(day.patients) and "5 of 5" in sheets[-1]
    for text, patient in zip(sheets, day.patients.itertuples(), strict=True):
        assert patient.patient[:12] in text and patient.decision in text
        assert stamp in text and "not a medical device" in text and "glaucoma" in text


def test_one_patient_prints_alone(report):
    report.evaluate("window.print = () => {}")
    report.locator(".sheet", has_text="dark_left").get_by_role("button", name="Print").click()
    (sheet,) = printed(report)
    assert "dark_left" in sheet


def test_a_page_without_its_folder_says_what_is_missing(page, day, tmp_path):
    shutil.copy(day.out / "report.html", tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".slot").last).to_contain_text("Keep the folder report beside this page")
    expect(page.locator(".slot").first).to_contain_text("Zoë_right")


def test_a_long_list_is_searched_and_printed_across_its_pages(page, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "EMBEDDED_BYTES", 500)
    written, groups = Page(tmp_path, "report.html", "run"), {"refer": "refer", "routine": "routine"}
    sheets = [
        Sheet(f"P{299 - n}", "", "refer" if n < 30 else "routine", "", [(n, f"{n}.jpg", "")])
        for n in range(300)
    ]
    with written.collecting():
        for n in range(300):
            written.add(n, f'<article class="card">card {n}</article>')
        written.write(spot_eyewes(), sheets, title="Many", unit="patients", groups=groups)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".card")).to_have_text([f"card {n}" for n in range(15)])
    page.click("#next")
    expect(page.locator(".card")).to_have_text([f"card {n}" for n in range(15, 30)])
    page.fill("[type=search]", "p2")
    expect(page.locator(".card").first).to_have_text("card 297")  # the exact match comes first

    page.fill("[type=search]", "")
    page.click("[data-group=refer]")
    page.evaluate("() => { window.print = () => document.body.classList.add('printing') }")
    page.get_by_text("Print all").click()
    expect(page.locator("body")).to_have_class("printing")
    assert [re.search(r"card (\d+)", text)[1] for text in printed(page)] == [*map(str, range(30))]


def test_disagreements_are_listed_and_shown_worst_first(page, tmp_path):
    eyes = {"agrees": (2, MODERATE), "high": (0, MODERATE), "low": (3, MODERATE), "miss": (4, None)}
    examples = [
        Example(save(tmp_path / f"{name}.png", spotted(colour)), at_least(ICDR_LABELS, grade), "s")
        for name, (grade, colour) in eyes.items()
    ]
    figures = evaluate(spot_explain(), Dataset(examples), tmp_path / "out", faithfulness=False)
    assert "faithfulness" not in figures["s"]
    table = pd.read_csv(tmp_path / "out/disagreements.csv")
    assert table[["kind", "steps", "labelled", "predicted"]].to_numpy().tolist() == [
        ["missed", 4, "PDR", "no apparent DR"],
        ["too high", 2, "no apparent DR", "moderate NPDR"],
        ["too low", 1, "severe NPDR", "moderate NPDR"],
    ]
    page.goto((tmp_path / "out/disagreements.html").as_uri())
    expect(titles(page)).to_have_text(["miss.png", "high.png", "low.png"])
    expect(page.locator(".photograph")).to_have_count(3)


def test_a_result_shows_itself_in_a_notebook(page):
    result = spot_explain().explain(spotted(MODERATE))
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".sentences li")).to_have_text(result.sentences)
    frame.get_by_role("button", name="Next finding").click()
    expect(frame.locator("output")).to_have_text("1 of 1: dots")
