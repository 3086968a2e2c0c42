"""How well the quality check does, on patients and pictures that it was not trained on."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import pandas as pd
import tensorflow as tf

from experiments.quality import spoiling
from experiments.quality.lessons import DISC, view_of
from experiments.quality.photographs import SIDE, field_of
from fundus_tf.images.decode import Picture, read_photograph
from fundus_tf.images.quality import LEAST_QUALITY, SIZE, Weights, network, score
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor, each_photograph
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.image_level import with_intervals
from fundus_tf.models.base import LesionModel

Row = dict[str, Any]
_DAMAGES = (0.15, 0.3, 0.45, 0.6, 0.8)


def logits(weights: Weights, pictures: Sequence[Picture]) -> np.ndarray:
    """The network's outputs for each picture."""
    run = tf.function(lambda view: network(weights, view[None])[0], autograph=False)
    found = each_photograph(
        lambda picture: run(view_of(read_photograph(picture, SIZE).pixels)), pictures, "Checking"
    )
    return np.array([values for _, values in found])


def on_photographs(weights: Weights, table: pd.DataFrame) -> Iterator[Row]:
    """The refusals among gradable photographs, and how well the rated ones are ranked."""
    is_other = table["other"].notna() & (table["source"] == "odir")
    table = table.assign(source=table["source"].mask(is_other, "odir, other diseases"))
    table = table.assign(score=score(logits(weights, list(table["path"]))).numpy())
    gradable, rated = table.query("is_gradable"), table[table["gradable"].notna()]
    groups = {
        **{f"gradable, {source}": rows for source, rows in gradable.groupby("source")},
        **{f"gradable, grade {g}": rows for g, rows in gradable.groupby("grade") if g >= 0},
        "gradable, severe or proliferative": gradable[gradable["grade"] > 2],
        **{f"all, {source}": rows for source, rows in table.groupby("source")},
        "not gradable": rated[rated["gradable"] == 0],
        "not gradable, and rejected by EyeQ": rated.query("gradable == 0 and quality == 'reject'"),
    }
    for name, rows in groups.items():
        yield _refusals(name, rows["score"].to_numpy())
    if len(rated):
        truth = rated["gradable"].to_numpy()
        ranks = np.unique(rated["score"], return_inverse=True)[1]
        ranking = with_intervals(
            lambda w: {"auc": Counts.by_rank(truth, ranks, w).auc()},
            np.arange(len(rated)),
        )
        yield {"pictures": "rated", "count": len(rated), **ranking}


def on_others(weights: Weights, pictures: Sequence[np.ndarray]) -> Iterator[Row]:
    """Pictures of no retina, as they are and within a round field."""
    round_ = [cv2.resize(picture, (SIDE, SIDE)) * DISC[..., None] for picture in pictures]
    for name, some in (("no retina", pictures), ("no retina, round", round_)):
        yield _refusals(name, score(logits(weights, some)).numpy())


def on_spoiled(models: Sequence[LesionModel], referable: pd.DataFrame) -> Iterator[Row]:
    """The share of referable eyes that are graded and not referred, by each model."""
    fields = [field_of(path, 512) for path in referable["path"]]
    spoilers = (spoiling.blur, spoiling.haze, spoiling.darkness)
    predictors = [Predictor(model, ENGINE_FROM) for model in models]

    def is_cleared(predictor: Predictor, pixels: np.ndarray) -> bool:
        return not predictor.model.settings.thresholds.refer(predictor.grade(pixels).probabilities)

    for spoiler, damage in ((None, 0), *((s, d) for s in spoilers for d in _DAMAGES)):
        random, pictures = np.random.default_rng(0), []
        for image, field in fields:
            spoiled = spoiler(image.astype(np.float32), damage, random) if spoiler else image
            pictures.append(cv2.convertScaleAbs(spoiled) * field[..., None])
        name = f"referable, {spoiler.__name__} {damage}" if spoiler else "referable"
        row: Row = {"pictures": name, "count": len(pictures)}
        for predictor in predictors:
            judged = each_photograph(functools.partial(is_cleared, predictor), pictures, name)
            cleared = [result for _, result in judged]
            row["refused"] = cleared.count(None) / len(cleared)
            row[f"cleared by {predictor.model.method_name}"] = cleared.count(True) / len(cleared)
        yield row


def _refusals(name: str, qualities: np.ndarray) -> Row:
    refused = np.mean(qualities < LEAST_QUALITY) if len(qualities) else np.nan
    return {"pictures": name, "count": len(qualities), "refused": refused}
