"""The ways to train EyeWeS. They differ in settings alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
from keras import ops

from eyewes_tf.model import EyeWeS
from fundus_tf.datasets.sampling import Balance
from fundus_tf.labels.labels import DR_LABELS
from fundus_tf.training.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.training.freezing import (
    freeze_batch_norm,
    freeze_depthwise,
    freeze_first_blocks,
    steady,
)
from fundus_tf.training.recipe import Recipe, Stage
from fundus_tf.workflows.method import Method


def head(model: EyeWeS) -> keras.Model:
    model.features.trainable = False
    return model


def everything(model: EyeWeS) -> keras.Model:
    return model


def soft_head(model: EyeWeS) -> keras.Model:
    """A short stage that also settles the head's batch norm."""
    for layer in model.head.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.8
    return _softly_pooled(head(_steadied(model)))


def soft_everything(model: EyeWeS) -> keras.Model:
    return _softly_pooled(strongest_patch(model))


def _softly_pooled(model: EyeWeS) -> keras.Model:
    """Log-sum-exp teaches every patch at first, and nears the maximum as lesions stand out.

    The maximum alone teaches one patch a step, and at first that patch is a random one.
    """
    pooled = ops.logsumexp(model.head(model.features(model.input)), axis=(1, 2))
    return keras.Model(model.input, keras.layers.Activation("sigmoid", dtype="float32")(pooled))


def strongest_patch(model: EyeWeS) -> keras.Model:
    """The model as it predicts, with every batch norm fixed."""
    freeze_batch_norm(model.head)
    return _steadied(model)


def _steadied(model: EyeWeS) -> EyeWeS:
    steady(model.features)
    freeze_first_blocks(model.features)
    freeze_depthwise(model.features)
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

_FAST_STAGE: dict[str, Any] = {"cosine": True, "balance": Balance(sources=0.4)}
HEAD = Stage("head", soft_head, 1, 2e-4, epoch_size=200, **_FAST_STAGE)
SOFT_POOLING = Stage("soft pooling", soft_everything, 8, 3.5e-4, epoch_size=1600, **_FAST_STAGE)
FAST = Recipe(
    model={
        "backbone": "efficientnetb0",
        "image_size": 512,
        "preparation": "fundus",
        "attention_sigma": 5,
        "initial_logit": -7,  # one patch in 32 × 32, so the pooled probability starts near a half
    },
    stages=(HEAD, replace(SOFT_POOLING, painted=1 / 3)),
    augmentation=ACROSS_CAMERAS,
    batch_size=8,
    clip_norm=1.0,
    validation_share=0.15,
    calibrate=True,
)

# For a trained model and a few hundred new photographs.
ADAPT = replace(
    FAST,
    model={},
    stages=(Stage("max pooling", strongest_patch, 4, 1e-4, cosine=True, epoch_size=400),),
    validation_share=0.25,
)

METHOD = Method(
    EyeWeS,
    {"fast": FAST, "paper": PAPER, "adapt": ADAPT},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    grade_labels=DR_LABELS,
)
