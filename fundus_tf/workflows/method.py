"""The small object through which a method package gets training and loading."""

import functools
import inspect
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from fundus_tf.labels.labels import target
from fundus_tf.models.base import LesionModel
from fundus_tf.training.recipe import Recipe
from fundus_tf.utils.errors import InputError

if TYPE_CHECKING:
    from fundus_tf.datasets.layouts import Data
    from fundus_tf.datasets.sampling import Split


@dataclass(frozen=True)
class Method:
    model_class: type[LesionModel]
    recipes: Mapping[str, Recipe]
    shipped: Path
    grade_labels: tuple[str, ...] | None = None  # what to learn from graded data, if not the grades
    finish: Callable[[Any, "Split"], None] = lambda model, validation: None

    def load(self, path: str | Path | None = None) -> LesionModel:
        """Open a model file or a run's folder. With no path, the model inside the package."""
        path = Path(path or self.shipped)
        if path.is_dir():
            path /= "model.keras"
        if not path.is_file():
            raise InputError(f"There is no model at {path}.")
        wrong = InputError(f"{path} is not an intact {self.model_class.method_name} model file.")
        try:
            model = keras.saving.load_model(path, compile=False)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
            raise wrong from error
        if not isinstance(model, self.model_class):
            raise wrong
        return model

    def train(
        self,
        data: "Data",
        out: str | Path,
        recipe: str | Recipe | None = None,
        *,
        start: str | Path | LesionModel | None = None,
        labels: Sequence[str] | None = None,
        seed: int = 0,
        cache: str | Path | None = None,
        strategy: tf.distribute.Strategy | None = None,
        **changes: Any,
    ) -> LesionModel:
        """Train on one or more data sets, write the run to `out`, and return the model.

        `start` is a trained model to adapt: a file, a run's folder, a model, or "shipped". The
        recipe is "adapt" with one and "fast" without, unless given.
        `changes` may hold `epochs` (per stage), `batch_size`, and arguments of the constructor.
        """
        from fundus_tf.datasets.layouts import read_data
        from fundus_tf.workflows.train import run_training

        if start and (
            fixed := set(changes) - {"epochs", "batch_size"} | {"labels" for _ in labels or ()}
        ):
            raise InputError(
                f"An adapted model keeps its network and labels. Leave out {min(fixed)}."
            )
        if recipe == "adapt" and not start:
            raise InputError("The recipe adapt needs a trained model to start from.")
        recipe = self.recipe(recipe or ("adapt" if start else "fast")).changed(**changes)
        known = set(inspect.signature(self.model_class.__init__).parameters)
        known -= {"self", "kwargs", "image_labels"}
        if unknown := set(recipe.model) - known:
            raise InputError(f"No option {min(unknown)!r}. There are: {', '.join(sorted(known))}.")
        dataset = read_data(data)
        if not labels and all(target(e.labels, "dr") >= 0 for e in dataset.examples if e.labels):
            labels = self.grade_labels
        return run_training(
            self.model_class,
            self.finish,
            dataset,
            Path(out),
            recipe,
            labels,
            seed,
            Path(cache) if cache else None,
            strategy,
            functools.partial(self._copy, start) if start else None,
        )

    def _copy(self, start: str | Path | LesionModel) -> LesionModel:
        if not isinstance(start, LesionModel):
            return self.load(None if start == "shipped" else start)
        copy = type(start).from_config(start.get_config())
        copy.set_weights(start.get_weights())
        return copy

    def evaluate(
        self, model: LesionModel, data: "Data", out: str | Path, **options: Any
    ) -> dict[str, Any]:
        """See `fundus_tf.evaluation.run.evaluate`, whose libraries are slow to import."""
        from fundus_tf.workflows.evaluate import evaluate

        return evaluate(model, data, out, **options)

    def recipe(self, recipe: str | Recipe) -> Recipe:
        if isinstance(recipe, str) and recipe not in self.recipes:
            raise InputError(f"No recipe {recipe!r}. Use {', '.join(self.recipes)}.")
        return self.recipes[recipe] if isinstance(recipe, str) else recipe
