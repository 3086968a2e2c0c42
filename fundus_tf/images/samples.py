"""The demo's photographs."""

from pathlib import Path

import cv2
import numpy as np
from skimage.data import retina

from fundus_tf.utils.writing import atomic

_HAEMORRHAGE, _EXUDATE = (
    (0.72, 0.42, 0.5),
    (1.15, 1.9, 1.35),
)  # what each does to red, green and blue


def write_samples(folder: Path) -> None:
    """scikit-image's public-domain retina (Mikael Häggström), and a copy with painted lesions."""
    healthy = retina()
    for name, pixels in (
        ("retina", healthy),
        ("retina-with-generated-lesions", with_lesions(healthy)),
    ):
        with atomic(folder / f"{name}.jpg") as partial:
            partial.write_bytes(cv2.imencode(".jpg", pixels[..., ::-1])[1])


def with_lesions(photograph: np.ndarray, seed: int = 0) -> np.ndarray:
    """Blots like haemorrhages, dots like microaneurysms, and two clusters like hard exudates."""
    random, side = np.random.default_rng(seed), len(photograph)
    blots, dots = random.uniform(0.28, 0.78, (9, 2)), random.uniform(0.28, 0.78, (14, 2))
    flecks = np.concatenate(
        [random.normal(at, 0.025, (14, 2)) for at in ((0.64, 0.42), (0.56, 0.64))]
    )
    painted = photograph.astype(np.float32)
    for centres, radius, tint in (
        (blots, 0.008, _HAEMORRHAGE),
        (dots, 0.003, _HAEMORRHAGE),
        (flecks, 0.003, _EXUDATE),
    ):
        cover = np.zeros(photograph.shape[:2], np.float32)
        for centre in np.repeat(centres, 4, axis=0):  # overlapping discs make ragged shapes
            x, y = (side * random.normal(centre, radius / 2)).astype(int).tolist()
            cv2.circle(cover, (x, y), round(side * radius * random.uniform(0.6, 1.1)), 1.0, -1)
        painted *= 1 + cv2.GaussianBlur(cover, (0, 0), side * radius / 3)[..., None] * (
            np.array(tint) - 1
        )
    return painted.clip(0, 255).astype(np.uint8)
