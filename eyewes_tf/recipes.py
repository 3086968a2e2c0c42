"""The two ways to train EyeWeS. They differ in settings alone."""

import math
from pathlib import Path
from typing import Any

import keras
from keras import ops

from eyewes_tf.model import EyeWeS
from fundus_tf.datasets.batches import Balance
from fundus_tf.images.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.method import Method
from fundus_tf.settings import DR_LABELS
from fundus_tf.training.freezing import freeze_batch_norm, freeze_first_blocks, steady
from fundus_tf.training.recipe import Recipe, Stage

_PATCHES = 4


def head(model: EyeWeS) -> keras.Model:
    model.features.trainable = False
    return model


def everything(model: EyeWeS) -> keras.Model:
    return model


def several_patches(model: EyeWeS) -> keras.Model:
    """The mean logit of the strongest few patches. The maximum alone teaches one patch a step."""
    scores = _steadied(model).head(model.features(model.input))
    by_label = ops.transpose(
        ops.reshape(scores, (-1, math.prod(scores.shape[1:3]), scores.shape[3])), (0, 2, 1)
    )
    strongest, _ = ops.top_k(by_label, min(_PATCHES, by_label.shape[-1]))
    return keras.Model(model.input, keras.layers.Activation("sigmoid")(ops.mean(strongest, -1)))


def strongest_patch(model: EyeWeS) -> keras.Model:
    """The model as it predicts, with every batch norm fixed."""
    freeze_batch_norm(model.head)
    return _steadied(model)


def _steadied(model: EyeWeS) -> EyeWeS:
    steady(model.features)
    freeze_first_blocks(model.features)
    return model


PAPER = Recipe(
    model={"backbone": "inception_v3", "image_size": 512, "preparation": "field"},
    stages=(
        Stage("head", head, epochs=30, learning_rate=1e-3),
        Stage("all", everything, epochs=500, learning_rate=2e-4, patience=15),
    ),
    augmentation=Augmentation(vertical_flip=True, noise=0, contrast=(1, 1), colour_balance=0.5),
    batch_size=8,
    validation_share=0.2,
)

_FAST_STAGE: dict[str, Any] = {"cosine": True, "epoch_size": 1200, "balance": Balance(sources=0.3)}
FAST = Recipe(
    model={
        "backbone": "efficientnetb0",
        "image_size": 512,
        "preparation": "fundus",
        "attention_sigma": 5,
    },
    stages=(
        Stage("several patches", several_patches, 10, 5e-4, **_FAST_STAGE),
        Stage("strongest patch", strongest_patch, 1, 5e-5, **_FAST_STAGE),
    ),
    augmentation=ACROSS_CAMERAS,
    batch_size=4,
    clip_norm=1.0,
    validation_share=0.15,
)

METHOD = Method(
    EyeWeS,
    {"fast": FAST, "paper": PAPER},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    grade_labels=DR_LABELS,
)
