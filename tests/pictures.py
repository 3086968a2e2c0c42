"""Generated pictures and tiny models for the tests."""

import functools

import cv2
import keras
import numpy as np
from keras import layers
from skimage.data import retina as full_retina

import explain_tf
import eyewes_tf
from fundus_tf.datasets.layouts import read_data
from fundus_tf.training.augment import Augmentation
from fundus_tf.training.data import labels_to_learn
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.stage import Stage
from fundus_tf.workflows.train import run_training

SIZE = 32


@functools.cache
def retina(side=480):
    return cv2.resize(full_retina(), (side, side), interpolation=cv2.INTER_AREA)


def other_eye(number, side=200):
    """The retina turned and warped, so that no two numbers are copies of each other."""
    random = np.random.default_rng(number)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), number * 37.0, 1.0)
    y, x = np.mgrid[:side, :side].astype(np.float32)
    fade = np.clip(1 - np.hypot(x - side / 2, y - side / 2) / (0.45 * side), 0, 0.4)
    dx, dy = (cv2.resize(random.normal(0, 14, (4, 4)).astype("f"), (side, side)) for _ in "xy")
    turned = cv2.warpAffine(retina(side), turn, (side, side))
    return cv2.remap(turned, x + fade * dx, y + fade * dy, cv2.INTER_LINEAR)


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(rgb, path.suffix))
    return path


def encoded(rgb, suffix=".jpg"):
    return cv2.imencode(suffix, rgb[..., ::-1])[1].tobytes()


def planted(count, size=SIZE, seed=0):
    """Noise with or without a red square and a blue one: images, labels, and where they are."""
    random = np.random.default_rng(seed)
    images = random.normal(128, 12, (count, size, size, 3))
    labels = random.integers(0, 2, (count, 2))
    masks = np.zeros((count, size, size, 2), bool)
    for index, kind in zip(*np.nonzero(labels), strict=True):
        row, column = random.integers(1, size - 7, 2)
        masks[index, row : row + 6, column : column + 6, kind] = True
    images[masks[..., 0]], images[masks[..., 1]] = (240, 60, 60), (60, 60, 240)
    return images.clip(0, 255).astype("float32"), labels.astype("float32"), masks


def tiny_backbone(size=SIZE):
    images = keras.Input((size, size, 3))
    x = layers.Conv2D(8, 3, 2, name="first")(layers.Rescaling(1 / 64, -2)(images))
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.5)(x))
    x = layers.Conv2D(8, 3, 2, "same", activation="relu", name="second")(x)
    return keras.Model(images, x, name="tiny")


def tiny_networks(size=SIZE, maps=3):
    images = keras.Input((size, size, 3))
    fine = layers.Conv2D(8, 3, padding="same", use_bias=False)(layers.Rescaling(1 / 64, -2)(images))
    fine = layers.ReLU()(layers.BatchNormalization(momentum=0.5)(fine))
    top = layers.Conv2D(8, 3, 2, activation="relu")(fine)
    inputs = [keras.Input(fine.shape[1:]), keras.Input(top.shape[1:])]
    # Keras wants every input used.
    hint = layers.Conv2D(maps, 1)(layers.GlobalAveragePooling2D(keepdims=True)(inputs[1]))
    logits = layers.Conv2D(maps, 3, padding="same")(inputs[0]) + hint
    return keras.Model(images, [fine, top]), keras.Model(inputs, logits)


def tiny_explain(size=SIZE, maps=3, **options):
    return explain_tf.ExplAIn(networks=tiny_networks(size, maps), **options)


def tiny_eyewes(size=SIZE, **options):
    return eyewes_tf.EyeWeS(tiny_backbone(size), "second", **options)


def tiny_typed(**options):
    return tiny_explain(maps=6, typed_maps=True, ordered_rules=True, **options)


def tiny_recipe(epochs=2, rate=1e-2, patience=5, painted=0):
    parts, losses = explain_tf.ExplAIn.part_names, explain_tf.ExplAIn.default_losses
    more = ("painted", "healthy", "proliferation") if painted else ()
    stages = (
        Stage("first", parts, losses, 1, 1e-2, cosine=True),
        Stage(
            "second",
            parts,
            losses + more,
            epochs,
            rate,
            patience=patience,
            painted=painted,
            self_taught=bool(painted),
        ),
    )
    return Recipe({}, stages, Augmentation(), batch_size=4, clip_norm=0.1, validation_share=0.3)


def train_tiny(data, out, recipe=None, build=tiny_explain, labels=None, **options):
    """`METHOD.train` with a network that traces in a moment."""
    dataset, options = read_data(data), {"finish": explain_tf.METHOD.finish} | options
    labels = labels_to_learn(dataset, labels)
    return run_training(
        lambda: build(image_labels=labels), dataset, out, recipe or tiny_recipe(), **options
    )
