"""The chromaticities of the colour code (§4.7.2), fixed once per model."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from explain_tf.layers import BACKGROUND
from explain_tf.model import ExplAIn

if TYPE_CHECKING:
    from fundus_tf.datasets.sampling import Split

_PHOTOGRAPHS, _PIXELS_EACH = 24, 16
_LEAST_HUE_GAP = np.radians(30)


def fix_colours(model: ExplAIn, validation: Split) -> None:
    """Embed the label vectors of foreground pixels in the most diseased validation photographs."""
    random, vectors = np.random.default_rng(0), []
    for index in np.argsort(-validation.targets.sum(1), kind="stable")[:_PHOTOGRAPHS]:
        image = validation.entries[index].image()[None].astype(np.float32)
        maps = model.traced("lesion_maps")(image).numpy()
        foreground = (
            maps[..., BACKGROUND + 1 :].reshape(-1, maps.shape[-1] - 1).astype(float) + 1e-12
        )
        weights = foreground.sum(1)
        chosen = random.choice(len(weights), _PIXELS_EACH, p=weights / weights.sum())
        vectors.append(foreground[chosen] / weights[chosen, None])  # Eq. 11
    if vectors[0].shape[1] > 2:  # fewer maps lie on a line, and keep the default hues
        colours = told_apart(isomap_colours(np.concatenate(vectors)))
        model.configure(colours=map(tuple, colours.tolist()))


def isomap_colours(vectors: np.ndarray) -> np.ndarray:
    """Where each pure label lies in the Isomap embedding of `vectors`, `[pixels, M − 1]`."""
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist
    from sklearn.manifold import Isomap

    pure = np.eye(vectors.shape[1])
    # Paths between the pure labels keep the graph connected, even for a map that never fires.
    steps = np.linspace(0, 1, 9)[1:-1, None]
    paths = [a + steps * (b - a) for a, b in itertools.combinations(pure, 2)]
    points = np.concatenate([pure, *paths, vectors])
    # With many maps, a mixed pixel can lie far from every path.
    widest_gap = minimum_spanning_tree(cdist(points, points)).max()
    isomap = Isomap(n_neighbors=None, radius=max(0.3, 1.01 * widest_gap), eigen_solver="dense")
    embedded = isomap.fit_transform(points)[: len(pure)]
    return embedded - embedded.mean(0)


def told_apart(colours: np.ndarray) -> np.ndarray:
    """Isomap crowds the maps that seldom fire. If so, its order is kept and the hues are spread."""
    hues = np.arctan2(colours[:, 1], colours[:, 0])
    if np.diff(np.sort(hues), append=hues.min() + 2 * np.pi).min() >= _LEAST_HUE_GAP:
        return colours
    # Counted from teal, since sRGB hardly tells apart the hues on either side of sky blue.
    even = np.pi - 2 * np.pi * hues.argsort().argsort() / len(hues)
    return np.stack([np.cos(even), np.sin(even)], 1)
