"""How long the runs that are still to train will take here, from a few real steps of each kind."""

import functools
import itertools
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from experiments.study import process
from experiments.study.data import Role
from experiments.study.gallery import spread
from experiments.study.runs import Run
from experiments.study.scales import Kind
from experiments.study.schedule import at_once
from experiments.study.study import Study
from fundus_tf.datasets.cache import cached
from fundus_tf.datasets.sampling import Split
from fundus_tf.training.checkpoint import Checkpoint
from fundus_tf.training.distribute import default_strategy
from fundus_tf.training.loop import Trainer
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import say
from fundus_tf.workflows.train import announce

_STEPS = 4  # of each stage; the first one traces the graph


class Pace(NamedTuple):
    """Seconds."""

    steps: list[float]  # one step of each stage
    validation: float  # one photograph
    preparation: float  # one photograph
    set_up: float = 0.0  # importing, building and tracing


def estimate(waiting: Sequence[tuple[Study, Run]]) -> str:
    """With no credit for stopping early, or for the epochs that an interrupted run has done."""
    first = waiting[0][0]

    def timed_as(run: Run) -> Run:
        return Run(Kind.EXPLAIN if run.kind == Kind.SPARSER else run.kind, run.backbone)

    def pace_of(run: Run) -> Pace:
        started = time.perf_counter()
        pace = process.in_own_process(_timed, first, run, onednn=run.suits_onednn(first.scale))
        return pace._replace(set_up=time.perf_counter() - started - _STEPS * sum(pace.steps))

    kinds = list(dict.fromkeys(timed_as(run) for _, run in waiting))
    together = min(at_once(first.scale), len(kinds))  # timed as they train, sharing the cores
    paces = dict(zip(kinds, prefetched(pace_of, kinds, together), strict=True))
    sizes = functools.cache(first.sizes)
    images, seconds, preparing = 0, 0.0, dict[Role, float]()
    for study, run in waiting:
        pace = paces[timed_as(run)]
        recipe, (train, validation) = run.recipe(study.scale), sizes(run.role)
        seconds += pace.set_up + validation * pace.validation
        for stage, step_seconds in zip(recipe.stages, pace.steps, strict=True):
            steps, monitored = (
                stage.steps(train, recipe.batch_size),
                stage.monitored(range(validation)),
            )
            seconds += stage.epochs * (steps * step_seconds + len(monitored) * pace.validation)
            images += stage.epochs * steps * recipe.batch_size
        if not first.split_file(run.role).exists():
            preparing[run.role] = len(first.selected(run.role)) * pace.preparation
    hours = (seconds + sum(preparing.values())) / together / 3600
    return (
        f"They learn from at most {images:,} images, which takes about "
        f"{f'{hours:,.1f} hours' if hours > 3 else f'{60 * hours:.0f} minutes'} here."
    )


def _timed(study: Study, run: Run) -> Pace:
    say(f"Timing {run.title}.")
    recipe, strategy = run.recipe(study.scale), default_strategy()
    announce(recipe, strategy)
    with strategy.scope():
        model = run.untrained(study.scale)
    count = _STEPS * recipe.batch_size
    stages = (replace(stage, epochs=1, epoch_size=count, patience=None) for stage in recipe.stages)
    # With no patient named, each is an eye of its own, even if there are so few that they repeat.
    sample = itertools.cycle(spread(study.selected(run.role), count))
    examples = [replace(next(sample), patient="", eye="") for _ in range(count)]
    ends: list[list[float]] = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, logs: ends.append([]),
        on_train_batch_end=lambda batch, logs: ends[-1].append(time.perf_counter()),
    )
    with tempfile.TemporaryDirectory() as folder:
        preparation = replace(model.preparation, refuses=False)
        preparation.read(examples[0].path)  # traces it
        started = time.perf_counter()
        entries = cached([example.path for example in examples], preparation, Path(folder))
        prepared = (time.perf_counter() - started) / len(examples)

        split = Split(list(zip(examples, entries, strict=True)), model.settings.labels)
        trainer = Trainer(
            model, replace(recipe, stages=tuple(stages)), split, split, strategy, 0, [clock]
        )
        list(trainer.run(Checkpoint()))
        predict = trainer.predictor()
        predict(split, [0])
        started = time.perf_counter()
        predict(split, range(count))
        validated = (time.perf_counter() - started) / count
    return Pace([float(np.diff(times).mean()) for times in ends], validated, prepared)
