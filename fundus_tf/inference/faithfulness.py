"""Whether the maps show what the grade rests on: remove the marked pixels, and grade again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from fundus_tf.datasets.examples import Example
from fundus_tf.images.prepare import Preparation
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.metrics.image_level import with_intervals
from fundus_tf.metrics.pixel_level import marked_pixels

_SAMPLE = 100  # photographs of each kind; each diseased one costs five passes of the network
_PLACES = ("marked", "random", "grad_cam")


def faithfulness(
    predictor: Predictor, diseased: Sequence[Example], healthy: Sequence[Example]
) -> dict[str, Any]:
    """For photographs that the model calls diseased, and photographs that are labelled healthy."""

    def area(example: Example) -> dict[str, float]:
        return {"area": marked_pixels(predictor.explain(example.path).maps).mean()}

    falls = partial(_falls, predictor)
    figures = {}
    for name, work, examples in (("removal", falls, diseased), ("healthy", area, healthy)):
        if sample := examples[:: -(-len(examples) // _SAMPLE) or 1]:
            rows = [row for _, row in each_photograph(work, sample, "Testing the maps") if row]
            figures[name] = {"photographs": len(rows), **_means(rows)}
    return figures


def _falls(predictor: Predictor, example: Example) -> dict[str, float]:
    """The fall of the deciding label's probability, for one area removed in three places."""
    model, result = predictor.model, predictor.explain(example.path)
    image = result.image
    in_field = (image != model.preparation.fill).any(-1)
    marked = marked_pixels(result.maps)
    # Smooth noise gives spots of about a lesion's size; single pixels would be too easy a rival.
    noise = np.random.default_rng(int(image.sum())).random(marked.shape, np.float32)
    rivals = (
        cv2.GaussianBlur(noise, (0, 0), len(image) / 150),
        model.traced("grad_cam")(image[None].astype(np.float32)).numpy()[0],
    )
    areas = [marked, *(_highest(np.where(in_field, r, -1), marked.sum()) for r in rivals)]

    plain = _without_detail(image, model.preparation)
    label = result.deciding_label
    after = [predictor.score(np.where(area[..., None], plain, image))[1][label] for area in areas]
    falls = {
        f"fall_{k}": result.probabilities[label] - p for k, p in zip(_PLACES, after, strict=True)
    }
    return {"probability": result.probabilities[label], "area": marked.mean(), **falls}


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    chosen = np.zeros(values.shape, bool)
    chosen.flat[np.argpartition(-values, max(count - 1, 0), axis=None)[:count]] = True
    return chosen


def _without_detail(image: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Plain retina where the background was subtracted, and otherwise the local median."""
    if preparation.is_signed:
        return np.full_like(image, preparation.fill)
    return cv2.medianBlur(image, min(len(image) // 8 * 2 + 1, 255))


def _means(rows: list[dict[str, float]]) -> dict[str, Any]:
    values = np.array([list(row.values()) for row in rows], float)
    return with_intervals(
        lambda weights: dict(zip(rows[0], np.average(values, 0, weights), strict=True)),
        np.arange(len(rows)),
    )
