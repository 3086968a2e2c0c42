"""The ways to train EyeWeS. They differ in settings alone."""

from dataclasses import replace
from pathlib import Path

from eyewes_tf.model import EyeWeS
from fundus_tf.datasets.sampling import Balance
from fundus_tf.labels.labels import DR_LABELS
from fundus_tf.training.augment import ACROSS_CAMERAS, POOR_VIEWS, Augmentation
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.stage import FOR_A_CPU, Stage
from fundus_tf.workflows.method import Method

PAPER = Recipe(
    model={
        "backbone": "inception_v3",
        "weights": "original",
        "image_size": 512,
        "preparation": "field",
    },
    stages=(
        Stage("head", ("head",), ("primary",), epochs=30, learning_rate=1e-3),
        Stage("all", ("features", "head"), ("primary",), 500, learning_rate=2e-4, patience=15),
    ),
    augmentation=Augmentation(vertical_flip=True, noise=0, contrast=(1, 1), colour_balance=0.5),
    batch_size=8,
    validation_share=0.2,
    needs_gpu=True,
)

HEAD = Stage(
    "head",
    trains=("head",),
    losses=("soft_pooling",),
    epochs=1,
    epoch_size=400,
    learning_rate=2e-4,
    cosine=True,
    balance=Balance(sources=0.5, grades=0.5),
)
SOFT_POOLING = replace(
    HEAD,
    name="soft pooling",
    trains=("features", "head"),
    losses=("soft_pooling", "painted"),
    frozen={"features": FOR_A_CPU, "head": ("batch norm",)},
    epochs=12,
    epoch_size=1800,
    learning_rate=5e-4,
    painted=1 / 3,
)
MAX_POOLING = replace(
    SOFT_POOLING, name="max pooling", losses=("primary",), epochs=1, learning_rate=1e-4, painted=0
)
FAST = Recipe(
    model={
        "backbone": "efficientnetb0",
        "image_size": 448,
        "preparation": "wide",
        "attention_sigma": 5,
        "initial_logit": "grid",
    },
    stages=(HEAD, SOFT_POOLING),
    augmentation=ACROSS_CAMERAS,
    batch_size=8,
    clip_norm=1.0,
    validation_share=0.15,
    calibrate=True,
)

# For a model from FAST, on the same data.
REFINE = replace(
    FAST,
    model={},
    stages=(replace(SOFT_POOLING, epochs=7, learning_rate=3e-4),),
    augmentation=POOR_VIEWS,
)

# For a trained model and a few hundred new photographs.
ADAPT = replace(
    FAST, model={}, stages=(replace(MAX_POOLING, epochs=4, epoch_size=400),), validation_share=0.25
)

METHOD = Method(
    EyeWeS,
    {"fast": FAST, "paper": PAPER, "refine": REFINE, "adapt": ADAPT},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    grade_labels=DR_LABELS,
)
