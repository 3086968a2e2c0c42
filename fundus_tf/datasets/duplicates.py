"""The same photograph under two names, recompressed or resized."""

import cv2
import numpy as np

_SIDE = 32
SAME = 0.9  # the correlation of two fingerprints from which they are one photograph
_TABLES = 96


def fingerprint(image: np.ndarray) -> np.ndarray:
    """The pattern of vessels in the middle of a prepared image, in a kilobyte."""
    margin = len(image) // 6  # the rim depends on the camera, not the eye
    green = image[margin : len(image) - margin, margin : len(image) - margin, 1].astype(np.float32)
    small = cv2.resize(green, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    # Saturating keeps the optic disc, which all eyes have, from dominating.
    pattern = np.tanh(detail / (np.abs(detail).mean() + 1e-3))
    return np.round(127 * pattern).astype(np.int8).ravel()


def duplicate_pairs(fingerprints: np.ndarray) -> np.ndarray:
    """Index pairs, `[pairs, 2]`, that link all copies of each photograph.

    Random hyperplanes sort fingerprints into buckets, and only neighbours within a bucket are
    compared, so the time is close to linear. A pair at the threshold shares a bucket in one of
    the tables with probability 0.998, and a typical pair of copies all but certainly.
    """
    count = len(fingerprints)
    bits = int(np.clip(np.log2(max(count, 1)) + 2, 4, 18))
    planes = np.random.default_rng(0).standard_normal((_SIDE**2, _TABLES * bits), np.float32)
    chunks = np.array_split(fingerprints, count // 2048 + 1)
    buckets = np.concatenate(
        [
            (chunk @ planes > 0).reshape(-1, _TABLES, bits) @ (1 << np.arange(bits, dtype=np.int32))
            for chunk in chunks
        ]
    )
    lengths = np.sqrt(np.einsum("nk,nk->n", fingerprints, fingerprints, dtype=np.int32))
    found = [np.empty((0, 2), int)]
    for table in buckets.T:
        order = np.argsort(table, kind="stable")
        for gap in range(1, 9):
            together = table[order[gap:]] == table[order[:-gap]]
            a, b = order[:-gap][together], order[gap:][together]
            products = np.einsum("nk,nk->n", fingerprints[a], fingerprints[b], dtype=np.int32)
            found.append(np.stack([a, b], 1)[products > SAME * lengths[a] * lengths[b]])
        found = [np.unique(np.concatenate(found), axis=0)]
    return found[0]
