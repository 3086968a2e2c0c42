"""Peak memory of the verbs by the number of photographs, of the paper's network, and of a study.

    python -m experiments memory --data ODIR

About 40 minutes on 2 cores. docs/speed.md has the results. The verbs get generated pictures and a
small network at 128 px, so that the data's share of the memory shows: held in memory, 25,000
prepared images would take 1,200 MB. The study needs --data, of which it takes 40 photographs.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from experiments.speed.harness import time_command, time_python
from experiments.study.data import grade_of
from experiments.study.gallery import spread
from fundus_tf.datasets.layouts import read_data
from fundus_tf.utils.writing import write_table

_COUNTS, _SIZE = (2_500, 25_000), 128
_SMALL_MODEL = {
    "backbone": "mobilenet_v3_small",
    "cut": "expanded_conv_3_project_bn",
    "weights": "none",
    "preparation": "plain",
    "image_size": _SIZE,
    "batch_size": 32,
}


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    if data and only in "study":
        yield from _study(data)
    if only not in ("study", "paper"):
        yield from _verbs(only)
    if only in "paper":
        yield from _paper_recipe()


def _paper_recipe() -> Iterator[dict[str, Any]]:
    """ExplAIn's B5 in float32, as on a GPU. The peak includes Python and TensorFlow."""
    os.environ["FUNDUS_FLOAT32"] = "1"
    with tempfile.TemporaryDirectory() as name:
        _generate(pictures := Path(name, "pictures"), 20)
        for size in (1, 2):
            settings = ("weights=none", "preparation=plain", f"micro_batch_size={size}")
            options = ("--recipe=paper", "--epochs=1", *(f"--set={s}" for s in settings))
            timing = time_command("explain", "train", pictures, f"--out={name}/{size}", *options)
            yield {
                "verb": "train, paper recipe",
                "micro_batch_size": size,
                "seconds": timing.seconds,
                "peak_mb": round(timing.megabytes),
            }


def _study(data: list[Path]) -> Iterator[dict[str, Any]]:
    """One small run for each seed. The peak is that of the largest process, the command's too."""
    examples = spread(read_data(data).examples, 40)
    table = pd.DataFrame({"image": e.path.absolute(), "grade": grade_of(e)} for e in examples)
    settings = [f"--set={setting}" for setting in ("epochs=1", "image_size=96", "weights=none")]
    for runs in (1, 20):
        with tempfile.TemporaryDirectory() as name:
            write_table(
                labels := Path(name, "labels.csv"), table.assign(source=["ODIR", "IDRiD"] * 20)
            )
            options = ("--data", labels, "--out", Path(name, "out"), "--seeds", runs, *settings)
            timing = time_python("-m", "experiments", "eyewes_figure3", "--scale=short", *options)
        yield {
            "verb": "study",
            "runs": runs,
            "seconds": timing.seconds,
            "peak_mb": round(timing.megabytes),
        }


def _verbs(only: str) -> Iterator[dict[str, Any]]:
    settings = [f"--set={name}={value}" for name, value in _SMALL_MODEL.items()]
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as name:
            pictures, model, out = (Path(name, part) for part in ("pictures", "run", "out"))
            _generate(pictures, count)
            commands = {
                "train": ("--out", model, "--recipe=paper", "--epochs=1", *settings),
                "predict": ("--out", out, "--model", model),
                "explain": ("--out", out, "--model", model),
            }
            for verb, options in commands.items():
                if verb == "train" or only in verb:
                    timing = time_command("eyewes", verb, pictures, *options)
                    row = {"verb": verb, "photographs": count, "seconds": timing.seconds}
                    row["peak_mb"] = round(timing.megabytes)
                    if verb == "explain":
                        row["report_kb"] = (out / "report.html").stat().st_size // 1024
                    yield row


def _generate(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / str(number % 5) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            str(path), cv2.resize(random.integers(0, 256, (24, 24, 3), np.uint8), (_SIZE, _SIZE))
        )
