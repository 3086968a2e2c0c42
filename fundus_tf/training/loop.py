"""The one training loop. `fit` is not used because it fails across several machines."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fundus_tf.backbones.networks import layers_of
from fundus_tf.datasets.eyes import worst_per_eye
from fundus_tf.datasets.sampling import Split
from fundus_tf.metrics.image_level import cross_entropy, mean_auc
from fundus_tf.models.base import LesionModel
from fundus_tf.training.checkpoint import Checkpoint, restore, values_of
from fundus_tf.training.distribute import distributed_batches
from fundus_tf.training.feed import Feed, Predict
from fundus_tf.training.freezing import thaw
from fundus_tf.training.optimizer import StageAdam
from fundus_tf.training.painted import painted_step
from fundus_tf.training.precision import quick_convolutions
from fundus_tf.training.recipe import Recipe, Stage
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say, track

_WARM_UP = 0.05  # of a stage's steps
_MONITORED = 8  # a stage of short epochs checks one validation eye for this many that it trains on


class Diverged(InputError):
    """The loss or the weights are no longer numbers."""


@dataclass
class Trainer:
    model: LesionModel
    recipe: Recipe
    train: Split
    validation: Split
    strategy: tf.distribute.Strategy
    seed: int

    def run(self, state: Checkpoint) -> Iterator[Checkpoint]:
        """Carry on from `state`, and give the new one after each epoch."""
        if state.model:
            restore(self.model.variables, state.model)
        for stage in self.recipe.stages[state.stage :]:
            feed = Feed(self.model, self.recipe, stage, self.train, self.strategy)
            fitted = self._compiled(stage, stage.epochs * feed.steps)
            if state.optimizer:
                restore(fitted.optimizer.variables, state.optimizer)
            steps = [
                self._on_replicas(quick_convolutions(fitted)(step))
                for step in (fitted.train_step, painted_step(self.model, fitted))
            ]
            predict = self.predictor(fitted)
            finished = False
            while not finished:
                started = time.perf_counter()
                random = np.random.default_rng([self.seed, state.stage, state.epoch])
                title = f"{stage.name}, epoch {state.epoch + 1} of {stage.epochs}"
                fitted.reset_metrics()
                batches = track(feed.epoch(predict, random), title, feed.steps)
                painted = self._train_epoch(batches, steps, title)
                logs = {name: float(value) for name, value in fitted.get_metrics_result().items()}
                logs |= painted | self._validate(stage, predict)
                logs["seconds"] = time.perf_counter() - started
                say(f"{title}: " + ", ".join(f"{k} {v:.4g}" for k, v in logs.items()))
                state = self._after_epoch(state, stage, fitted, logs)
                finished = state.epoch == 0
                yield state

    def predictor(self, model: keras.Model) -> Predict:
        """A function that gives `model`'s probabilities for some photographs of a split."""
        forward = self._on_replicas(lambda batch: model(batch[0], training=False))
        size = self.recipe.batch_size

        def predict(split: Split, indices: Sequence[int]) -> np.ndarray:
            padded = [*indices, *list(indices[:1]) * (-len(indices) % size)]
            batches = distributed_batches(
                self.strategy, padded, lambda index: (split.entries[index].image(),), size
            )
            probabilities = np.full(split.targets.shape, np.nan, np.float32)
            for start, batch in zip(range(0, len(padded), size), batches, strict=True):
                gathered = self.strategy.gather(forward(batch), axis=0)
                probabilities[padded[start : start + size]] = gathered.numpy()
            return probabilities

        return predict

    def _on_replicas(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return tf.function(lambda batch: self.strategy.run(function, (batch,)), autograph=False)

    def _compiled(self, stage: Stage, steps: int) -> keras.Model:
        rate: Any = stage.learning_rate
        if stage.cosine:
            warm_up = int(_WARM_UP * steps)
            rate = keras.optimizers.schedules.CosineDecay(
                rate / 50, steps - warm_up, 0.01, warmup_target=rate, warmup_steps=warm_up
            )
        with self.strategy.scope():
            thaw(self.model)
            for layer in layers_of(self.model):
                if isinstance(layer, keras.layers.BatchNormalization):
                    layer.synchronized = self.strategy.num_replicas_in_sync > 1
            fitted = stage.trains(self.model)
            optimizer = StageAdam(rate, self.recipe.clip_norm, stage.rate_factors)
            fitted.compile(optimizer, "binary_crossentropy", auto_scale_loss=False)
            optimizer.build(fitted.trainable_variables)
        return fitted

    def _train_epoch(
        self, batches: Iterable[tuple[bool, Any]], steps: Sequence[Callable], title: str
    ) -> dict[str, float]:
        """`steps` are for real and for painted batches. It gives the log of the latter."""
        losses = []
        for painted, batch in batches:
            loss = self.strategy.reduce("SUM", steps[painted](batch)["loss"], axis=None)
            if not np.isfinite(loss):
                raise Diverged(f"The loss stopped being finite in {title}.")
            if painted:
                losses.append(float(loss))
        if not all(np.isfinite(weight).all() for weight in self.model.get_weights()):
            raise Diverged(f"The weights stopped being finite in {title}.")
        return {"painted_loss": mean(losses)} if losses else {}

    def _validate(self, stage: Stage, predict: Predict) -> dict[str, float]:
        eyes = self.validation.eyes
        # With no epoch to choose, a sample is enough to draw the curve.
        if stage.patience is None and stage.epoch_size:
            eyes = eyes[:: math.ceil(len(eyes) * _MONITORED / stage.epoch_size)]
        probabilities = predict(self.validation, [index for eye in eyes for index in eye])
        truth, found = (worst_per_eye(v, eyes) for v in (self.validation.targets, probabilities))
        if not np.isfinite(found).all():
            raise Diverged(f"The predictions stopped being finite in {stage.name}.")
        return {"val_loss": cross_entropy(truth, found), "val_auc": mean_auc(truth, found)}

    def _after_epoch(
        self, state: Checkpoint, stage: Stage, fitted: keras.Model, logs: dict[str, float]
    ) -> Checkpoint:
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
            optimizer = values_of(fitted.optimizer.variables)
            return Checkpoint(
                state.stage,
                state.epoch + 1,
                best_score,
                waited,
                history,
                weights,
                optimizer,
                best_model,
            )
        restore(self.model.variables, best_model or weights)
        return Checkpoint(state.stage + 1, history=history, model=best_model or weights)
