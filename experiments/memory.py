"""Peak memory of `train`, `predict` and `explain` at 2,500 and 25,000 photographs.

    python -m experiments memory

About 10 minutes on 2 cores. docs/speed.md has the results. The pictures are generated, and the
network is a small one at 128 px, so that the data's share of the memory shows: held in
memory, 25,000 prepared images would take 1,200 MB.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from experiments.speed.harness import time_command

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
