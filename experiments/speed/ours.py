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
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor, each_photograph
from fundus_tf.training.precision import quick_convolutions
from fundus_tf.utils.hardware import share_cores
from fundus_tf.utils.parallel import prefetched
from fundus_tf.workflows.grader import Grader


def folder(paths: Sequence[Path]) -> Work:
    share_cores(len(paths))
    predictor = Predictor(explain_tf.load(), len(paths))
    return lambda: len(list(each_photograph(predictor.grade, paths, "Grading")))


def save_untrained(name: str, path: Path, photographs: Sequence[Path]) -> None:
    """Random weights get fitting batch statistics, so that the signal does not fade away."""
    model: Grader
    if name == "B5":
        model = explain_tf.ExplAIn("efficientnetb5", weights=None, pyramid_filters=256)
    else:
        model = eyewes_tf.EyeWeS(name, weights=None)
    for layer in layers_of(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(model.prepare(photographs[:2]), training=True)
    model.save(path)


def save_for_baseline(model_file: Path, path: Path) -> None:
    """ExplAIn's weights by the names of their layers, and EyeWeS' in order."""
    model = keras.saving.load_model(model_file)
    if isinstance(model, eyewes_tf.EyeWeS):
        return np.savez(path, *model.get_weights())
    layers = layers_of(model.encoder) + layers_of(model.decoder)
    named = {
        f"{layer.name}/{n}": w
        for layer in layers
        if not isinstance(layer, keras.Model)
        for n, w in enumerate(layer.get_weights())
    }
    return np.savez(path, **named)


def network(path: Path, paths: Sequence[Path]) -> Work:
    """As in a large job, however few photographs a turn takes."""
    share_cores(len(paths))
    model = keras.saving.load_model(path)
    images, predictor = list(model.prepare(paths)), Predictor(model, ENGINE_FROM)
    return lambda: len(list(prefetched(predictor.score, images)))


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
