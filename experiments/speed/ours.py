"""The same work through this project's own code."""

import os
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

import explain_tf
import eyewes_tf
from experiments.speed.baseline import Work, random_images
from explain_tf.recipes import FAST, OCCLUSION
from fundus_tf.backbones.networks import layers_of
from fundus_tf.inference.engine import exact_scores, rounded_scores
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor, each_photograph
from fundus_tf.training.precision import quick_convolutions
from fundus_tf.utils.parallel import prefetched
from fundus_tf.workflows.grader import Grader


def folder(paths: Sequence[Path]) -> Work:
    predictor = Predictor(explain_tf.load(), list(paths) * ENGINE_FROM)
    return lambda: len(list(each_photograph(predictor.grade, paths, "Grading")))


def save_explain(backbone: str, stem: Path, paths: Sequence[Path]) -> None:
    """A model at the library's width, and its weights by layer name for the baseline."""
    model = explain_tf.ExplAIn(backbone, weights=None, pyramid_filters=256)
    _fit_statistics(model, paths)
    layers = layers_of(model.encoder) + layers_of(model.decoder)
    named = {
        f"{layer.name}/{n}": w
        for layer in layers
        if not isinstance(layer, keras.Model)
        for n, w in enumerate(layer.get_weights())
    }
    np.savez(stem.with_suffix(".npz"), **named)
    model.save(stem.with_suffix(".keras"))


def save_eyewes(backbone: str, stem: Path, paths: Sequence[Path]) -> None:
    model = eyewes_tf.EyeWeS(backbone, weights=None)
    _fit_statistics(model, paths)
    np.savez(stem.with_suffix(".npz"), *model.get_weights())
    model.save(stem.with_suffix(".keras"))


def network(path: Path, paths: Sequence[Path], precision: str) -> Work:
    """As `predict` chooses the precision, or with "float32" or "bfloat16" for every image."""
    model = keras.saving.load_model(path)
    images = list(model.prepare(paths))
    if precision == "default":
        predictor = Predictor(model)
        predictor.accelerate(images)
        return lambda: len(list(prefetched(predictor.score, images)))
    rounded = next(rounded_scores(model), None) if precision == "bfloat16" else None
    scores = rounded or exact_scores(model)
    return lambda: len(list(prefetched(lambda x: model.traced("decide")(scores(x[None])), images)))


def training_step(batch: int, float32: bool = False) -> Work:
    if float32:
        os.environ["FUNDUS_FLOAT32"] = "1"
    return _step(explain_tf.ExplAIn(weights=None, pyramid_filters=256), batch)


def occlusion_step(batch: int) -> Work:
    model = explain_tf.ExplAIn(**FAST.model)
    OCCLUSION.apply(model)
    return _step(model, batch)


def _step(model: keras.Model, batch: int) -> Work:
    model.compile("adam")
    images, labels = random_images(batch, 448), np.ones((batch, 4), np.float32)
    with quick_convolutions(model):  # traced as `train` traces it
        model.train_on_batch(images, labels)
    return lambda: batch * np.size(model.train_on_batch(images, labels)[0])


def _fit_statistics(model: Grader, paths: Sequence[Path]) -> None:
    """Give random weights fitting batch statistics, so that the signal does not fade away."""
    for layer in layers_of(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(model.prepare(paths[:2]), training=True)
