"""How often the shipped EyeWeS model's strongest patch holds a microaneurysm, beside chance.

    python -m experiments pointing --data E_OPHTHA

Under a minute. The model card has the results.
At twice the size the same weights see a larger input.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np

import eyewes_tf
from fundus_tf.backbones.networks import at_size
from fundus_tf.datasets.layouts import read_data
from fundus_tf.datasets.masks import masks_on_grid
from fundus_tf.metrics.image_level import with_intervals

_NEAR = 1 / 32  # of the field's diameter: 14 px at 448


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    shipped = eyewes_tf.load()
    examples = [e for e in read_data(data).examples if e.masks and e.masks["microaneurysms"]]
    for size in (shipped.image_size, 2 * shipped.image_size):
        model = _resized(shipped, size)
        patch, near = int(model.field.size.max()), int(_NEAR * size)
        windows = {
            f"the whole patch ({patch} px)": np.ones((patch, patch), np.uint8),
            f"within {near} px of its centre": cv2.getStructuringElement(
                cv2.MORPH_ELLIPSE, (2 * near + 1,) * 2
            ),
        }
        found: dict[str, list[tuple[bool, float]]] = {name: [] for name in windows}
        for example in examples:
            result = model.explain(example.path)
            masks = masks_on_grid(example.masks or {}, result.photograph, result.crop, size, 0)
            x, y = (result.positions[0] * size).astype(int).clip(0, size - 1)
            # Chance is a centre drawn at random from the field of view.
            disc = cv2.circle(np.zeros((size, size), np.uint8), (size // 2,) * 2, size // 2, 1, -1)
            for name, window in windows.items():
                holds = cv2.dilate(masks["microaneurysms"].astype(np.uint8), window)
                found[name].append((holds[y, x], holds[disc > 0].mean()))
        for name, outcomes in found.items():
            hits, chance = np.transpose(outcomes)
            rate = with_intervals(
                lambda weights, hits=hits: {"hits": np.average(hits, weights=weights)},  # type: ignore[misc]
                np.array([example.patient for example in examples]),
            )["hits"]
            yield {
                "size": size,
                "window": name,
                "photographs": len(hits),
                **rate,
                "chance": chance.mean(),
            }


def _resized(model: Any, size: int) -> eyewes_tf.EyeWeS:
    features = at_size(model.features, size)
    head = keras.Sequential([keras.Input(features.output_shape[1:]), *model.head.layers])
    return eyewes_tf.EyeWeS(networks=(features, head), preparation=model.settings.preparation)
