"""Pictures of no retina: everyday ones, and drawn ones that come closer to a fundus."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from experiments.quality.photographs import SIDE
from experiments.quality.spoiling import smooth_noise


def no_retina(pictures: Sequence[np.ndarray], random: Generator) -> np.ndarray:
    """A square of floats. Half have a fundus' colours, so that colour alone can't decide."""
    kind = random.random()
    if kind < 0.6:
        image = _part_of(pictures[int(random.integers(len(pictures)))], random)
    else:
        image = (_outer_eye if kind < 0.8 else _clutter)(random)
    if random.random() < 0.5:
        own = np.maximum(image.mean((0, 1)), 1)
        tint = random.uniform(90, 220) * np.cumprod(random.uniform((1, 0.35, 0.1), (1, 0.9, 0.9)))
        image = tint * (1 + random.uniform(0.2, 1) * (image / own - 1))
    return image.astype(np.float32)


def _part_of(picture: np.ndarray, random: Generator) -> np.ndarray:
    side = int(min(picture.shape[:2]) * random.uniform(0.3, 1)) + 1
    top, left = random.integers(0, np.maximum(np.array(picture.shape[:2]) - side, 1))
    part = np.rot90(picture[top : top + side, left : left + side], int(random.integers(4)))
    return cv2.resize(part, (SIDE, SIDE))


def _clutter(random: Generator) -> np.ndarray:
    """Blotches, with discs, lines and boxes on them."""
    layers = [smooth_noise(random, int(2 ** random.uniform(1, 8)), SIDE) for _ in range(3)]
    image = random.uniform(20, 250, 3) + np.dstack(layers) @ random.normal(0, 14, (3, 3))
    for _ in range(int(2 ** random.uniform(0, 6))):
        at, to = random.integers(0, SIDE, (2, 2)).tolist()
        colour, size = random.uniform(0, 255, 3).tolist(), int(2 ** random.uniform(0, 6))
        match random.integers(3):
            case 0:
                cv2.circle(image, at, size, colour, -1)
            case 1:
                cv2.line(image, at, to, colour, 1 + size // 12)
            case _:
                cv2.rectangle(image, at, to, colour, 1 + size // 12)
    return image


def _outer_eye(random: Generator) -> np.ndarray:
    """What a fundus camera sees from too far away: lids, lashes, an iris and a pupil."""

    def textured(colour: np.ndarray, depth: float) -> np.ndarray:
        grain = smooth_noise(random, 4, SIDE) + 0.4 * smooth_noise(random, 90, SIDE)
        return colour * (1 + depth * grain[..., None])

    centre, radius = random.normal(SIDE / 2, SIDE / 12, 2), SIDE * random.uniform(0.1, 0.4)
    y, x = np.ogrid[:SIDE, :SIDE]
    across, down = (x - centre[0]) / radius, (y - centre[1]) / radius
    distance = np.hypot(across + random.normal(0, 0.3), down)[..., None]
    skin = random.uniform(70, 240) * np.cumprod(random.uniform((1, 0.55, 0.5), (1, 0.9, 1)))
    image = textured(np.minimum(skin + random.uniform(20, 120), 250), 0.05)
    image = np.where(distance < 1, textured(skin * random.uniform(0.1, 0.7, 3), 0.2), image)
    pupil = random.uniform(0, 1) ** 2 * np.array([255, 140, 50])  # it may glow red
    image = np.where(distance < random.uniform(0.25, 0.8), pupil, image)
    lid = random.uniform(0.5, 1.2) * (1 - (across / random.uniform(2, 3)) ** 2)
    image = np.where((np.abs(down) > lid)[..., None], textured(skin, 0.1), image)
    for column in random.integers(0, SIDE, random.integers(10, 120)):
        root = np.array([column, centre[1] + random.choice([-1, -1, 1]) * radius * lid[0, column]])
        tip = root + random.normal((0, np.sign(root[1] - centre[1]) * radius / 3), radius / 7)
        cv2.line(image, root.astype(int), tip.astype(int), (skin / 6).tolist(), 1)
    for at in random.normal(centre, radius / 3, (random.integers(4), 2)):
        cv2.circle(image, at.astype(int), int(random.integers(2, 10)), (255, 255, 255), -1)
    return cv2.GaussianBlur(image, (0, 0), random.uniform(0.5, 4))
