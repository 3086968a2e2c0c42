"""The ways to train ExplAIn. They differ in settings alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import keras

from explain_tf.colours import fix_colours
from explain_tf.model import ExplAIn
from fundus_tf.datasets.sampling import Balance
from fundus_tf.training.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.training.freezing import (
    freeze_batch_norm,
    freeze_depthwise,
    freeze_first_blocks,
    steady,
)
from fundus_tf.training.recipe import Recipe, Stage
from fundus_tf.workflows.method import Method


def everything(model: ExplAIn) -> keras.Model:
    return model


def classifier(model: ExplAIn) -> keras.Model:
    """The encoder and the auxiliary head alone."""
    return keras.Model(model.input, model.auxiliary_head(model.encoder(model.input)[-1]))


def judge(model: ExplAIn) -> keras.Model:
    steady(model.encoder)
    freeze_first_blocks(model.encoder)
    return classifier(model)


def quicker_judge(model: ExplAIn) -> keras.Model:
    freeze_depthwise(model.encoder)
    return judge(model)


def maps_and_rules(model: ExplAIn) -> keras.Model:
    """The judge is frozen, so it can't learn to go along with the occlusion."""
    steady(model.encoder)
    model.encoder.trainable = model.auxiliary_head.trainable = False
    return model


def maps_and_rules_as_served(model: ExplAIn) -> keras.Model:
    """With the decoder's batch norm fixed too, the rules meet the peaks that prediction gives."""
    freeze_batch_norm(model.decoder)
    return maps_and_rules(model)


PAPER = Recipe(
    model={"backbone": "efficientnetb5", "pyramid_filters": 256, "preparation": "graham"},
    stages=(Stage("joint", everything, epochs=100, learning_rate=1e-4, patience=10),),
    augmentation=Augmentation(),
    batch_size=8,
)

_MAP_STAGE: dict[str, Any] = {
    "cosine": True,
    "epoch_size": 400,
    "balance": Balance(sources=0.7, grades=0.4),
    # The deepest features are so many that, at the full rate, their noise drowns the fine levels.
    "rate_factors": {"rule": 6.0, "fpn_stage_p5_pre_conv": 0.4, "fpn_stage_p5_conv": 0.7},
}
JUDGE = Stage("judge", judge, 7, 4e-4, cosine=True, epoch_size=1040, balance=Balance(0.6, 0.3))
OCCLUSION = Stage("occlusion", maps_and_rules, 6, 5e-3, **_MAP_STAGE)
SETTLING = Stage("settling", maps_and_rules_as_served, 1, 1.5e-3, **_MAP_STAGE)
FAST = Recipe(
    model={
        "backbone": "efficientnetb0",
        "pixel_labels": 7,
        "beta": 0.5,
        "gamma": 1.25,
        "local_occlusion": True,
        "distillation": 0.5,
        "typed_maps": True,
    },
    stages=(
        JUDGE,
        replace(JUDGE, name="judge, cycle 2", epochs=8, learning_rate=3e-4),
        replace(
            JUDGE,
            name="judge, cycle 3",
            trains=quicker_judge,
            epochs=8,
            epoch_size=2080,
            batch_factor=2,
        ),
        replace(OCCLUSION, epochs=3, epoch_size=200, painted=6),
        replace(SETTLING, epochs=8, learning_rate=3e-3, painted=1.5),
    ),
    augmentation=ACROSS_CAMERAS,
    batch_size=4,
    clip_norm=1.0,
    validation_share=0.15,
    calibrate=True,
)

# For a trained model and a few hundred new photographs. The maps follow the judge as it changes.
_FEW: dict[str, Any] = {"cosine": True, "epoch_size": 400, "balance": Balance(grades=0.3)}
ADAPT = replace(
    FAST,
    model={},
    stages=(
        Stage("judge", judge, 4, 1.5e-4, **_FEW),
        Stage("settling", maps_and_rules_as_served, 2, 1.5e-3, painted=1, **_MAP_STAGE | _FEW),
    ),
    validation_share=0.25,
)

METHOD = Method(
    ExplAIn,
    {"fast": FAST, "paper": PAPER, "adapt": ADAPT},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    finish=fix_colours,
)
