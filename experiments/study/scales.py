"""The scales. They differ in these settings alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, Self

import explain_tf
import eyewes_tf
from experiments.baselines.black_box import BlackBox
from experiments.baselines.explain_cam import ExplAInCAM
from experiments.baselines.rrm import RRM
from experiments.study.data import Role, Selection
from explain_tf.network import BACKBONES
from explain_tf.recipes import CLASSIFIER, OCCLUSION, RULES
from eyewes_tf.recipes import HEAD, MAX_POOLING, SOFT_POOLING
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION
from fundus_tf.datasets.sampling import Balance
from fundus_tf.models.trainable import Trainable
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.stage import Stage
from fundus_tf.utils.errors import InputError


class Kind(StrEnum):
    """The kinds of model that are trained."""

    EXPLAIN = "ExplAIn"
    SPARSER = "ExplAIn, larger γ"
    CAM = "ExplAIn-CAM"
    RRM = "RRM"
    BLACK_BOX = "black box"
    CLASSIFIER = (
        "classifier"  # a first stage that the five above share, if the scale has a recipe for it
    )
    CUT = "EyeWeS"
    FULL = "full"


@dataclass(frozen=True)
class Scale:
    name: str
    data: Mapping[Role, Selection]
    recipes: Mapping[Kind, Recipe]
    backbones: tuple[str, ...]
    repeats: int  # of ExplAIn and the black box, with other seeds
    pixel_labels: tuple[int, ...]  # the search of ExplAIn §4.6.2
    alpha: tuple[float, ...]
    beta: tuple[float, ...]
    timings: int
    keeps_epochs: bool  # each one's weights, for the curves of `explain_learning`
    side_by_side: int = 1  # runs on a CPU, where one alone often leaves a core idle
    changes: Mapping[str, Any] = field(default_factory=dict)  # to every recipe

    def changed(self, **changes: Any) -> Self:
        """With other values for the fields above, or other `epochs`, `batch_size`, and so on."""
        own = {f.name for f in fields(self)} - {"name", "data", "recipes", "changes"}
        known = own | {"epochs", "batch_size", "micro_batch_size", "image_size", "weights"}
        if unknown := set(changes) - known:
            raise InputError(f"No setting {min(unknown)!r}. There are: {', '.join(sorted(known))}.")
        values = {name: changes[name] for name in own & set(changes)}
        for name, value in values.items():
            if isinstance(getattr(self, name), tuple):
                values[name] = tuple(value) if isinstance(value, list | tuple) else (value,)
            elif type(getattr(self, name)) is int and not (type(value) is int and value > 0):
                raise InputError(f"{name} must be a whole number above 0, not {value!r}.")
        return replace(self, changes=changes, **values)

    def recipe(self, kind: Kind) -> Recipe:
        changes = {name: value for name, value in self.changes.items() if not hasattr(self, name)}
        return self.recipes[kind].changed(**changes)


def _with(recipe: Recipe, *stages: Stage) -> Recipe:
    """Neither paper calibrates."""
    return replace(recipe, stages=stages, without_painting=(), calibrate=False)


def _for(model: type[Trainable], recipe: Recipe) -> Recipe:
    """ExplAIn's stages for a rival, with its own losses and the parts that it has."""
    stages = (
        replace(
            s,
            trains=tuple(n for n in s.trains if n in model.part_names),
            losses=model.default_losses,
        )
        for s in recipe.stages
    )
    return _with(recipe, *stages)


def _with_rivals(recipe: Recipe) -> dict[Kind, Recipe]:
    """ExplAIn's joint training, and as many steps for each of its rivals."""
    (joint,) = recipe.stages
    half = replace(joint, epochs=joint.epochs // 2)
    return {
        **dict.fromkeys((Kind.EXPLAIN, Kind.SPARSER), recipe),
        Kind.CAM: _for(ExplAInCAM, recipe),
        Kind.BLACK_BOX: _for(BlackBox, recipe),
        Kind.RRM: _with(
            recipe,
            replace(half, name="classification", trains=BlackBox.part_names, losses=("auxiliary",)),
            # The validation AUC says nothing of the decoder, so the last epoch is kept.
            replace(half, trains=RRM.part_names, losses=RRM.default_losses, patience=None),
        ),
    }


_EXPLAIN, _EYEWES = explain_tf.RECIPES["paper"], eyewes_tf.RECIPES["paper"]
PAPER = Scale(
    "paper",
    data={
        Role.TRAINING: Selection(
            ("EyePACS",), "EyePACS training set, in place of OPHDIAT + EyePACS"
        ),
        Role.OPHDIAT: Selection(("EyePACS",), "EyePACS test set, in place of OPHDIAT", TEST),
        Role.IDRID: Selection(("IDRiD",), "IDRiD test set", TEST),
        Role.DEEPDR: Selection(("DeepDRiD",), "DeepDRiD validation set", VALIDATION),
        Role.MASKS: Selection(("IDRiD",), "IDRiD masks 01 to 54", masks=r"_([0-4]\d|5[0-4])$"),
        Role.MESSIDOR: Selection(("Messidor",), "Messidor"),
        Role.E_OPHTHA: Selection(("e-ophtha",), "e-ophtha MA"),
        Role.MICROANEURYSMS: Selection(("e-ophtha",), "e-ophtha MA", masks="."),
    },
    recipes={**_with_rivals(_EXPLAIN), **dict.fromkeys((Kind.CUT, Kind.FULL), _EYEWES)},
    backbones=BACKBONES,
    repeats=1,
    # The paper gives what won, M = 6 and α = β = 0.1, but not its grid.
    pixel_labels=(4, 6, 8),
    alpha=(0.1, 1.0),
    beta=(0.1, 1.0),
    timings=100,
    keeps_epochs=False,
)

# The claims are about maps that are learnt from image labels, so nothing is painted here. That
# leaves all the work to occlusion, which needs more weight and the help of the contrast.
_FAST = replace(
    explain_tf.RECIPES["fast"],
    batch_size=4,
    validation_share=0.05,
    model={
        "backbone": "efficientnetb0",
        "beta": 2.5,
        "gamma": 1.4,
        "local_occlusion": True,
        "contrast_sparsity": True,
        "distillation": 0.5,
    },
)
_CLASSIFIER, _MAPS, _RULES = (
    replace(stage, epochs=epochs, epoch_size=size)
    for stage, epochs, size in ((CLASSIFIER, 2, 1600), (OCCLUSION, 3, 280), (RULES, 1, 280))
)
_FROM_CLASSIFIER = _with(_FAST, _MAPS, _RULES)
_UNPAINTED = replace(SOFT_POOLING, losses=("soft_pooling",), painted=0, balance=Balance())
_POOL = Selection(
    ("ODIR", "APTOS", "Mexico", "EyePACS"), "{}, in place of OPHDIAT + EyePACS", held_out=0.1
)
SMALL = Scale(
    "small",
    data={
        **PAPER.data,
        Role.TRAINING: _POOL,
        Role.OPHDIAT: replace(
            _POOL,
            description="held-out patients of {}, in place of OPHDIAT",
            split=TEST,
            per_grade=(250, 80, 120, 50, 50),
        ),
        Role.DEEPDR: Selection(("IDRiD",), "IDRiD training set, in place of DeepDRiD", TRAIN),
        # The fast recipe's loss weights were chosen with masks 01 to 27.
        Role.MASKS: Selection(("IDRiD",), "IDRiD masks 28 to 54", masks=r"_(2[89]|[34]\d|5[0-4])$"),
        Role.MESSIDOR: Selection(
            ("ODIR",), "ODIR sample, in place of Messidor", per_grade=(546, 153, 341, 137, 23)
        ),
        Role.E_OPHTHA: Selection(("IDRiD",), "IDRiD's graded sets, in place of e-ophtha"),
    },
    recipes={
        Kind.CLASSIFIER: _with(_FAST, _CLASSIFIER),
        **dict.fromkeys((Kind.EXPLAIN, Kind.SPARSER), _FROM_CLASSIFIER),
        Kind.CAM: _for(ExplAInCAM, _FROM_CLASSIFIER),
        Kind.RRM: _for(RRM, _FROM_CLASSIFIER),
        Kind.BLACK_BOX: _with(
            _FAST,
            replace(
                _CLASSIFIER,
                epochs=_MAPS.epochs + _RULES.epochs,
                epoch_size=_MAPS.epoch_size,
                learning_rate=2e-4,
            ),
        ),
        **dict.fromkeys(
            (Kind.CUT, Kind.FULL),
            _with(
                eyewes_tf.RECIPES["fast"].changed(
                    batch_size=4, image_size=256, preparation="fundus"
                ),
                replace(HEAD, epoch_size=80, balance=Balance()),
                replace(_UNPAINTED, epochs=2, epoch_size=240, learning_rate=1e-4),
                replace(MAX_POOLING, epoch_size=60, learning_rate=2e-5, balance=Balance()),
            ),
        ),
    },
    backbones=BACKBONES[:1],
    repeats=2,
    pixel_labels=(6,),
    alpha=(0.1,),
    beta=(_FAST.model["beta"],),
    timings=30,
    keeps_epochs=True,
    side_by_side=2,
)

# The papers' own recipes, for as many steps as a CPU manages in an afternoon.
_SHORT_EXPLAIN = replace(
    _EXPLAIN.changed(pyramid_filters=32),
    stages=(replace(_EXPLAIN.stages[0], epochs=13, epoch_size=600, patience=None),),
    micro_batch_size=None,
    needs_gpu=False,
)
_SHORT_EYEWES = replace(
    _EYEWES.changed(image_size=320),
    stages=(
        replace(_EYEWES.stages[0], epochs=1, epoch_size=240),
        replace(_EYEWES.stages[1], epochs=2, epoch_size=480, patience=None),
    ),
    needs_gpu=False,
)
SHORT = replace(
    SMALL,
    name="short",
    recipes={**_with_rivals(_SHORT_EXPLAIN), **dict.fromkeys((Kind.CUT, Kind.FULL), _SHORT_EYEWES)},
    repeats=1,
    beta=(0.1,),
    side_by_side=1,
)

SCALES = {scale.name: scale for scale in (SMALL, SHORT, PAPER)}
