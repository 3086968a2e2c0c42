"""A training run and its folder. Running it again resumes it."""

import contextlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from fundus_tf.datasets.examples import TRAIN, VALIDATION, Dataset
from fundus_tf.datasets.eyes import worst_per_eye
from fundus_tf.datasets.sampling import Balance, Split
from fundus_tf.metrics.image_level import mean_auc
from fundus_tf.models.base import LesionModel
from fundus_tf.report.plots import plot_history
from fundus_tf.training.checkpoint import Checkpoint, restore
from fundus_tf.training.data import prepare_data
from fundus_tf.training.distribute import all_agree, default_strategy, is_chief
from fundus_tf.training.feed import can_paint
from fundus_tf.training.loop import Diverged, Trainer
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.tuning import calibrate, set_cutoffs
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.hardware import device_name, has_gpu
from fundus_tf.utils.progress import say
from fundus_tf.utils.run_folder import check_same_run, claimed
from fundus_tf.utils.writing import atomic, write_json, write_table

MODEL, CHECKPOINT, LAST_GOOD = "model.keras", "checkpoint.npz", "last-good.keras"
_RECORDS = ("history.csv", "curves.png", "validation.json", "split.csv", "left_out.csv")
_OUTPUTS = (MODEL, CHECKPOINT, LAST_GOOD, *_RECORDS)


def run_training(
    build: Callable[[], LesionModel],
    dataset: Dataset,
    out: Path,
    recipe: Recipe,
    *,
    finish: Callable[[LesionModel, Split], None] = lambda model, validation: None,
    seed: int = 0,
    cache: Path | None = None,
    strategy: tf.distribute.Strategy | None = None,
    is_adapted: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> LesionModel:
    """Train the model that `build` gives, and let `finish` complete it before it is saved."""
    strategy = strategy or default_strategy()  # before any other use of TensorFlow
    announce(recipe, strategy)
    keras.utils.set_random_seed(seed)
    with strategy.scope():
        model = build()
    labels = model.settings.labels
    untouched = model.get_config()  # stages freeze layers, which the saved model should not keep
    command = f"{model.method_name} train"
    run = {"command": command, "recipe": recipe.describe(), "labels": labels, "seed": seed}
    run["start"] = model.identity() if is_adapted else None
    check_same_run(out, run, _OUTPUTS)  # early, since preparing the data can take long
    data = prepare_data(
        dataset, labels, model.preparation, cache or out / "cache", recipe.validation_share, seed
    )
    train, validation = (
        data.split(name, source_weights=recipe.source_weights) for name in (TRAIN, VALIDATION)
    )
    if unknown := set(recipe.source_weights) - set(train.sources):
        raise InputError(
            f"No source {min(unknown)!r}. There are: {', '.join(np.unique(train.sources))}."
        )
    if any(stage.painted for stage in recipe.stages) and not can_paint(model, train):
        say("Lesions can't be painted for this model and data, so the recipe goes without them.")
        recipe = recipe.unpainted()
    trainer = Trainer(model, recipe, train, validation, strategy, seed, callbacks)
    run["data"] = data.identity()
    check_same_run(out, run, _OUTPUTS)

    def standalone(state: Checkpoint) -> LesionModel:
        copy = type(model).from_config(untouched)
        restore(copy.variables, state.model)
        return copy

    chief = is_chief(strategy)
    with claimed(out, run, _OUTPUTS) if chief else contextlib.nullcontext():
        state = Checkpoint.load(out / CHECKPOINT)
        if not all_agree(strategy, f"{run} {len(state.history)}"):
            raise InputError(
                "The workers differ in data, settings or progress. They must share --out."
            )
        if state.stage == len(recipe.stages) and (out / MODEL).exists():
            say("This run is already finished.")
            return keras.saving.load_model(out / MODEL)
        if state.history:
            say(f"Resuming after {len(state.history)} epochs.")
        if chief:
            write_table(out / "split.csv", data.table())
            write_table(
                out / "left_out.csv", pd.DataFrame(data.left_out, columns=["image", "reason"])
            )
        try:
            for state in trainer.run(state):  # noqa: B020
                if chief:
                    state.save(out / CHECKPOINT)
                    write_table(out / "history.csv", pd.DataFrame(state.history))
        except tf.errors.ResourceExhaustedError:
            size = trainer.micro_batch_size // strategy.num_replicas_in_sync
            smaller = f"Run it again with --set micro_batch_size={size // 2}, and it goes on."
            hint = smaller if size > 1 else "Choose a smaller backbone or image_size."
            raise InputError(f"The device ran out of memory. {hint}") from None
        except Diverged as error:
            if not (chief and state.model):
                raise
            _save(standalone(state), out / LAST_GOOD)
            raise Diverged(f"{error} The last good epoch's model is {out / LAST_GOOD}.") from None

        trained = standalone(state)
        auc = _tune(trained, trainer)
        cutoffs = trained.settings.cutoffs
        finish(trained, trainer.validation)
        if chief:
            write_table(out / "history.csv", pd.DataFrame(state.history))
            summary = {"mean_auc": None if math.isnan(auc) else auc, "cutoffs": cutoffs}
            write_json(out / "validation.json", summary)
            plot_history(pd.DataFrame(state.history), out / "curves.png")
            _save(trained, out / MODEL)
        return trained


def announce(recipe: Recipe, strategy: tf.distribute.Strategy) -> None:
    """Say where the recipe will run, and warn if that is no place for it."""
    devices = strategy.num_replicas_in_sync
    parts = recipe.parts(devices)
    where = f"{devices} × {device_name()}" if devices > 1 else device_name()
    say(f"Device: {where}. Batches of {recipe.batch_size}{f', in {parts} parts' * (parts > 1)}.")
    if recipe.needs_gpu and not has_gpu():
        say(
            "Warning: this recipe needs a GPU, and TensorFlow finds none. On a CPU it can take "
            'weeks. If the machine has an NVIDIA GPU, install the extra "gpu".'
        )


def _tune(model: LesionModel, trainer: Trainer) -> float:
    """Fit the finished model to all validation eyes, and give its mean AUC on them."""
    split, recipe = trainer.validation, trainer.recipe
    probabilities = trainer.predictor()(split, range(len(split.entries)))
    truth, found = (worst_per_eye(values, split.eyes) for values in (split.targets, probabilities))
    weights = split.eye_weights(Balance(sources=min(recipe.stages[-1].balance.sources, 1)))
    if recipe.calibrate:
        found = calibrate(model, truth, found, weights)
    set_cutoffs(model, truth, found, weights, split.sources)
    return mean_auc(truth, found)


def _save(model: LesionModel, path: Path) -> None:
    with atomic(path) as partial:
        model.save(partial)
