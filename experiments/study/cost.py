"""How long the training that an experiment still needs will take on this machine."""

import functools
import time
from collections.abc import Iterable

import numpy as np

from experiments.study.data import Role
from experiments.study.runs import MODELS, Run, candidates
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.datasets.examples import TRAIN
from fundus_tf.training.precision import quick_convolutions
from fundus_tf.workflows.train import MODEL

# Training on an image, in forward passes of the model. CAMs and the CRF cost extra.
_PASSES = {Kind.CAM: 7, Kind.RRM: 25}
_USUAL_PASSES = 3.5
_SAME_NETWORK = {  # in prediction, so one timing serves both kinds
    Kind.SPARSER: Kind.EXPLAIN,
    Kind.CAM: Kind.EXPLAIN,
    Kind.CLASSIFIER: Kind.BLACK_BOX,
    Kind.RRM: Kind.BLACK_BOX,
}
_SET_UP_SECONDS = 30  # building and tracing, per run


def estimate(studies: list[Study], needs: Iterable[Kind | Run]) -> str:
    """From one timed forward pass of each network, with no credit for stopping early."""
    wanted = list(needs)
    waiting = [(study, run) for study in studies for run in _unfinished(study, wanted)]
    if not waiting:
        return "No model needs training."
    first = studies[0]

    @functools.cache
    def forward_seconds(run: Run) -> float:
        recipe = run.recipe(first.scale)
        model = MODELS[run.kind](**{**recipe.model, "weights": None})
        images = np.zeros((recipe.batch_size, *model.input_shape[1:]), np.float32)
        with quick_convolutions(model):  # traced with the precision of a training step
            model.traced("scores")(images)
        started = time.perf_counter()
        model.traced("scores")(images).numpy()
        return (time.perf_counter() - started) / recipe.batch_size

    @functools.cache
    def photographs(role: Role) -> int:
        count = sum(example.split in ("", TRAIN) for example in first.selected(role))
        return round(count * (0.64 if role == Role.MESSIDOR else 0.9))

    images = seconds = 0.0
    for study, run in waiting:
        size, stages = photographs(run.role), run.recipe(study.scale).stages
        count = sum(stage.epochs * min(size, stage.epoch_size or size) for stage in stages)
        timed = Run(_SAME_NETWORK.get(run.kind, run.kind), run.backbone)
        seconds += count * _PASSES.get(run.kind, _USUAL_PASSES) * forward_seconds(timed)
        images += count
    hours = (seconds + _SET_UP_SECONDS * len(waiting)) / 3600
    return (
        f"To train: {len(waiting)} models on at most {images:,.0f} images, which takes roughly "
        f"{f'{hours:,.1f} hours' if hours > 2 else f'{60 * hours:.0f} minutes'} here."
    )


def _unfinished(study: Study, needs: list[Kind | Run]) -> list[Run]:
    runs = []
    for need in needs:
        if isinstance(need, Run):
            runs.append(need)
        elif need == Kind.SPARSER:  # its setting is not known until the search is done
            done = any(study.folder.glob(f"{need.name.lower()}-*/{MODEL}"))
            runs += [] if done else candidates(study.scale, need)[:1]
        elif study.can_train(need):
            runs += candidates(study.scale, need)
    runs += [parent for run in runs if (parent := run.parent(study.scale))]
    return [run for run in dict.fromkeys(runs) if not (study.folder / run.folder / MODEL).exists()]
