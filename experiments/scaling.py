"""The time of each interface from 1 to 1,000 photographs.

    python -m experiments scaling --data ODIR

The machine must be otherwise idle.
"""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from skimage.data import retina

import explain_tf
from experiments.speed.harness import time_command
from fundus_tf.datasets.cache import cached
from fundus_tf.datasets.duplicates import duplicate_pairs
from fundus_tf.datasets.examples import Dataset
from fundus_tf.datasets.layouts import read_data
from fundus_tf.metrics.pixel_level import histograms, pixel_metrics

_COUNTS = (1, 100, 1000)


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    model, examples = explain_tf.load(), read_data(data).examples
    # A refusal is quick, so a job of one photograph must not be one.
    examples = list(itertools.dropwhile(lambda e: model.grade(e.path).status[0] != "ok", examples))
    paths = [example.path for example in examples]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        served = tf.saved_model.load(model.export_for_serving(scratch / "serving"))

        def request(batch: Sequence[Path]) -> None:
            files = tf.constant([path.read_bytes() for path in batch])
            served.signatures["serving_default"](image_bytes=files)

        def serve(callers: int, batch: int, count: int) -> None:
            with ThreadPoolExecutor(callers) as pool:
                list(pool.map(request, itertools.batched(paths[:count], batch, strict=False)))

        def explain_arrays(count: int) -> list[list[str]]:
            return [model.explain(array).sentences for _ in range(count)]

        def predict(count: int) -> None:
            time_command("explain", "predict", *paths[:count], "--out", scratch / f"predict{count}")

        def calibrate(count: int) -> None:
            explain_tf.calibrate(model, Dataset(examples[:count]), split="all")

        def augment(recipe: str, count: int) -> None:
            cv2.setNumThreads(1)
            for seed in range(count):
                explain_tf.RECIPES[recipe].augmentation(entry.image(), 128, seed)
            cv2.setNumThreads(-1)

        array = retina()
        request(paths[:1])
        explain_arrays(1)
        (entry,) = cached(paths[:1], model.preparation, scratch / "first")
        augment("fast", 1)
        jobs: dict[str, Callable[[int], Any]] = {
            "cache building": lambda n: cached(paths[:n], model.preparation, scratch / f"cache{n}"),
            "evaluate": lambda n: explain_tf.evaluate(
                model, Dataset(examples[:n]), scratch / str(n), split="all"
            ),
            "SavedModel, one caller": partial(serve, 1, 1),
            "SavedModel, four callers": partial(serve, 4, 1),
            "SavedModel, batches of 8": partial(serve, 1, 8),
            "loading and augmenting on one core, paper": partial(augment, "paper"),
            "loading and augmenting on one core, fast": partial(augment, "fast"),
        }
        sized = [(work, job, n) for work, job in jobs.items() for n in _COUNTS]
        sized += [("explain-tf predict", predict, n) for n in (1, 20, 60, 127, 1000)]
        sized += [("calibrate", calibrate, 500)]
        sized = [(work, job, min(n, len(paths))) for work, job, n in sized]
        sized += [
            ("model.explain on an array of 2 megapixels", explain_arrays, 50),
            ("pixel metrics, 448 px", _pixel_metrics, 50),
            ("finding copies", _copies, 100_000),
        ]
        for work, job, count in sized:
            if only in work:
                started = time.perf_counter()
                job(count)
                seconds = time.perf_counter() - started
                yield {
                    "work": work,
                    "photographs": count,
                    "seconds": seconds,
                    "per_second": count / seconds,
                }


def _pixel_metrics(count: int) -> None:
    random = np.random.default_rng(0)
    maps = random.dirichlet([20, 1, 1, 1, 1, 1], (448, 448)).astype(np.float32)
    masks = {str(lesion): random.random((448, 448)) < 0.01 for lesion in range(4)}
    pixel_metrics([histograms(maps, masks) for _ in range(count)], list("abcde"))


def _copies(count: int) -> None:
    duplicate_pairs(np.random.default_rng(0).integers(-127, 128, (count, 1024), np.int8))
