"""The ways to train ExplAIn. They differ in settings alone."""

from dataclasses import replace
from pathlib import Path

from explain_tf.colours import fix_colours
from explain_tf.model import ExplAIn
from fundus_tf.datasets.sampling import Balance
from fundus_tf.training.augment import ACROSS_CAMERAS, POOR_VIEWS, Augmentation
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.stage import FOR_A_CPU, Stage
from fundus_tf.workflows.method import Method

PAPER = Recipe(
    model={
        "backbone": "efficientnetb5",
        "weights": "original",
        "pyramid_filters": 256,
        "preparation": "graham",
    },
    stages=(Stage("joint", ExplAIn.part_names, ExplAIn.default_losses, 100, 1e-4, patience=10),),
    augmentation=Augmentation(),
    batch_size=8,
    micro_batch_size=2,
    needs_gpu=True,
)

CLASSIFIER = Stage(
    "classifier",
    trains=("encoder", "auxiliary_head"),
    losses=("auxiliary",),
    frozen={"encoder": FOR_A_CPU},
    epochs=10,
    epoch_size=2400,
    learning_rate=5e-4,
    cosine=True,
    balance=Balance(sources=0.5, grades=0.45),
)
# The deepest features are so many that, at the full rate, their noise drowns the fine levels.
_DEEP_LEVELS = {"fpn_stage_p5_pre_conv": 0.4, "fpn_stage_p5_conv": 0.7}
MAPS = replace(
    CLASSIFIER,
    name="maps",
    trains=("decoder", "rule"),
    losses=("primary", "painted", "healthy", "proliferation"),
    frozen={},
    epochs=1,
    epoch_size=400,
    learning_rate=5e-3,
    rate_factors={"rule": 3, **_DEEP_LEVELS},
    painted=3,
)
JOINT = replace(
    MAPS,
    name="joint",
    trains=ExplAIn.part_names,
    losses=(*MAPS.losses, "auxiliary"),
    frozen={"encoder": FOR_A_CPU, "decoder": ("batch norm",)},
    epochs=12,
    epoch_size=1200,
    learning_rate=2.5e-3,
    rate_factors={"encoder": 0.12, "auxiliary_head": 0.12, "rule": 4, **_DEEP_LEVELS},
    painted=0.6,
)
# With nothing painted, occlusion teaches the maps. The classifier is frozen, so that it can't
# learn to go along with it.
OCCLUSION = replace(
    MAPS,
    name="occlusion",
    losses=ExplAIn.default_losses,
    epochs=6,
    epoch_size=600,
    rate_factors={"rule": 6, **_DEEP_LEVELS},
    painted=0,
)
# With the decoder's batch norm fixed, the rules meet the peaks that prediction gives.
RULES = replace(
    OCCLUSION, name="rules", frozen={"decoder": ("batch norm",)}, epochs=2, learning_rate=1.5e-3
)
FAST = Recipe(
    model={
        "backbone": "efficientnetb0",
        "preparation": "wide",
        "typed_maps": True,
        "ordered_rules": True,
        "alpha": 0.5,
        "beta": 0.5,
        "gamma": 1.25,
        "local_occlusion": True,
    },
    stages=(CLASSIFIER, MAPS, JOINT),
    without_painting=(CLASSIFIER, OCCLUSION, RULES),
    augmentation=ACROSS_CAMERAS,
    batch_size=8,
    clip_norm=1.0,
    validation_share=0.15,
    calibrate=True,
)

# For a model from FAST, on the same data.
SELF_TAUGHT = replace(JOINT, name="self-taught", epochs=11, learning_rate=2e-3, self_taught=True)
REFINE = replace(
    FAST, model={}, stages=(SELF_TAUGHT,), without_painting=(RULES,), augmentation=POOR_VIEWS
)

# For a trained model and a few hundred new photographs.
ADAPT = replace(
    FAST,
    model={},
    stages=(replace(JOINT, epochs=5, epoch_size=400, learning_rate=1e-3),),
    without_painting=(
        replace(CLASSIFIER, epochs=4, epoch_size=400, learning_rate=1.5e-4),
        replace(RULES, epoch_size=400),
    ),
    validation_share=0.25,
)

METHOD = Method(
    ExplAIn,
    {"fast": FAST, "paper": PAPER, "refine": REFINE, "adapt": ADAPT},
    shipped=Path(__file__).parent / "shipped" / "model.keras",
    finish=fix_colours,
)
