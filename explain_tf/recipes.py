"""The two ways to train ExplAIn. They differ in settings alone."""

from pathlib import Path

import keras

from explain_tf.colours import fix_colours
from explain_tf.model import ExplAIn
from fundus_tf.images.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.method import Method
from fundus_tf.training.recipe import Recipe, Stage, freeze_batch_norm, layers_of


def everything(model: ExplAIn) -> keras.Model:
    return model


def judge(model: ExplAIn) -> keras.Model:
    """The encoder and the auxiliary head, as a plain classifier."""
    _steady(model.encoder)
    for layer in layers_of(model.encoder):
        # These take a third of the time, and ImageNet's edge filters serve as they are.
        if layer.name.startswith(("stem_", "block1", "block2")):
            layer.trainable = False
    return keras.Model(model.input, model.auxiliary_head(model.encoder(model.input)[-1]))


def maps_and_rules(model: ExplAIn) -> keras.Model:
    """The judge is frozen, so it can't learn to go along with the occlusion."""
    _steady(model.encoder)
    model.encoder.trainable = model.auxiliary_head.trainable = False
    return model


def _steady(encoder: keras.Model) -> None:
    """A short run on small batches does better without batch statistics and drop-connect."""
    freeze_batch_norm(encoder)
    for layer in layers_of(encoder):
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0


PAPER = Recipe(
    model={"backbone": "efficientnetb5", "pyramid_filters": 256, "preparation": "graham"},
    stages=(Stage("joint", everything, epochs=100, learning_rate=1e-4, patience=10),),
    augmentation=Augmentation(),
    batch_size=8,
)

FAST = Recipe(
    model={"backbone": "efficientnetb0", "beta": 1.0, "gamma": 3.0, "occlusion_loss": "entropy"},
    stages=(
        Stage("judge", judge, epochs=10, learning_rate=4e-4, cosine=True, epoch_size=1200),
        Stage(
            "occlusion", maps_and_rules, epochs=5, learning_rate=3e-3, cosine=True, epoch_size=600
        ),
    ),
    augmentation=ACROSS_CAMERAS,
    batch_size=4,
    clip_norm=1.0,
    balance_sources=True,
    validation_share=0.15,
)

METHOD = Method(
    ExplAIn,
    {"fast": FAST, "paper": PAPER},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    finish=fix_colours,
)
