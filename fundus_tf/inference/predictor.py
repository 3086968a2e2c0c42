"""From files to probabilities and explanations."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import tensorflow as tf

from fundus_tf.errors import InputError, Refused, Status
from fundus_tf.grader import Grader
from fundus_tf.inference import engine
from fundus_tf.inference.explanation import Explanation
from fundus_tf.parallel import prefetched
from fundus_tf.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

ENGINE_FROM = 64  # photographs; for fewer, compiling costs more than it saves
_CLOSE = 0.02  # the most that bfloat16 may move a probability


class Predictor:
    def __init__(self, model: Grader, photographs: int = 1, exact: bool = False) -> None:
        self.model = model
        use_engine = photographs >= ENGINE_FROM and engine.is_available()
        self._engine = engine.Engine(model, exact) if use_engine else None

    def probabilities(self, path: Path) -> np.ndarray:
        return self.score(self.model.preparation.read(path)[1])[1]

    def explain(self, path: Path, name: str | None = None) -> Explanation:
        photograph, image, crop = self.model.preparation.read(path)
        *batched, biases = self.model.traced("evidence")(self.score(image)[0])
        evidence = [*(part.numpy()[0] for part in batched), biases.numpy()]
        return Explanation(name or path.name, self.model.settings, photograph, crop, *evidence)

    def score(self, image: np.ndarray) -> tuple[tf.Tensor, np.ndarray]:
        """The network's scores for one prepared image, and the probabilities that they give."""
        if self._engine:
            scores, probabilities = self._decided(tf.constant(self._engine(image[None])))
            # Near a cut-off, rounding could change the grade, so float32 has the last word.
            if (
                self._engine.is_exact
                or np.abs(probabilities - self.model.settings.cutoffs).min() > _CLOSE
            ):
                return scores, probabilities
        return self._decided(self.model.traced("scores")(tf.constant(image[None], tf.float32)))

    def _decided(self, scores: tf.Tensor) -> tuple[tf.Tensor, np.ndarray]:
        probabilities = self.model.traced("decide")(scores).numpy()[0]
        if not np.isfinite(probabilities).all():  # NaN reaches no cut-off, which reads as healthy
            raise InputError("The model's output is not finite, so its weights are unusable.")
        return scores, probabilities


def each_photograph(
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[tuple[str, Result | None]]:
    """The status and result of each item, in order. One refusal does not stop the rest."""

    def attempt(item: Item) -> tuple[str, Result | None]:
        try:
            return Status.OK.value, work(item)
        except Refused as refusal:
            return str(refusal.status), None

    return track(prefetched(attempt, items), description, len(items))
