"""How fast the report opens and searches in Chromium, at 1,000 and 5,000 photographs.

    python -m experiments worklist

About a minute, and 1.5 GB of temporary files. It needs Playwright and `chromium` on PATH.
The probabilities are random, and every card is that of the demo's photograph with lesions.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright
from skimage.data import retina

import explain_tf
from fundus_tf.datasets.owners import owner_by_name
from fundus_tf.images.samples import with_lesions
from fundus_tf.inference.patients import find_patients
from fundus_tf.inference.predictor import Predictor
from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.report.cards import card
from fundus_tf.report.pages import Page
from fundus_tf.report.screening import write_report

_COUNTS, _TURNS = (1_000, 5_000), 20
_CARDS = 30  # on one page
_FULL = "count => document.querySelectorAll('.card').length === count"


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    model = explain_tf.load()
    one_card = card(Predictor(model).explain(with_lesions(retina())))
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            report = _write(model, one_card, count, Path(folder))
            yield {"photographs": count, "page_mb": report.stat().st_size / 1e6, **_browse(report)}


def _write(model: LesionModel, one_card: str, count: int, out: Path) -> Path:
    names = [f"P{n // 2:04}_{('left', 'right')[n % 2]}.jpg" for n in range(count)]
    found = np.random.default_rng(0).random((count, len(model.settings.labels)), np.float32)
    table = predictions_table(names, [Graded(row) for row in found.cumprod(1)], model.settings)
    patients = find_patients(table, list(map(owner_by_name, names)), model.settings)
    page = Page(out, "report.html", "measured")
    with page.collecting():
        for number in range(count):
            page.add(number, one_card)
        write_report(page, model, patients, notes=())
    return out / "report.html"


def _browse(report: Path) -> dict[str, float]:
    """Each time runs until every card of the page is there."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)

        def heap() -> float:
            tools.send("HeapProfiler.collectGarbage")
            used = tools.send("Runtime.getHeapUsage")
            return (used["usedSize"] + used["embedderHeapUsedSize"]) / 1e6

        tools.send("Performance.enable")
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_function(_FULL, arg=_CARDS)
        opened = time.perf_counter() - started
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        first_heap = heap()
        for _ in range(_TURNS):
            page.click("#next" if page.is_enabled("#next") else "#previous")
            page.wait_for_function(_FULL, arg=_CARDS)
        last_heap, started = heap(), time.perf_counter()
        page.fill("[type=search]", "P0123")
        page.wait_for_function(_FULL, arg=2)
        return {
            "open_s": opened,
            "open_cpu_s": metrics["ProcessTime"],
            "search_s": time.perf_counter() - started,
            "heap_mb": first_heap,
            f"heap_mb_after_{_TURNS}_pages": last_heap,
        }
