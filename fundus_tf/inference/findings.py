"""The separate lesions that the maps mark."""

from typing import NamedTuple

import cv2
import numpy as np

from fundus_tf.metrics.pixel_level import marked_pixels

FINDING_COLUMNS = ("image", "lesion", "x", "y", "area", "probability")


class Areas(NamedTuple):
    """The K connected areas of marked pixels, in the frame of the maps."""

    kinds: np.ndarray  # [K], the foreground map that is strongest in each, from 0
    positions: np.ndarray  # [K, 2], (x, y) in fractions: the area's pixel nearest to its centre
    shares: np.ndarray  # [K], of all the pixels
    probabilities: np.ndarray  # [K], the highest of any lesion
    painted: np.ndarray  # [size, size]: each area's kind + 1, and 0 around them


def marked_areas(maps: np.ndarray) -> Areas:
    """From `[size, size, M]`, the most probable first."""
    count, numbers, stats, centres = cv2.connectedComponentsWithStats(
        marked_pixels(maps).astype(np.uint8, order="C")
    )
    points = np.argwhere(numbers)[:, ::-1]
    owners, values = numbers[numbers > 0], maps[numbers > 0]
    totals, highest = np.zeros((count, maps.shape[-1] - 1)), np.zeros(count, np.float32)
    np.add.at(totals, owners, values[:, 1:])
    np.maximum.at(highest, owners, 1 - values[:, 0])
    # The centre of a curved lesion may lie outside it.
    by_distance = np.lexsort((np.hypot(*(points - centres[owners]).T), owners))
    middles = points[by_distance[np.searchsorted(owners[by_distance], np.arange(1, count))]]
    kinds, order = totals[1:].argmax(1), np.argsort(-highest[1:], kind="stable")
    return Areas(
        kinds[order],
        ((middles[order] + 0.5) / len(maps)).astype(np.float32),
        stats[1:, cv2.CC_STAT_AREA][order] / numbers.size,
        highest[1:][order],
        np.append(0, kinds + 1).astype(np.uint8)[numbers],
    )
