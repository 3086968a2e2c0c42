"""The fundus photographs of the quality check: their labels, and who is held out."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tensorflow as tf

from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Example
from fundus_tf.datasets.layouts import read_data
from fundus_tf.images.decode import read_photograph
from fundus_tf.images.field import field_mask, find_field, resample
from fundus_tf.labels.labels import ICDR_LABELS, Labels

SIDE = 384
_SHARES = {TRAIN: 0.6, VALIDATION: 0.15, TEST: 0.25}  # of the patients
# Their photographs are among the tests' hard cases.
_CHECKED = {
    "eyepacs": {22, 57, 184, 320, 326, 328, 393, 611},
    "mexico": {134, 383, 1202, 1318, 1994},
}


def listed(data: Sequence[Path]) -> pd.DataFrame:
    """`path`, `source`, `split`, `grade` (−1 if unknown), and the tables' `gradable` and `quality`.

    `is_gradable` means that a reader graded the eye, and nobody called it opaque or ungradable.
    """
    tables = []
    for folder in data:
        dataset = read_data(folder)
        examples, labels = dataset.examples + dataset.ungradable, Labels(ICDR_LABELS)
        table = pd.DataFrame(
            [(e.path.resolve(), e.source, _split(e)) for e in examples if e.masks is None],
            columns=["path", "source", "split"],
        )
        table["grade"] = labels.grades(
            labels.targets(e.labels for e in examples if e.masks is None)
        )
        given = pd.DataFrame(columns=["image"])
        if (folder / "labels.csv").exists():
            given = pd.read_csv(folder / "labels.csv")
        given.index = [(folder / name).resolve() for name in given["image"]]
        tables.append(
            table.join(given.reindex(columns=["gradable", "quality", "other"]), on="path")
        )
    table = pd.concat(tables, ignore_index=True)
    is_opaque = table["other"].astype(str).str.contains("cataract|opacity", na=False)
    return table.assign(is_gradable=(table["grade"] >= 0) & (table["gradable"] != 0) & ~is_opaque)


def field_of(path: Path, side: int = SIDE) -> tuple[np.ndarray, np.ndarray]:
    """The square that the field fills, and the field's mask.

    The retina's colours go on beyond the mask, so that no change draws the surround into it.
    """
    image, mask = (x.numpy() for x in _cropped(read_photograph(path, side).pixels, side))
    coarse = cv2.resize(np.dstack([image * mask, mask]), (48, 48), interpolation=cv2.INTER_AREA)
    coarse = cv2.GaussianBlur(coarse, (0, 0), 1.5) + 1e-3 * cv2.GaussianBlur(coarse, (0, 0), 9)
    beyond = cv2.resize(coarse[..., :3] / np.maximum(coarse[..., 3:], 1e-9), (side, side))
    return cv2.convertScaleAbs(np.where(mask > 0, image, beyond)), mask[..., 0] > 0


@tf.function(reduce_retracing=True, autograph=False)
def _cropped(pixels: tf.Tensor, side: int) -> tuple[tf.Tensor, tf.Tensor]:
    field = find_field(pixels)
    return resample(pixels, field.crop, [side, side]), field_mask(field, side)


def _split(example: Example) -> str:
    is_checked = example.patient.isdecimal() and int(example.patient) in _CHECKED.get(
        example.source, ()
    )
    if example.split == TEST or is_checked:
        return TEST
    draw = zlib.crc32(f"{example.source} {example.patient or example.path.stem}".encode()) / 2**32
    return list(_SHARES)[np.searchsorted(np.cumsum(list(_SHARES.values())), draw)]
