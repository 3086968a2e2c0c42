"""The one training loop. `fit` is not used because it fails across several machines."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from fundus_tf.datasets.eyes import worst_per_eye
from fundus_tf.datasets.sampling import Split
from fundus_tf.metrics.image_level import cross_entropy, mean_auc
from fundus_tf.models.base import LesionModel
from fundus_tf.models.objective import Objective
from fundus_tf.training.checkpoint import Checkpoint, restore, values_of
from fundus_tf.training.distribute import distributed_batches, on_replicas
from fundus_tf.training.feed import Feed, Predict
from fundus_tf.training.recipe import Recipe
from fundus_tf.training.stage import Stage
from fundus_tf.training.step import accumulating_step
from fundus_tf.training.teacher import Teacher
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say, track


class Diverged(InputError):
    """The loss or the weights are no longer numbers."""


@dataclass
class Trainer:
    """Takes a model through a recipe's stages."""

    model: LesionModel
    recipe: Recipe
    train: Split
    validation: Split
    strategy: tf.distribute.Strategy
    seed: int
    callbacks: Sequence[keras.callbacks.Callback] = ()

    @property
    def micro_batch_size(self) -> int:
        """Over all devices."""
        return self.recipe.batch_size // self.recipe.parts(self.strategy.num_replicas_in_sync)

    def run(self, state: Checkpoint) -> Iterator[Checkpoint]:
        """Carry on from `state`, and give the new one after each epoch."""
        if state.model:
            restore(self.model.variables, state.model)
        epochs = sum(stage.epochs for stage in self.recipe.stages)
        hooks = keras.callbacks.CallbackList(list(self.callbacks), model=self.model, epochs=epochs)
        self.model.stop_training = False
        hooks.on_train_begin()
        while state.stage < len(self.recipe.stages) and not self.model.stop_training:
            for state in self._run_stage(state, hooks):  # noqa: B020
                yield state
        hooks.on_train_end()
        weights = values_of(self.model.variables)  # a callback may have put back earlier ones
        yield Checkpoint(len(self.recipe.stages), history=state.history, model=weights)

    def predictor(self, objective: Objective | None = None) -> Predict:
        """What gives the probabilities that `objective` trains, or else the model's own."""
        model, size = self.model, self.micro_batch_size
        objective = objective or Objective(model.default_losses, model.parts)
        forward = on_replicas(
            self.strategy,
            lambda x: tf.sigmoid(
                model.losses_class(model, objective, tf.cast(x, "float32")).logits
            ),
        )

        def predict(split: Split, indices: Sequence[int]) -> np.ndarray:
            def load(chosen: Sequence[int]) -> np.ndarray:
                return np.stack([split.entries[index].image() for index in chosen])

            padded = [*indices, *list(indices[:1]) * (-len(indices) % size)]
            batches = distributed_batches(self.strategy, padded, load, size)
            probabilities = np.full(split.targets.shape, np.nan, np.float32)
            for start, batch in zip(range(0, len(padded), size), batches, strict=True):
                gathered = self.strategy.gather(forward(batch), axis=0)
                probabilities[padded[start : start + size]] = gathered.numpy()
            return probabilities

        return predict

    def _run_stage(
        self, state: Checkpoint, hooks: keras.callbacks.CallbackList
    ) -> Iterator[Checkpoint]:
        model, recipe, stage = self.model, self.recipe, self.recipe.stages[state.stage]
        size, teacher = recipe.batch_size, None
        if stage.self_taught:
            state = replace(state, teacher=state.teacher or values_of(model.variables))
            teacher = Teacher(model.copy(), self.train)
            restore(teacher.model.variables, state.teacher)
        feed = Feed(model, self.train, size, recipe.augmentation, stage, teacher)
        with self.strategy.scope():
            stage.apply(model)
            model.compile(stage.optimizer(model, stage.epochs * feed.steps, recipe.clip_norm))
            model.optimizer.build(model.trainable_variables)
        if state.optimizer:
            restore(model.optimizer.variables, state.optimizer)
        step = accumulating_step(model, self.strategy, size // self.micro_batch_size)
        predict = self.predictor(model.objective)
        while True:
            started = time.perf_counter()
            title = f"{stage.name}, epoch {state.epoch + 1} of {stage.epochs}"
            hooks.on_epoch_begin(len(state.history))
            items = feed.epoch(
                np.random.default_rng([self.seed, state.stage, state.epoch]), predict
            )
            batches = distributed_batches(self.strategy, items, feed.batch, self.micro_batch_size)
            logs = self._train_epoch(partial(step, batches), feed.steps, hooks, title)
            logs |= self._validate(stage, predict)
            logs["seconds"] = time.perf_counter() - started
            say(f"{title}: " + ", ".join(f"{k} {v:.4g}" for k, v in logs.items()))
            hooks.on_epoch_end(len(state.history), logs)
            yield (state := self._after_epoch(state, stage, logs))
            if state.epoch == 0 or model.stop_training:
                return

    def _train_epoch(
        self,
        step: Callable[[], float],
        steps: int,
        hooks: keras.callbacks.CallbackList,
        title: str,
    ) -> dict[str, float]:
        self.model.reset_metrics()
        for number in track(range(steps), title, steps):
            hooks.on_train_batch_begin(number)
            if not np.isfinite(loss := step()):
                raise Diverged(f"The loss stopped being finite in {title}.")
            hooks.on_train_batch_end(number, {"loss": loss})
            if self.model.stop_training:
                break
        if not all(np.isfinite(weight).all() for weight in self.model.get_weights()):
            raise Diverged(f"The weights stopped being finite in {title}.")
        return {name: float(value) for name, value in self.model.get_metrics_result().items()}

    def _validate(self, stage: Stage, predict: Predict) -> dict[str, float]:
        eyes = stage.monitored(self.validation.eyes)
        probabilities = predict(self.validation, [index for eye in eyes for index in eye])
        truth, found = (worst_per_eye(v, eyes) for v in (self.validation.targets, probabilities))
        if not np.isfinite(found).all():
            raise Diverged(f"The predictions stopped being finite in {stage.name}.")
        return {"val_loss": cross_entropy(truth, found), "val_auc": mean_auc(truth, found)}

    def _after_epoch(self, state: Checkpoint, stage: Stage, logs: dict[str, float]) -> Checkpoint:
        history = [*state.history, {"stage": stage.name, "epoch": state.epoch + 1, **logs}]
        weights = values_of(self.model.variables)
        # ExplAIn §4.6.2 selects by mean AUC. A validation set of one class has none.
        score = -logs["val_loss"] if math.isnan(logs["val_auc"]) else logs["val_auc"]
        best_score, best_model, waited = (
            state.best_score,
            state.best_model,
            state.epochs_since_best + 1,
        )
        if best_score is None or score > best_score:
            best_score, best_model, waited = score, weights if stage.patience else [], 0
        if state.epoch + 1 < stage.epochs and waited < (stage.patience or math.inf):
            optimizer = values_of(self.model.optimizer.variables)
            return Checkpoint(
                state.stage,
                state.epoch + 1,
                best_score,
                waited,
                history,
                weights,
                optimizer,
                best_model,
                state.teacher,
            )
        restore(self.model.variables, best_model or weights)
        return Checkpoint(state.stage + 1, history=history, model=best_model or weights)
