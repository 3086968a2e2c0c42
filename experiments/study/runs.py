"""The training runs that each kind of model needs."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from experiments.baselines.black_box import BlackBox
from experiments.baselines.explain_cam import ExplAInCAM
from experiments.baselines.rrm import RRM
from experiments.study.data import Role
from experiments.study.scales import Kind, Scale
from explain_tf import ExplAIn
from eyewes_tf import EyeWeS
from eyewes_tf.cuts import FULL
from eyewes_tf.timm_weights import SOURCES
from fundus_tf.backbones.imagenet import efficientnet_repository
from fundus_tf.labels.labels import DR_LABELS, ICDR_LABELS, Labels
from fundus_tf.training.recipe import Recipe
from fundus_tf.workflows.grader import Grader

MODELS: dict[Kind, type[Grader]] = {
    Kind.EXPLAIN: ExplAIn,
    Kind.SPARSER: ExplAIn,
    Kind.CAM: ExplAInCAM,
    Kind.RRM: RRM,
    Kind.BLACK_BOX: BlackBox,
    Kind.CLASSIFIER: BlackBox,
    Kind.CUT: EyeWeS,
    Kind.FULL: EyeWeS,
}
EYEWES_BACKBONES = {"vgg16": "VGG16", "resnet50": "ResNet50", "inception_v3": "InceptionV3"}
GAMMA_FACTOR = 4


class Run(NamedTuple):
    kind: Kind
    backbone: str
    setting: tuple[tuple[str, Any], ...] = ()
    repeat: int = 0

    @property
    def role(self) -> Role:
        return Role.MESSIDOR if MODELS[self.kind] is EyeWeS else Role.TRAINING

    @property
    def labels(self) -> Labels:
        return Labels(DR_LABELS if self.role == Role.MESSIDOR else ICDR_LABELS)

    @property
    def title(self) -> str:
        """As in the papers' tables."""
        if self.role == Role.MESSIDOR:
            return f"{self.kind} {EYEWES_BACKBONES[self.backbone]}"
        repeat = f", repeat {self.repeat + 1}" if self.repeat else ""
        return f"{self.kind}/{self.backbone[-2:].upper()}{repeat}"

    @property
    def folder(self) -> str:
        setting = [f"{name}{value}" for name, value in self.setting]
        parts = [self.kind.name, self.backbone, *setting, str(self.repeat)]
        return "-".join(parts).replace("_", "-").lower()

    def parent(self, scale: Scale) -> Run | None:
        """The run whose encoder and auxiliary head this one starts from."""
        shares = Kind.CLASSIFIER in scale.recipes and self.role == Role.TRAINING
        is_child = shares and self.kind != Kind.CLASSIFIER
        return Run(Kind.CLASSIFIER, self.backbone, repeat=self.repeat) if is_child else None

    def recipe(self, scale: Scale) -> Recipe:
        recipe = scale.recipe(self.kind).changed(backbone=self.backbone, **dict(self.setting))
        if self.kind == Kind.SPARSER:
            return recipe.changed(gamma=GAMMA_FACTOR * recipe.model.get("gamma", 0.1))
        return recipe.changed(cut=FULL) if self.kind == Kind.FULL else recipe

    def suits_onednn(self, scale: Scale) -> bool:
        """TensorFlow leaves oneDNN off on older CPUs, where it trains these a third sooner.

        Not VGG16, which it slows, nor one image at a time: see `hardware.stalls_on_one_image`.
        """
        recipe = self.recipe(scale)
        return self.backbone != "vgg16" and recipe.batch_size > recipe.parts(1)

    def untrained(self, scale: Scale) -> Grader:
        return MODELS[self.kind](image_labels=self.labels, **self.recipe(scale).model)

    def starting_weights(self, scale: Scale) -> str:
        weights, is_eyewes = (
            self.recipe(scale).model.get("weights", "imagenet"),
            self.role == Role.MESSIDOR,
        )
        if weights == "original":
            return (
                f"the paper's, {'Keras applications' if is_eyewes else 'AutoAugment'} on ImageNet"
            )
        if weights is None:
            return "random"
        name = EYEWES_BACKBONES.get(self.backbone, "")
        return (
            f"timm/{SOURCES[name].repository if name else efficientnet_repository(self.backbone)}"
        )


EYEWES_CHOICE = Run(Kind.CUT, "inception_v3")  # the model of the paper's figures


def candidates(scale: Scale, kind: Kind) -> list[Run]:
    """Every run that is trained to find the models of this kind (ExplAIn §4.6.2)."""
    if MODELS[kind] is EyeWeS:
        return [Run(kind, backbone) for backbone in EYEWES_BACKBONES]
    searched = ("pixel_labels", "alpha", "beta") if issubclass(MODELS[kind], ExplAIn) else ()
    grid = itertools.product(*([(name, v) for v in getattr(scale, name)] for name in searched))
    repeats = range(scale.repeats if kind in (Kind.EXPLAIN, Kind.BLACK_BOX) else 1)
    return [
        Run(kind, backbone, setting, repeat)
        for setting, backbone, repeat in itertools.product(grid, scale.backbones, repeats)
    ]


def starting_weights(scale: Scale, needs: Sequence[Kind | Run]) -> str:
    """Of all the runs that an experiment needs."""
    runs = (run for n in needs for run in ([n] if isinstance(n, Run) else candidates(scale, n)))
    return ", ".join(dict.fromkeys(run.starting_weights(scale) for run in runs)) or "none"
