"""The same work through this project's own code."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

import explain_tf
import eyewes_tf
from experiments.speed.baseline import Work, random_images
from explain_tf.recipes import FAST
from fundus_tf.grader import Grader
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor, each_photograph
from fundus_tf.parallel import prefetched
from fundus_tf.progress import say
from fundus_tf.training.freezing import layers_of


def folder(paths: Sequence[Path]) -> Work:
    predictor = Predictor(explain_tf.load(), list(paths) * ENGINE_FROM)
    return lambda: len(list(each_photograph(predictor.probabilities, paths, "Grading")))


def save_explain(backbone: str, stem: Path) -> None:
    """A model at the library's width, and its weights by layer name for the baseline."""
    model = _settled(explain_tf.ExplAIn(backbone, weights=None, pyramid_filters=256))
    layers = layers_of(model.encoder) + layers_of(model.decoder)
    named = {f"{layer.name}/{n}": w for layer in layers for n, w in enumerate(layer.get_weights())}
    np.savez(stem.with_suffix(".npz"), **named)
    model.save(stem.with_suffix(".keras"))


def save_eyewes(backbone: str, stem: Path) -> None:
    model = _settled(eyewes_tf.EyeWeS(backbone, weights=None))
    np.savez(stem.with_suffix(".npz"), *model.get_weights())
    model.save(stem.with_suffix(".keras"))


def network(path: Path, count: int, exact: bool) -> Work:
    model = keras.saving.load_model(path)
    predictor, images = Predictor(model), random_images(count, model.image_size)
    predictor.accelerate([] if exact else list(images))
    say(f"{path.stem}: {'bfloat16' if predictor.uses_bfloat16 else 'float32'}")
    return lambda: len(list(prefetched(predictor.score, images)))


def training_step(batch: int, policy: str = "float32") -> Work:
    keras.mixed_precision.set_global_policy(policy)
    return _step(explain_tf.ExplAIn(weights=None, pyramid_filters=256), batch)


def occlusion_step(batch: int) -> Work:
    return _step(FAST.stages[1].trains(explain_tf.ExplAIn(**FAST.model)), batch)


def _step(model: keras.Model, batch: int) -> Work:
    model.compile("adam")
    images, labels = random_images(batch, 448), np.ones((batch, 4), np.float32)
    return lambda: batch * np.size(model.train_on_batch(images, labels)[0])


def _settled(model: Grader) -> Grader:
    """Give random weights fitting batch statistics, so that the signal does not fade away."""
    for layer in layers_of(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(random_images(1, model.image_size), training=True)
    return model
