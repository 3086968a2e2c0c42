"""The verbs that users call on a model."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fundus_tf.images.files import find_inputs
from fundus_tf.inference.export import export
from fundus_tf.inference.predictor import Predictor
from fundus_tf.report.result import Result
from fundus_tf.training.dataset import FeedsItself
from fundus_tf.workflows.predict import grade_files


class Grader(FeedsItself):
    """A Keras model that can also grade and explain photographs."""

    def explain(self, path: str | Path) -> Result:
        """Grade one file and say why. Raises `Refused` if it can't be graded."""
        return Result(**vars(Predictor(self).explain(Path(path))))

    def grade(self, paths: str | Path | Sequence[str | Path]) -> pd.DataFrame:
        """The table of `predict` for files and folders: a row each, refused ones too."""
        return grade_files(self, find_inputs(paths))

    def export_for_serving(self, folder: str | Path) -> Path:
        """Write the next version of a SavedModel that takes encoded photographs."""
        return export(self, Path(folder))
