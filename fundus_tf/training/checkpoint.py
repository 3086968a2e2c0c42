"""All that a run needs to carry on after an epoch, in one file that is replaced whole."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fundus_tf.utils.writing import atomic

_ARRAYS = ("model", "optimizer", "best_model", "teacher")


@dataclass
class Checkpoint:
    """The state of a run between two epochs."""

    stage: int = 0
    epoch: int = 0  # those of this stage that are done
    best_score: float | None = None
    epochs_since_best: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    model: list[np.ndarray] = field(default_factory=list)
    optimizer: list[np.ndarray] = field(default_factory=list)
    best_model: list[np.ndarray] = field(default_factory=list)
    teacher: list[np.ndarray] = field(default_factory=list)  # the model at the stage's start

    def save(self, path: Path) -> None:
        """Replace the file, whole."""
        progress = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        arrays = {f"{name}/{n}": a for name in _ARRAYS for n, a in enumerate(getattr(self, name))}
        with atomic(path) as partial:
            np.savez(partial, progress=json.dumps(progress), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The stored checkpoint, or that of a run which has not started."""
        if not path.exists():
            return cls()
        with np.load(path) as stored:
            arrays: dict[str, Any] = {
                name: [stored[key] for key in stored if key.startswith(f"{name}/")]
                for name in _ARRAYS
            }
            return cls(**json.loads(str(stored["progress"])), **arrays)


def values_of(variables: list[Any]) -> list[np.ndarray]:
    """Copies of the variables' values."""
    return [np.array(variable.numpy()) for variable in variables]


def restore(variables: list[Any], values: list[np.ndarray]) -> None:
    """Put back what `values_of` gave."""
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
