"""The two ways to train EyeWeS. They differ in settings alone."""

from pathlib import Path

import keras

from eyewes_tf.model import EyeWeS
from fundus_tf.images.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.method import Method
from fundus_tf.settings import DR_LABELS
from fundus_tf.training.recipe import Recipe, Stage, freeze_batch_norm


def head(model: EyeWeS) -> keras.Model:
    model.features.trainable = False
    return model


def everything(model: EyeWeS) -> keras.Model:
    return model


def everything_but_batch_norm(model: EyeWeS) -> keras.Model:
    freeze_batch_norm(model.features)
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

FAST = Recipe(
    model={
        "backbone": "inception_v3",
        "image_size": 512,
        "preparation": "fundus",
        "attention_sigma": 4,
    },
    stages=(
        Stage("head", head, epochs=1, learning_rate=1e-3, cosine=True, epoch_size=600),
        Stage(
            "all",
            everything_but_batch_norm,
            epochs=10,
            learning_rate=3e-4,
            cosine=True,
            epoch_size=1200,
        ),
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
