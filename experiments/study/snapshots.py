"""A run's weights after each epoch, for curves of what it had learnt by then."""

from pathlib import Path
from typing import Any

import keras

from fundus_tf.training.checkpoint import Checkpoint, restore, values_of


class Snapshots(keras.callbacks.Callback):
    """Keeps them in the run's folder."""

    def __init__(self, run_folder: Path) -> None:
        super().__init__()
        self.folder = run_folder / "epochs"

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        Checkpoint(model=values_of(self.model.variables)).save(self._file(epoch + 1))

    def put_back(self, model: keras.Model, epoch: int) -> None:
        """Give `model` the weights that it had after `epoch`, counted from 1."""
        restore(model.variables, Checkpoint.load(self._file(epoch)).model)

    def _file(self, epoch: int) -> Path:
        return self.folder / f"{epoch}.npz"
